"""Which files the project's code reads, and which it only overwrites."""

import os

from org_chaos.core.calls import FileCall
from org_chaos.suite.origins import Origin

# With the last two, `cp` and `mv` ask whether their target is a folder.
_NOT_TO_READ = os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_PATH | os.O_DIRECTORY


def opens_to_read(call: FileCall, flags: int) -> bool:
    return not flags & _NOT_TO_READ and (call.operation == "create" or not call.absent)


class Uses:
    def __init__(self) -> None:
        self.reads: dict[str, set[str]] = {}  # By test.
        self._read_back: dict[tuple[str, str], set[str]] = {}  # Episodes, by test and file.
        self._updated: dict[str, set[str]] = {}  # The same by file, where it may stay open from test to test.
        self._makers: dict[str, str] = {}  # The episode that last wrote each file from its start.
        self._sought: set[tuple[str, str]] = set()  # Tests and files.
        self._emptied: set[tuple[Origin, str]] = set()

    def on_read(self, origin: Origin, path: str, flags: int) -> None:
        if origin.is_known and not origin.episode:
            return
        is_own = origin.is_known and self._makers.get(path) == origin.episode
        if is_own:
            self._read_back.setdefault((origin.test, path), set()).add(origin.episode)
        else:
            self.reads.setdefault(origin.test, set()).add(path)
        if flags & os.O_RDWR:
            self._updated.setdefault(path, set()).update([origin.episode] * is_own)

    def on_sought(self, origin: Origin, path: str) -> None:
        """It has looked for a file that is not there."""
        if origin.episode:
            self._sought.add((origin.test, path))

    def is_read(self, origin: Origin, path: str) -> bool:
        """Whether the old content matters to the episode.

        It does not if the episode only reads back what it has written, as git does with a message. For a store that one
        episode creates and opens, it does in all the others, and in every one if the project first looked for it.
        """
        readers = self._read_back.get((origin.test, path))
        is_store = readers is not None and (origin.episode not in readers or (origin.test, path) in self._sought)
        return is_store or path in self.reads.get(origin.test, ())

    def is_updated(self, origin: Origin, path: str) -> bool:
        """Whether the project may hold the file open to read and write, since any test."""
        return path in self._updated and origin.episode not in self._updated[path]

    def on_change(self, origin: Origin, call: FileCall) -> None:
        if call.operation in ("create", "empty") or (call.operation == "write" and call.offset == 0):
            self._makers[call.path] = origin.episode
        elif call.to:
            self._makers.pop(call.to, None)
        if call.operation == "empty" and origin.episode:
            self._emptied.add((origin, call.path))

    def blind_overwrites(self) -> list[str]:
        """The lines or programs that empty a file, but never one that is read in the same test."""
        seeing = {origin.source for origin, path in self._emptied if self.is_read(origin, path)}
        blind = {origin.source for origin, _ in self._emptied} - seeing
        return [f"{file}:{line}" if line else file for file, line in sorted(blind)]
