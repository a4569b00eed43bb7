"""Which of some files any process reads, as inotify tells it."""

import contextlib
from collections.abc import Iterable

from org_chaos.fs.watch import Inotify

_ACCESS, _MODIFY, _CLOSE, _OVERFLOW = 0x1, 0x2, 0x8 | 0x10, 0x4000


class Readers:
    """A file counts as read if it is read or closed before it is first written. A mapping shows only by the close."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        """Raises `OSError` if the files cannot be watched."""
        self._inotify, self._paths = Inotify(), list(paths)
        try:
            for path in self._paths:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    self._inotify.add(f"{root}/{path}", _ACCESS | _MODIFY | _CLOSE, path)
        except OSError:
            self._inotify.close()
            raise

    def finish(self) -> set[str]:
        first: dict[str | None, int] = {}
        for path, events, _ in self._inotify.read():
            first.setdefault(None if events & _OVERFLOW else path, events)
        self._inotify.close()
        if first.get(None, 0) & _OVERFLOW:
            return set(self._paths)
        return {path for path, events in first.items() if path and events & (_ACCESS | _CLOSE)}
