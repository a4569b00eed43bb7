"""A worker's copy of the project: snapshots of it, and putting it into any state that was seen."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from org_chaos.core.limits import check_nesting
from org_chaos.core.state import Entry, State, is_folder, moves
from org_chaos.fs.entries import names_of, read_entry, write_entry
from org_chaos.fs.store import Store
from org_chaos.fs.watch import InotifyWatcher, Walker, Watcher

T = TypeVar("T")
_MAX_RESCANS, _MOST_PINNED = 3, 100

Written = dict[str, list[range] | None]
"""A promise that files which kept their names changed only in these bytes and at their ends. None is anywhere."""


class Disk:
    """Tracks the tree at `root`, which starts as a copy of the one at `pristine`.

    After `scan` or `restore`, `entry` agrees with the real disk for every path. Both cost in proportion to what
    changed, and a file that nothing touches is never read.
    """

    def __init__(self, root: str, pristine: str, store: Store) -> None:
        self.root, self.store, self._pristine_root = root, store, pristine
        self._pristine: State = {"": Entry("folder", stat.S_IFDIR | 0o700)}
        self._current: State = {}
        self._children: dict[str, set[str]] = {}
        self._floor: State = {}
        self._moved: set[str] = set()  # Paths that may differ from the floor.
        self._last_name: dict[int, str] = {}  # By inode: where to look first for a hard link's other name.
        self._heirs: dict[str, tuple[str, ...]] = {}  # Events keep a removed name, though its file lives on as these.
        self._stirred: set[str] = set()  # Folders whose time has moved on, which no event tells.
        self._unlocked: dict[str, int] = {}
        self.mapped: set[str] = set()  # Files that can change without a call or an event.
        self.consulted: set[str] = set()  # The paths whose pristine state has mattered.
        self._watcher: Watcher
        try:
            self._watcher = InotifyWatcher(root)
        except OSError:
            self._watcher = Walker(root)
        for folder, _, _ in os.walk(root):
            self._watch(folder[len(root) + 1 :])
        self._watcher.changed()

    def pristine(self, path: str) -> Entry | None:
        self.consulted.add(path)
        if path not in self._pristine:
            real = f"{self._pristine_root}/{path}"
            exists = is_folder(self.pristine(os.path.dirname(path))) and os.path.lexists(real)
            entry = read_entry(self.store, real, info := os.lstat(real)) if exists else None
            if entry and entry.kind == "file" and info.st_nlink > 1:
                entry = entry._replace(names=names_of(self._pristine_root, info, {path}))
            self._pristine[path] = entry
        return self._pristine[path]

    def pristine_files(self) -> list[str]:
        root = self._pristine_root
        return [f"{top}/{name}"[len(root) + 1 :] for top, _, names in os.walk(f"{root}/project") for name in names]

    def entry(self, path: str, *layers: State) -> Entry | None:
        """What is at `path` now or, given states that lie on top of each other, in the first that knows."""
        for layer in layers or (self._current,):
            if path in layer:
                return layer[path]
        return self.pristine(path)

    def delta(self) -> State:
        """How the disk differs from the floor of the last `restore`."""
        self.scan()
        return {path: self.entry(path) for path in self._moved if self.entry(path) != self.entry(path, self._floor)}

    def scan(self, written: Written | None = None, also: Iterable[str] = ()) -> State:
        """What changed since the last look, by the watcher's word or `also` at these paths."""
        changes: State = {}
        mapped = (path for path in self.mapped if self._current.get(path, True))  # The watcher sees one come back.
        changed = dict.fromkeys((*mapped, *also), False) | self._watcher.changed()
        # A call that was still running can change a path that was already read, so look until all is quiet.
        for attempt in range(_MAX_RESCANS):
            changed = {heir: False for path in changed for heir in self._heirs.get(path, ())} | changed
            self._stirred.update(map(os.path.dirname, changed))  # A name may have come and gone.
            for path in sorted(changed):
                is_known = (
                    written is not None
                    and self._watcher.sees_names
                    and not (attempt or changed[path] or path in self.mapped)
                )
                self._refresh(path, changed[path], changes, (written or {}).get(path, []) if is_known else None)
            self._relock()
            if attempt + 1 == _MAX_RESCANS or not changed or not (changed := self._watcher.changed()):
                break
        return changes

    def restore(self, floor: State, delta: State) -> None:
        """Make the disk `delta` on top of `floor` on top of the pristine copy. No process may be using it."""
        self.scan()
        self.mapped.clear()
        self._heirs.clear()
        self._change_to(floor, delta)
        self._watcher.changed()

    def _change_to(self, floor: State, delta: State) -> None:
        paths = self._moved | delta.keys()
        if floor is not self._floor:
            paths |= self._floor.keys() | floor.keys()
        wanted = {path: new for path in sorted(paths) if (new := self.entry(path, delta, floor)) != self.entry(path)}
        for path in reversed(wanted):
            if self.entry(path) and not _reusable(self.entry(path), wanted[path]):
                self._forcing(path, self._remove, path)
        for path, entry in wanted.items():
            if entry and is_folder(self.entry(os.path.dirname(path))):
                self._forcing(path, self._put, path, entry)
        self._set_folder_times(floor, delta)
        self._relock()
        self._floor, self._moved = floor, set(delta)

    def _set_folder_times(self, floor: State, delta: State) -> None:
        """A folder in which `delta` has changed a name was changed just now. Any other is as old as its entry says."""
        busy = {os.path.dirname(path) for path in delta if not (delta[path] and self.entry(path, floor))}
        for folder in self._stirred | busy:
            if folder and (entry := self.entry(folder)) and entry.kind == "folder":
                moment = time.time_ns() if folder in busy and folder not in delta else entry.modified
                self._forcing(folder, partial(os.utime, ns=(moment, moment)), f"{self.root}/{folder}")
        self._stirred = busy

    def impose(self, files: State) -> None:
        """Put `files` on top of what is there now, which processes may go on using."""
        self.scan()
        self._move_back(files)
        self._change_to(self._floor, self.delta() | files)

    def _move_back(self, files: State) -> None:
        """A file that goes to another name keeps its inode, by which a program may know it."""
        present = {path: entry for path in files if (entry := self.entry(path)) != files[path]}
        parked = {}
        for path, source in moves(present, {path: files[path] for path in present}).items():
            if is_folder(self.entry(os.path.dirname(path))) and not is_folder(present[path]):
                with contextlib.suppress(OSError):  # It is then written anew.
                    os.rename(f"{self.root}/{source}", spot := f"{self.root}/{path}.{os.urandom(4).hex()}")
                    parked[path] = spot
        for path, spot in parked.items():
            os.rename(spot, f"{self.root}/{path}")

    def settle(self) -> State:
        """Make what is there now the floor."""
        self.scan()
        self.scan(also=self._stirred)
        self._floor, self._moved, self._stirred = self._floor | self.delta(), set(), set()
        return self._floor

    def pin_inodes(self, until: contextlib.ExitStack) -> None:
        """Keep new files from getting the inode number of one that was changed."""
        for path in sorted({*self._floor, *self.delta()})[:_MOST_PINNED]:
            with contextlib.suppress(OSError):
                until.callback(os.close, os.open(f"{self.root}/{path}", os.O_PATH | os.O_NOFOLLOW))

    def adopt(self) -> None:
        """Count the files that were rewritten so far as pristine."""
        self._pristine |= self.scan()
        self._moved = set()

    def close(self) -> None:
        self._watcher.close()

    def _refresh(self, path: str, deep: bool, changes: State, spans: list[range] | None = None) -> None:
        check_nesting(path.count("/"))
        old = self.entry(path)
        new = self._forcing(path, self._read, path, old, spans) if path else old
        if new != old:
            changes[path] = new
            self._set(path, new)
            if old and old.names and not new:
                self._heirs[path] = old.names
            for name in {*(old.names if old else ()), *(new.names if new else ())} - {path}:
                if self.entry(name) != new:
                    self._refresh(name, False, changes)
        if is_folder(new) != is_folder(old) or (deep and is_folder(new)):
            names = self._known_children(path)
            if is_folder(new):
                names.update(self._forcing(f"{path}/.", self._watch_and_list, path))
            for name in names:
                self._refresh(os.path.join(path, name), True, changes)

    def _read(self, path: str, old: Entry | None, spans: list[range] | None) -> Entry | None:
        if not is_folder(self.entry(os.path.dirname(path))):
            return None
        real = f"{self.root}/{path}"
        try:
            info = os.lstat(real)
            kept = old.content if old and spans is not None and not old.names and info.st_nlink == 1 else None
            entry = read_entry(self.store, real, info, kept, spans or ())
        except (FileNotFoundError, NotADirectoryError):
            return None
        if path in self._unlocked:
            entry = entry._replace(mode=self._unlocked[path])
        if entry.kind == "file":
            if info.st_nlink > 1:
                likely = {path, self._last_name.get(info.st_ino, path), *(old.names if old else ())}
                entry = entry._replace(names=names_of(self.root, info, likely))
            if self._last_name.get(info.st_ino) in self.mapped:
                self.mapped.add(path)
            self._last_name[info.st_ino] = path
        return entry

    def _known_children(self, folder: str) -> set[str]:
        original = os.listdir(f"{self._pristine_root}/{folder}") if is_folder(self.pristine(folder)) else ()
        return {*original, *self._children.get(folder, ())}

    def _set(self, path: str, entry: Entry | None) -> None:
        self._current[path] = entry
        self._moved.add(path)
        folder, _, name = path.rpartition("/")
        self._stirred.update((folder, path) if is_folder(entry) else (folder,))
        siblings = self._children.setdefault(folder, set())
        (siblings.add if entry else siblings.discard)(name)

    def _remove(self, path: str) -> None:
        (os.rmdir if is_folder(self.entry(path)) else os.unlink)(f"{self.root}/{path}")
        self._unlocked.pop(path, None)
        self._set(path, None)

    def _put(self, path: str, entry: Entry) -> None:
        real, old = f"{self.root}/{path}", self.entry(path)
        twin = next((name for name in entry.names if name != path and self.entry(name) == entry), None)
        if twin:
            os.link(f"{self.root}/{twin}", real)
        else:
            write_entry(self.store, real, entry, old)
        self._unlocked.pop(path, None)
        self._set(path, entry)
        if entry.kind == "folder":
            self._forcing(f"{path}/.", self._watch, path)

    def _watch_and_list(self, folder: str) -> list[str]:
        try:
            self._watch(folder)
            return os.listdir(f"{self.root}/{folder}")
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _watch(self, folder: str) -> None:
        try:
            self._watcher.watch(folder)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.ENOMEM):
                raise
            # Out of watches. The walker's first look reports every path, so no change is missed.
            self._watcher.close()
            self._watcher = Walker(self.root)

    def _forcing(self, path: str, action: Callable[..., T], *arguments: object) -> T:
        """Do `action` even if the program has locked its owner out of `path`; `_relock` undoes the unlocking."""
        try:
            return action(*arguments)
        except PermissionError:
            parts = path.removesuffix("/.").split("/")
            for name in ("/".join(parts[:end]) for end in range(1, len(parts) + 1)):
                real = f"{self.root}/{name}"
                if os.path.lexists(real) and (mode := os.lstat(real).st_mode) & 0o700 != 0o700:
                    self._unlocked.setdefault(name, mode)
                    os.chmod(real, stat.S_IMODE(mode) | 0o700)
            return action(*arguments)

    def _relock(self) -> None:
        for path in sorted(self._unlocked, reverse=True):
            os.chmod(f"{self.root}/{path}", stat.S_IMODE(self._unlocked.pop(path)))


def _reusable(old: Entry | None, new: Entry | None) -> bool:
    """Whether what is there can be changed in place, which spares a large file its unchanged chunks."""
    if not old or not new or old.kind != new.kind:
        return False
    return old.kind == "folder" or (old.kind == "file" and not old.names and not new.names and old.content.size > 0)
