"""Which calls are on the files that a fault's `path` names, by whatever name they reach them."""

import glob
import os

from org_chaos.core.calls import FileCall
from org_chaos.core.history import Event
from org_chaos.core.state import is_within, matches, shown, unshown
from org_chaos.faults.recording import Recording

_MAX_LINKS = 40  # As in Linux.


class Narrowing:
    """Calls are asked about in their order, so that it can follow the links that they make and break."""

    def __init__(self, pattern: str, recording: Recording) -> None:
        self._pattern, self._recording = pattern, recording
        self._names: dict[str, set[str]] = {}  # Of hard links. Those of one file share one set.
        self._now = 0
        self._stem = unshown(pattern)  # As far as it has no wildcard.
        while glob.has_magic(self._stem):
            self._stem = os.path.dirname(self._stem)
        # A call has the real path, and the user may know the file by a symbolic link.
        links = (path for path, entry in recording.trial.floor.items() if entry and entry.kind == "link")
        named = {self._stem, *(path for path in links if matches(shown(path), pattern))}
        self._links = {real: path for path in named if (real := self._resolved(path)) != path}

    def includes(self, event: Event[FileCall]) -> bool:
        for earlier in self._recording.history.between(self._now, event.invoked):
            if isinstance(earlier.op, FileCall) and earlier.completed is not None:
                self._follow(earlier.op)
        self._now, call = event.invoked, event.op
        # A name comes or goes by itself, and content is shared.
        names = call.paths if call.to or call.operation == "remove" else self._names_of(call.path) if call.path else ()
        moves_folder = call.operation in ("rename", "swap") and any(is_within(self._stem, path) for path in call.paths)
        return moves_folder or any(map(self._matches, names))

    def _matches(self, path: str) -> bool:
        others = (link + path[len(real) :] for real, link in self._links.items() if is_within(path, real))
        return any(matches(shown(name), self._pattern) for name in (path, *others))

    def _names_of(self, path: str) -> set[str]:
        if path not in self._names:
            entry = self._recording.before(path)
            names = {path, *(name for name in (entry.names if entry else ()) if name not in self._names)}
            self._names |= dict.fromkeys(names, names)
        return self._names[path]

    def _follow(self, call: FileCall) -> None:
        if call.operation in ("link", "rename"):
            self._forget(call.to)
            self._names[call.to] = names = self._names_of(call.path)
            names.add(call.to)
        if call.operation in ("remove", "rename"):
            self._forget(call.path)

    def _forget(self, path: str) -> None:
        self._names_of(path).discard(path)
        self._names[path] = {path}

    def _resolved(self, path: str) -> str:
        """Through the symbolic links that `setup` left, as far as they stay in the trial."""
        done, rest, followed = "", path.split("/"), 0
        while rest and followed < _MAX_LINKS:
            done = os.path.normpath(os.path.join(done, rest.pop(0)))
            if done.startswith((".", "/")):
                return path
            if (entry := self._recording.before(done)) and entry.kind == "link":
                target = os.fsdecode(self._recording.disk.store.load(entry.content))
                if os.path.isabs(target):
                    return self._from_outside(target, rest) or path
                done, rest, followed = os.path.dirname(done), [*target.split("/"), *rest], followed + 1
        return path if rest else done

    def _from_outside(self, target: str, rest: list[str]) -> str | None:
        """The project may be mounted at a second place, so its folders are known by their inodes."""
        root, parts = self._recording.disk.root, [*target.split("/"), *rest]
        for end in range(len(parts), 1, -1):
            for area in os.listdir(root):
                if os.path.isdir(folder := "/".join(parts[:end])) and os.path.samefile(folder, f"{root}/{area}"):
                    return os.path.normpath("/".join([area, *parts[end:]]))
        return None
