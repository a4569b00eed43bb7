"""From a stopped system call to the file operation that it is about to be.

The tap never sees a result, so a call that plainly cannot change anything, such as making a folder that exists, is
told apart here by looking at the disk.
"""

import contextlib
import mmap
import os
import stat
import struct
from itertools import islice
from typing import NamedTuple

from org_chaos.core.calls import UNNAMED, FileCall, Operation
from org_chaos.core.errors import NeedsCopy, NoEvidence, Unsupported
from org_chaos.core.state import area_of, is_noise
from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS, UNLISTED, Place, Syscall, rules_for
from org_chaos.syscalls.unnamed import UnnamedFiles, descriptors_of
from org_chaos.syscalls.writes import describe_write, opened_as, submitted

DELETED = " (deleted)"
_AT_SYMLINK_FOLLOW, _AT_REMOVEDIR, _RENAME_NOREPLACE, _RENAME_EXCHANGE = 0x400, 0x200, 1, 2
_MS_SYNC, _MS_INVALIDATE = 4, 2
_FALLOC_KEEP_SIZE, _FALLOC_FREES = 0x1, 0x2 | 0x8
_ON_ONE_PATH: tuple[Operation, ...] = ("resize", "remove", "rmdir", "mkdir", "create", "symlink", "chmod", "touch")

_ATTRIBUTE_RULES = tuple(rule for rule in rules_for("label") if "xattr" in rule.call)  # No state holds an owner.

CHANGE_RULES = (*rules_for("write", "open", "map", "sync", "rename", "link", *_ON_ONE_PATH), *_ATTRIBUTE_RULES)
CLOSE_RULES = (Rule("close"),)
READ_RULES = (Rule("open"), Rule("openat"), *rules_for("read"))  # Whatever their flags.


class _OpenFile(NamedTuple):
    path: str
    size: int
    twin: int
    inode: int


class Decoder:
    def __init__(self, places: dict[str, str], lent: dict[str, str]) -> None:
        """`places` gives, for each real folder of the trial, its name in a state, or none to leave a part out.

        `lent` gives, for each read-only view of a folder of the machine, that folder.
        """
        self._places = sorted(((f"{real}/", f"{name}/") for real, name in places.items()), reverse=True)
        self.lent = lent
        self.unnamed = UnnamedFiles()

    def inside(self, real: str) -> str | None:
        """The trial's name for a real path, if it is one of the trial's files."""
        for folder, name in self._places:
            if f"{real}/".startswith(folder):
                path = (name + real[len(folder) :]).rstrip("/")
                return None if name == "/" or is_noise(path) else path
        return None

    def _to_change(self, real: str) -> str | None:
        if not (path := self.inside(real)):
            ask_for_copy(real, self.lent)
        return path

    def decode(self, stop: Stop) -> FileCall | None:
        """None if the call leaves the trial's files alone."""
        if not stop.name:
            raise Unsupported("org-chaos cannot watch a program built for another architecture, such as a 32-bit one")
        try:
            return self._decode(stop)
        except PermissionError:
            if stop.is_waiting() and not os.access(f"/proc/{stop.thread}/fd", os.R_OK):
                program = read_proc(f"{stop.thread}/comm").strip()
                raise Unsupported(
                    f"{program} forbids other processes to inspect it, so its calls cannot be watched"
                ) from None
        except (OSError, OverflowError, ValueError, struct.error):
            pass  # The call is about to fail for the same reason, or its thread has been killed.
        return None

    def _decode(self, stop: Stop) -> FileCall | None:
        row = SYSCALLS.get(stop.name, UNLISTED)
        operation = row.operation
        if stop.name == "io_submit":
            self._refuse_queued(stop)
            return None
        if operation == "write":
            return self._write(stop, row.file.descriptor_in(stop))
        if stop.name == "close":
            call = self.on_open_file(stop, stop.integer(0), "close")
            return call if call and opened_as(stop, stop.integer(0))[0] & os.O_ACCMODE else None
        if operation == "label":
            return self._attribute(stop, row) if "xattr" in stop.name else None
        if operation == "open":
            return self._open(stop, row.file)
        if operation == "read":
            return self.on_open_file(stop, row.file.descriptor_in(stop), "read")
        if operation == "sync":
            return self._msync(stop) if stop.name == "msync" else self._sync(stop, row.file)
        if operation == "map":
            call = self.on_open_file(stop, descriptor := row.file.descriptor_in(stop), "map")
            return call if call and opened_as(stop, descriptor)[0] & os.O_RDWR else None
        if row.to:
            return self._on_two_paths(stop, row, row.to)
        return self._on_one_path(stop, row) if operation in _ON_ONE_PATH else None

    def on_open_file(self, stop: Stop, descriptor: int, operation: Operation) -> FileCall | None:
        file = self._open_file(stop, descriptor)
        return FileCall(operation, file.path, twin=file.twin) if file and not file.path.endswith(UNNAMED) else None

    def _open_file(self, stop: Stop, descriptor: int) -> _OpenFile | None:
        """None unless it is a regular file of the trial."""
        if not (path := self.inside(stop.file_of(descriptor))):
            return None
        info = os.stat(f"/proc/{stop.thread}/fd/{descriptor}")
        if not stat.S_ISREG(info.st_mode):
            return None
        return _OpenFile(self._living_name(path, info), info.st_size, info.st_ino * (info.st_nlink > 1), info.st_ino)

    def _living_name(self, path: str, info: os.stat_result) -> str:
        """A descriptor keeps the name that it was opened by, though the file may live on only under another."""
        if not info.st_nlink:
            return os.path.dirname(path) + UNNAMED
        for folder in (
            (folder for folder, name in self._places if path.startswith(name)) if path.endswith(DELETED) else ()
        ):
            for real in (os.path.join(above, name) for above, _, names in os.walk(folder) for name in names):
                if (other := _lstat(real)) and os.path.samestat(info, other):
                    return self.inside(real) or path
        return path

    def _sync(self, stop: Stop, file: Place) -> FileCall | None:
        if stop.name in ("sync", "syncfs"):
            self.unnamed.note_sync_of_all()
        if file.descriptor is None:
            return FileCall("sync")
        if not (path := self.inside(stop.file_of(descriptor := stop.integer(file.descriptor)))):
            return None
        info = os.stat(f"/proc/{stop.thread}/fd/{descriptor}")
        if opened_as(stop, descriptor)[0] & os.O_PATH:
            return None  # The kernel refuses it, as it does the sync of a pipe.
        if stop.name == "syncfs":
            return FileCall("sync", area=area_of(path))
        if not stat.S_ISREG(info.st_mode) and not stat.S_ISDIR(info.st_mode):
            return None
        return FileCall("sync", self._living_name(path, info))

    def _write(self, stop: Stop, descriptor: int) -> FileCall | None:
        if not (file := self._open_file(stop, descriptor)):
            return None
        call = describe_write(stop, FileCall("write", file.path, twin=file.twin), file.size)
        if call and call.is_unnamed:
            self.unnamed.note_write(f"/proc/{stop.thread}/fd/{descriptor}", file.inode, call.durable, not file.size)
        return call

    def _refuse_queued(self, stop: Stop) -> None:
        if call := next(filter(None, (self._open_file(stop, descriptor) for descriptor in submitted(stop))), None):
            write = FileCall("write", call.path)
            raise NoEvidence(f"a program uses Linux AIO (io_submit) to {write}, and no fault can reach that")

    def _attribute(self, stop: Stop, row: Syscall) -> FileCall | None:
        real = stop.path(*row.file, follow=row.follows_in(stop))
        if not (path := self.inside(real)) or not _lstat(real):
            return None
        return FileCall("label", path, needs_space="set" in stop.name)

    def _first_name(self, stop: Stop, source: str, to: str) -> FileCall:
        """A file that was made with `O_TMPFILE` is linked in through its descriptor."""
        is_synced = any(map(self.unnamed.was_synced, descriptors_of(stop.thread, source)))
        return FileCall("create", to, presynced=is_synced)

    def note_sync(self, stop: Stop, call: FileCall, has_worked: bool) -> None:
        """Before a sync is answered. That of a named file shows in the history."""
        if not call.is_unnamed:
            return
        with contextlib.suppress(OSError):
            mapping = _mapping_at(stop) if stop.name == "msync" else None
            own = [f"/proc/{stop.thread}/fd/{stop.integer(0)}"]
            for file in islice(descriptors_of(stop.thread, mapping[0]) if mapping else own, 1):
                if not has_worked:
                    self.unnamed.note_failed_sync(file)
                elif not call.size or (not call.offset and call.size >= os.stat(file).st_size):
                    self.unnamed.note_sync(file)

    def _open(self, stop: Stop, file: Place) -> FileCall | None:
        flags = open_flags(stop)
        real = stop.path(*file, follow=not flags & (os.O_EXCL | os.O_NOFOLLOW))
        if not (path := self._to_change(real) if flags & os.O_ACCMODE else self.inside(real)):
            return None
        info = _lstat(real)
        if not info:
            operation: Operation = "create" if flags & os.O_CREAT else "open"
            return FileCall(operation, path, exclusive=bool(flags & os.O_EXCL), absent=True)
        if not stat.S_ISREG(info.st_mode) or flags & os.O_EXCL:
            return FileCall("look", path)
        if flags & os.O_TRUNC:
            return FileCall("empty", path) if info.st_size else FileCall("open", path, size=0)
        return FileCall("open", path)

    def _on_one_path(self, stop: Stop, row: Syscall) -> FileCall | None:
        operation = row.operation
        real = stop.path(*row.file, follow=operation in ("resize", "chmod"))
        if not (path := self._to_change(real)):
            return None
        info = _lstat(real)
        if bool(info) == (operation in ("mkdir", "create", "symlink")):
            return FileCall("look", path, absent=not info)
        if operation == "remove" and row.flags_in(stop) & _AT_REMOVEDIR:
            operation = "rmdir"
        if info and stop.name == "fallocate":
            mode, start, length = stop.integer(1), *stop.arguments[2:4]
            frees = bool(mode & _FALLOC_FREES)
            size = info.st_size if mode & _FALLOC_KEEP_SIZE else max(start + length, info.st_size)
            reserves = range(0) if frees else range(start, start + length)
            return FileCall(operation, path, size=size, needs_space=not frees, reserves=reserves)
        if info and operation == "resize":  # What it adds is a hole.
            size = stop.arguments[1]
            return FileCall(operation if size != info.st_size else "keep", path, size=size, needs_space=False)
        return FileCall(operation, path, exclusive=operation in ("mkdir", "create", "symlink"))

    def _on_two_paths(self, stop: Stop, row: Syscall, target: Place) -> FileCall | None:
        operation, flags = row.operation, row.flags_in(stop)
        real_source = stop.path(*row.file, follow=operation == "link" and bool(flags & _AT_SYMLINK_FOLLOW))
        real_target = stop.path(*target)
        path, to = self.inside(real_source), self._to_change(real_target)
        if not path or not to:
            return (
                FileCall("create", to) if to else FileCall("remove", path) if path and operation == "rename" else None
            )
        if (operation == "link" or flags & _RENAME_NOREPLACE) and _lstat(real_target):
            return FileCall("look", to)
        if not _lstat(real_source):
            is_unnamed = path.endswith(DELETED)
            return self._first_name(stop, real_source, to) if is_unnamed else FileCall("look", path, absent=True)
        operation = "swap" if operation == "rename" and flags & _RENAME_EXCHANGE else operation
        return FileCall(operation, path, to, needs_space=not os.path.lexists(real_target))

    def _msync(self, stop: Stop) -> FileCall | None:
        address, length, flags = *stop.arguments[:2], stop.integer(2)
        if flags & ~_MS_INVALIDATE != _MS_SYNC or address % mmap.PAGESIZE or not length:
            return None  # It waits for nothing, or the kernel refuses it.
        if not (mapping := _mapping_at(stop)) or not (path := self.inside(mapping[0])):
            return None
        for file in islice(descriptors_of(stop.thread, mapping[0]), path.endswith(DELETED)):
            path = self._living_name(path, os.stat(file))
        return FileCall("sync", path, size=-(-length // mmap.PAGESIZE) * mmap.PAGESIZE, offset=mapping[1])


def _mapping_at(stop: Stop) -> tuple[str, int] | None:
    """The shared file at the address that a call begins with, and the offset there."""
    address = stop.arguments[0]
    for line in read_proc(f"{stop.thread}/maps").splitlines():
        span, rights, offset, *rest = line.split(None, 5)
        start, end = (int(edge, 16) for edge in span.split("-"))
        if start <= address < end and rights.endswith("s"):
            return rest[-1], int(offset, 16) + address - start
    return None


def ask_for_copy(real: str, lent: dict[str, str]) -> None:
    """For a path that is about to be changed."""
    for view, folder in lent.items():
        if real.startswith(f"{view}/") and not is_noise(real):
            raise NeedsCopy(f"{folder}/{real[len(view) + 1 :].partition('/')[0]}")


def open_flags(stop: Stop) -> int:
    if stop.name == "creat":
        return os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    if stop.name == "openat2":
        return int(struct.unpack("Q", stop.memory(stop.arguments[2], 8))[0])
    return stop.arguments[2 if stop.name == "openat" else 1]


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None
