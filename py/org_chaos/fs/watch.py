"""Finding which paths changed or were opened, so that neither a snapshot nor an undo looks at the whole project."""

import contextlib
import os
import struct
import time
from collections.abc import Iterable, Iterator
from typing import Protocol

from org_chaos.syscalls.kernel import IS_LINUX, libc

Changed = dict[str, bool]
"""Paths that may have changed, and for each whether everything below it may have too."""

_MODIFY, _ATTRIB, _CLOSE_WRITE, _OPEN = 0x2, 0x4, 0x8, 0x20
_RENAMED_OR_MADE = 0x40 | 0x80 | 0x100 | 0x200
_ITSELF_REMOVED_OR_MOVED = 0x400 | 0x800
_OVERFLOW, _IGNORED = 0x4000, 0x8000
_ONLY_A_FOLDER = 0x01000000 | 0x02000000
_EVENT = struct.Struct("iIII")
_FIRST_STAGE = 0.0005  # Seconds.
_CLOCK_TICK = 20_000_000  # File times can be this many nanoseconds coarse.


class Inotify:
    def __init__(self) -> None:
        if not IS_LINUX:
            raise OSError("inotify is Linux's")
        self._descriptor = libc("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        self._labels: dict[int, str] = {}  # By watch.

    def add(self, path: str, events: int, label: str = "") -> None:
        self._labels[libc("inotify_add_watch", self._descriptor, os.fsencode(path), events)] = label

    def read(self) -> Iterator[tuple[str | None, int, str]]:
        """What has happened so far: the label of a watch if there is one, the events, and a name in its folder."""
        while True:
            try:
                data = os.read(self._descriptor, 65536)
            except BlockingIOError:
                return
            at = 0
            while at < len(data):
                watch, events, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                if events & _IGNORED:
                    self._labels.pop(watch, None)
                yield self._labels.get(watch), events, os.fsdecode(data[at - length : at].rstrip(b"\0"))
            if len(data) < 60000:
                return

    def close(self) -> None:
        """Linux frees watches in two stages. Begun at once, they wait for each other for some 15 ms."""
        for watch in self._labels:
            with contextlib.suppress(OSError):  # Its file has gone.
                libc("inotify_rm_watch", self._descriptor, watch)
        time.sleep(_FIRST_STAGE)
        os.close(self._descriptor)


class Watcher(Protocol):
    sees_names: bool  # Whether it tells a file that was replaced from one that was written.

    def watch(self, folder: str) -> None: ...

    def changed(self) -> Changed: ...

    def close(self) -> None: ...


class InotifyWatcher:
    sees_names = True

    def __init__(self, root: str) -> None:
        self._root, self._inotify = root, Inotify()

    def watch(self, folder: str) -> None:
        events = _MODIFY | _ATTRIB | _CLOSE_WRITE | _RENAMED_OR_MADE | _ONLY_A_FOLDER
        self._inotify.add(f"{self._root}/{folder}", events, f"{folder}/" if folder else "")

    def changed(self) -> Changed:
        changed: Changed = {}
        for folder, events, name in self._inotify.read():
            if events & _OVERFLOW:
                changed[""] = True
            elif name and folder is not None:
                path = folder + name
                changed[path] = changed.get(path, False) or bool(events & _RENAMED_OR_MADE)
        return changed

    def close(self) -> None:
        self._inotify.close()


class Walker:
    """Compares every file's times and size. For systems that have no inotify, or have run out of it."""

    sees_names = False

    def __init__(self, root: str) -> None:
        self._root = root
        self._seen: dict[str, tuple[int, ...]] = {}
        self._looked = 0

    def watch(self, folder: str) -> None:
        """Every walk covers every folder."""

    def changed(self) -> Changed:
        recent, self._looked = self._looked - _CLOCK_TICK, time.time_ns()
        old, self._seen = self._seen, {}
        changed: Changed = {}
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            try:
                for item in os.scandir(f"{self._root}/{folder}"):
                    path, info = folder + item.name, item.stat(follow_symlinks=False)
                    self._seen[path] = (info.st_ino, info.st_size, info.st_ctime_ns)
                    if self._seen[path] != old.get(path) or info.st_ctime_ns > recent:
                        changed[path] = False
                    if item.is_dir(follow_symlinks=False):
                        waiting.append(f"{path}/")
            except OSError:
                changed[folder.rstrip("/")] = True
        return dict.fromkeys(old.keys() - self._seen.keys(), False) | changed

    def close(self) -> None:
        """Nothing is held open."""


class Openings:
    """Whether any process opens or executes the files now at these paths. It needs no tap, so it covers services too.

    One that cannot be watched, such as a link, counts as opened.
    """

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._files = [f"{root}/{path}" for path in paths]
        self._inotify: Inotify | None = None
        self.seen = True  # Final once the `with` block has ended.

    def __enter__(self) -> "Openings":
        if not any(map(os.path.islink, self._files)):
            with contextlib.suppress(OSError):  # Being out of watches only costs the knowledge.
                self._inotify = Inotify()
                for file in self._files:
                    self._inotify.add(file, _OPEN | _MODIFY | _ATTRIB | _ITSELF_REMOVED_OR_MOVED)
                self.seen = False
        return self

    def __exit__(self, *_: object) -> None:
        if self._inotify:
            self.seen |= any(self._inotify.read())
            self._inotify.close()
