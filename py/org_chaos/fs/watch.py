"""Finding which paths changed, so that neither a snapshot nor an undo looks at the whole project."""

import contextlib
import os
import struct
import time
from collections.abc import Iterator
from typing import Protocol

from org_chaos.syscalls.kernel import IS_LINUX, libc

Changed = dict[str, bool]
"""Paths that may have changed, and for each whether everything below it may have too."""

_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8
_RENAMED_OR_MADE = 0x40 | 0x80 | 0x100 | 0x200
_OVERFLOW, _IGNORED = 0x4000, 0x8000
_ONLY_A_FOLDER = 0x01000000 | 0x02000000
_EVENT = struct.Struct("iIII")
_FIRST_STAGE = 0.0005  # Seconds.
_CLOCK_TICK = 20_000_000  # File times can be this many nanoseconds coarse.


class Watcher(Protocol):
    sees_names: bool  # Whether it tells a file that was replaced from one that was written.

    def watch(self, folder: str) -> None: ...

    def changed(self) -> Changed: ...

    def close(self) -> None: ...


class Inotify:
    sees_names = True

    def __init__(self, root: str) -> None:
        if not IS_LINUX:
            raise OSError("inotify is Linux's")
        self._root = root
        self._descriptor = libc("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}

    def watch(self, folder: str) -> None:
        events = _MODIFY | _ATTRIB | _CLOSE_WRITE | _RENAMED_OR_MADE | _ONLY_A_FOLDER
        watch = libc("inotify_add_watch", self._descriptor, os.fsencode(f"{self._root}/{folder}"), events)
        self._folders[watch] = f"{folder}/" if folder else ""

    def changed(self) -> Changed:
        changed: Changed = {}
        for watch, events, name in self._events():
            if events & _OVERFLOW:
                changed[""] = True
            elif events & _IGNORED:
                self._folders.pop(watch, None)
            elif name and watch in self._folders:
                path = self._folders[watch] + name
                changed[path] = changed.get(path, False) or bool(events & _RENAMED_OR_MADE)
        return changed

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while True:
            try:
                data = os.read(self._descriptor, 65536)
            except BlockingIOError:
                return
            at = 0
            while at < len(data):
                watch, events, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                yield watch, events, os.fsdecode(data[at - length : at].rstrip(b"\0"))
            if len(data) < 60000:
                return

    def close(self) -> None:
        """Linux frees watches in two stages. Begun at once, they wait for each other for some 15 ms."""
        for watch in self._folders:
            with contextlib.suppress(OSError):  # Its folder has gone.
                libc("inotify_rm_watch", self._descriptor, watch)
        time.sleep(_FIRST_STAGE)
        os.close(self._descriptor)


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
