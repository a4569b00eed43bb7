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
        self.updated: set[str] = set()  # Files that it may keep open from test to test, to read and write.
        self._makers: dict[str, str] = {}  # The episode that last wrote each file from its start.
        self._emptied: dict[tuple[str, str], Origin] = {}  # By test and file.

    def on_read(self, origin: Origin, path: str, flags: int) -> None:
        """An episode that reads back what it has just written, as git does with a message, needs no old content."""
        if not origin.is_known or (origin.episode and self._makers.get(path) != origin.episode):
            self.reads.setdefault(origin.test, set()).add(path)
            self.updated.update([path] if flags & os.O_RDWR else ())

    def on_change(self, origin: Origin, call: FileCall) -> None:
        if call.operation in ("create", "empty") or (call.operation == "write" and call.offset == 0):
            self._makers[call.path] = origin.episode
        elif call.to:
            self._makers.pop(call.to, None)
        if call.operation == "empty" and origin.episode:
            self._emptied.setdefault((origin.test, call.path), origin)

    def blind_overwrites(self) -> list[str]:
        """The lines or programs that empty a file, but never one that is read in the same test."""
        seeing = {origin.source for (test, path), origin in self._emptied.items() if path in self.reads.get(test, ())}
        blind = {origin.source for origin in self._emptied.values()} - seeing
        return [f"{file}:{line}" if line else file for file, line in sorted(blind)]
