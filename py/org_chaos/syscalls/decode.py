"""From a stopped system call to the file operation that it is about to be.

The tap never sees a result, so a call that plainly cannot change anything, such as making a folder that exists, is
told apart here by looking at the disk.
"""

import mmap
import os
import stat
import struct
from typing import NamedTuple

from org_chaos.core.calls import FileCall, Operation
from org_chaos.core.errors import Unsupported
from org_chaos.core.state import is_noise
from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS, UNLISTED, Place, Syscall, rules_for

_DELETED = " (deleted)"
_AT_SYMLINK_FOLLOW, _AT_REMOVEDIR, _RENAME_NOREPLACE, _RENAME_EXCHANGE = 0x400, 0x200, 1, 2
_RWF_DSYNC_OR_SYNC, _MS_SYNC = 0x6, 4
_ON_ONE_PATH: tuple[Operation, ...] = ("resize", "remove", "rmdir", "mkdir", "create", "symlink", "chmod", "touch")

CHANGE_RULES = rules_for("write", "open", "map", "sync", "rename", "link", *_ON_ONE_PATH)
READ_RULES = (Rule("open"), Rule("openat"), *rules_for("read"))  # Whatever their flags.


class _OpenFile(NamedTuple):
    path: str
    size: int
    twin: int


class Decoder:
    def __init__(self, places: dict[str, str]) -> None:
        """`places` gives, for each real folder of the trial, its name in a state."""
        self._places = sorted(((f"{real}/", f"{name}/") for real, name in places.items()), reverse=True)
        self._synced_unnamed: set[tuple[int, int, int]] = set()

    def inside(self, real: str) -> str | None:
        """The trial's name for a real path, if it is one of the trial's files."""
        for folder, name in self._places:
            if f"{real}/".startswith(folder):
                path = (name + real[len(folder) :]).rstrip("/")
                return None if is_noise(path) else path
        return None

    def decode(self, stop: Stop) -> FileCall | None:
        """None if the call leaves the trial's files alone."""
        if not stop.name:
            raise Unsupported("the tap cannot follow a program built for another architecture, such as a 32-bit one")
        try:
            return self._decode(stop)
        except PermissionError:
            if stop.is_waiting() and not os.access(f"/proc/{stop.thread}/fd", os.R_OK):
                program = read_proc(f"{stop.thread}/comm").strip()
                raise Unsupported(f"{program} forbids other processes to inspect it, so the tap is blind") from None
        except (OSError, OverflowError, ValueError, struct.error):
            pass  # The call is about to fail for the same reason, or its thread has been killed.
        return None

    def _decode(self, stop: Stop) -> FileCall | None:
        row = SYSCALLS.get(stop.name, UNLISTED)
        operation = row.operation
        if operation == "write":
            return self._write(stop, row)
        if operation == "open":
            return self._open(stop, row.file)
        if operation == "read":
            return self.on_open_file(stop, row.file.descriptor_in(stop), "read")
        if operation == "sync":
            return self._msync(stop) if stop.name == "msync" else self._sync(stop, row.file)
        if operation == "map":
            call = self.on_open_file(stop, descriptor := row.file.descriptor_in(stop), "map")
            return call if call and _opened_as(stop, descriptor)[0] & os.O_RDWR else None
        if row.to:
            return self._on_two_paths(stop, row, row.to)
        return self._on_one_path(stop, row) if operation in _ON_ONE_PATH else None

    def on_open_file(self, stop: Stop, descriptor: int, operation: Operation) -> FileCall | None:
        file = self._open_file(stop, descriptor)
        return file and FileCall(operation, file.path, twin=file.twin)

    def _open_file(self, stop: Stop, descriptor: int) -> _OpenFile | None:
        """None unless it is a regular file of the trial that still has a name."""
        if not (path := self.inside(stop.file_of(descriptor))):
            return None
        info = os.stat(f"/proc/{stop.thread}/fd/{descriptor}")
        if not stat.S_ISREG(info.st_mode) or not info.st_nlink:
            return None
        return _OpenFile(self._living_name(path, info), info.st_size, info.st_ino if info.st_nlink > 1 else 0)

    def _living_name(self, path: str, info: os.stat_result) -> str:
        """A descriptor keeps the name that it was opened by, though the file may live on only under another."""
        for folder, _ in self._places if path.endswith(_DELETED) else ():
            for real in (os.path.join(above, name) for above, _, names in os.walk(folder) for name in names):
                if (other := _lstat(real)) and os.path.samestat(info, other):
                    return self.inside(real) or path
        return path

    def _sync(self, stop: Stop, file: Place) -> FileCall | None:
        if file.descriptor is None:
            return FileCall("sync")
        if not (path := self.inside(stop.file_of(descriptor := stop.integer(file.descriptor)))):
            return None
        info = os.stat(f"/proc/{stop.thread}/fd/{descriptor}")
        if not info.st_nlink:
            self._synced_unnamed.add((info.st_ino, info.st_size, info.st_mtime_ns))
        return FileCall("sync", self._living_name(path, info) if info.st_nlink else path)

    def _first_name(self, stop: Stop, to: str) -> FileCall:
        """A file that was made with `O_TMPFILE` is linked in through its descriptor."""
        source = stop.string(1).replace("/self/", f"/{stop.thread}/") or f"/proc/{stop.thread}/fd/{stop.integer(0)}"
        info = os.stat(source)
        return FileCall("create", to, presynced=(info.st_ino, info.st_size, info.st_mtime_ns) in self._synced_unnamed)

    def _write(self, stop: Stop, row: Syscall) -> FileCall | None:
        descriptor = row.file.descriptor_in(stop)
        if not (file := self._open_file(stop, descriptor)):
            return None
        flags, position = _opened_as(stop, descriptor)
        durable = bool(flags & os.O_DSYNC or row.flags_in(stop) & _RWF_DSYNC_OR_SYNC)
        pieces = buffers(stop)
        if pieces is None:
            return FileCall("write", file.path, durable=durable, twin=file.twin)
        if flags & os.O_APPEND:
            position = file.size
        elif (offset := stated_offset(stop)) is not None:
            position = offset
        size = sum(length for _, length in pieces)
        return (
            FileCall("write", file.path, size=size, offset=position, durable=durable, twin=file.twin) if size else None
        )

    def _open(self, stop: Stop, file: Place) -> FileCall | None:
        flags = open_flags(stop)
        real = stop.path(*file, follow=not flags & (os.O_EXCL | os.O_NOFOLLOW))
        if not (path := self.inside(real)):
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
        if not (path := self.inside(real)):
            return None
        info = _lstat(real)
        if bool(info) == (operation in ("mkdir", "create", "symlink")):
            return FileCall("look", path, absent=not info)
        if operation == "remove" and row.flags_in(stop) & _AT_REMOVEDIR:
            operation = "rmdir"
        if info and operation == "resize":
            size = stop.arguments[1] if stop.name != "fallocate" else max(sum(stop.arguments[2:4]), info.st_size)
            return FileCall(operation if size != info.st_size or stop.name == "fallocate" else "keep", path, size=size)
        return FileCall(operation, path, exclusive=operation in ("mkdir", "create", "symlink"))

    def _on_two_paths(self, stop: Stop, row: Syscall, target: Place) -> FileCall | None:
        operation, flags = row.operation, row.flags_in(stop)
        real_source = stop.path(*row.file, follow=operation == "link" and bool(flags & _AT_SYMLINK_FOLLOW))
        real_target = stop.path(*target)
        path, to = self.inside(real_source), self.inside(real_target)
        if not path or not to:
            return (
                FileCall("create", to) if to else FileCall("remove", path) if path and operation == "rename" else None
            )
        if (operation == "link" or flags & _RENAME_NOREPLACE) and _lstat(real_target):
            return FileCall("look", to)
        if not _lstat(real_source):
            return self._first_name(stop, to) if path.endswith(_DELETED) else FileCall("look", path, absent=True)
        return FileCall("swap" if operation == "rename" and flags & _RENAME_EXCHANGE else operation, path, to)

    def _msync(self, stop: Stop) -> FileCall | None:
        for line in read_proc(f"{stop.thread}/maps").splitlines() if stop.arguments[2] & _MS_SYNC else ():
            span, *rest = line.split(None, 5)
            start, end = (int(address, 16) for address in span.split("-"))
            if start <= stop.arguments[0] < end and (path := self.inside(rest[-1])):
                offset, pages = int(rest[1], 16) + stop.arguments[0] - start, -(-stop.arguments[1] // mmap.PAGESIZE)
                return FileCall("sync", path, size=pages * mmap.PAGESIZE, offset=offset)
        return None


def open_flags(stop: Stop) -> int:
    if stop.name == "creat":
        return os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    if stop.name == "openat2":
        return int(struct.unpack("Q", stop.memory(stop.arguments[2], 8))[0])
    return stop.arguments[2 if stop.name == "openat" else 1]


def buffers(stop: Stop) -> list[tuple[int, int]] | None:
    """The addresses and lengths that a write takes its bytes from; None if it takes them from another file."""
    row = SYSCALLS[stop.name]
    if row.buffer is None:
        return None
    pointer, count = stop.arguments[row.buffer], stop.arguments[row.buffer + 1]
    if row.indirect:
        return list(struct.iter_unpack("QQ", stop.memory(pointer, 16 * min(count, 1024))))
    return [(pointer, count)]


def stated_offset(stop: Stop) -> int | None:
    at = SYSCALLS[stop.name].offset
    return stop.arguments[at] if at is not None and stop.arguments[at] < 2**63 else None


def _opened_as(stop: Stop, descriptor: int) -> tuple[int, int]:
    """A descriptor's flags and position. Linux gives them first, as `pos: 0` and `flags: 01`."""
    info = os.open(f"/proc/{stop.thread}/fdinfo/{descriptor}", os.O_RDONLY)
    try:
        _, position, _, flags, _ = os.read(info, 4096).split(None, 4)
    finally:
        os.close(info)
    return int(flags, 8), int(position)


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None
