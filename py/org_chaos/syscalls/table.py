"""What each system call means. The seccomp rules and all decoding are derived from this table."""

import mmap
import os
from typing import NamedTuple

from org_chaos.core.calls import Operation
from org_chaos.syscalls.seccomp import Rule, Stop

ALL_BITS = 0xFFFFFFFF
FICLONE, FICLONERANGE = 0x40049409, 0x4020940D
GETLK, SETLK, SETLKW, OFD_GETLK, OFD_SETLK, OFD_SETLKW = 5, 6, 7, 36, 37, 38
_AT_SYMLINK_NOFOLLOW = 0x100

Condition = tuple[int, int, int]
"""An argument, a mask, and the value of those bits, as in a `Rule`."""


class Place(NamedTuple):
    """Which arguments hold a descriptor, and a path that is relative to it."""

    descriptor: int | None = None
    path: int | None = None

    def descriptor_in(self, stop: Stop) -> int:
        return -1 if self.descriptor is None else stop.integer(self.descriptor)

    def path_in(self, stop: Stop) -> str:
        return stop.string(self.path) if self.path is not None and stop.arguments[self.path] else ""


class Syscall(NamedTuple):
    """Each number is the index of an argument."""

    operation: Operation  # What it usually is. Its arguments and the disk can make it another.
    file: Place = Place()
    to: Place | None = None  # The file's new name.
    follows: bool = True  # Whether it follows a symbolic link at the end of its path, unless its flags forbid that.
    flags: int | None = None
    source: int | None = None  # The descriptor that it copies from.
    buffer: int | None = None  # The bytes that it writes. Their length comes next.
    address: int | None = None  # The socket address that it reaches. Its length comes next.
    indirect: bool = False  # Whether `buffer` or `address` points to structures that hold a pointer and a length.
    offset: int | None = None  # In a copy, a pointer to it. So is `source_offset`.
    source_offset: int | None = None
    length: int | None = None  # The bytes that it copies, at most.
    only: tuple[Condition, ...] = ((0, 0, 0),)  # It is stopped when any of these holds.

    def flags_in(self, stop: Stop) -> int:
        return 0 if self.flags is None else stop.arguments[self.flags]

    def follows_in(self, stop: Stop) -> bool:
        return self.follows and not self.flags_in(stop) & _AT_SYMLINK_NOFOLLOW


def _is(argument: int, *values: int) -> tuple[Condition, ...]:
    return tuple((argument, ALL_BITS, value) for value in values)


def _has(argument: int, *flags: int) -> tuple[Condition, ...]:
    return tuple((argument, flag, flag) for flag in flags)


_FD, _PATH, _AT = Place(descriptor=0), Place(path=0), Place(descriptor=0, path=1)
_ROWS = {
    "open": Syscall("open", _PATH, only=_has(1, os.O_CREAT, os.O_TRUNC)),
    "openat": Syscall("open", _AT, only=_has(2, os.O_CREAT, os.O_TRUNC)),
    "creat": Syscall("open", _PATH),
    "openat2": Syscall("open", _AT),
    "read pread64 readv preadv preadv2": Syscall("read", _FD),
    "write": Syscall("write", _FD, buffer=1),
    "pwrite64": Syscall("write", _FD, buffer=1, offset=3),
    "writev": Syscall("write", _FD, buffer=1, indirect=True),
    "pwritev": Syscall("write", _FD, buffer=1, indirect=True, offset=3),
    "pwritev2": Syscall("write", _FD, buffer=1, indirect=True, offset=3, flags=5),
    "sendfile": Syscall("write", _FD, source=1, source_offset=2, length=3),
    "copy_file_range splice": Syscall("write", Place(descriptor=2), source=0, source_offset=1, offset=3, length=4),
    "io_submit": Syscall("write"),
    "ioctl": Syscall("write", _FD, only=_is(1, FICLONE, FICLONERANGE)),
    "mmap": Syscall("map", Place(descriptor=4), only=((3, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, mmap.MAP_SHARED),)),
    "fsync fdatasync syncfs": Syscall("sync", _FD),
    "sync msync": Syscall("sync"),
    "truncate": Syscall("resize", _PATH),
    "ftruncate fallocate": Syscall("resize", _FD),
    "unlink": Syscall("remove", _PATH, follows=False),
    "unlinkat": Syscall("remove", _AT, follows=False, flags=2),
    "rmdir": Syscall("rmdir", _PATH, follows=False),
    "mkdir": Syscall("mkdir", _PATH, follows=False),
    "mkdirat": Syscall("mkdir", _AT, follows=False),
    "mknod": Syscall("create", _PATH, follows=False),
    "mknodat": Syscall("create", _AT, follows=False),
    "symlink": Syscall("symlink", Place(path=1), follows=False),
    "symlinkat": Syscall("symlink", Place(1, 2), follows=False),
    "rename": Syscall("rename", _PATH, to=Place(path=1), follows=False),
    "renameat": Syscall("rename", _AT, to=Place(2, 3), follows=False),
    "renameat2": Syscall("rename", _AT, to=Place(2, 3), follows=False, flags=4),
    "link": Syscall("link", _PATH, to=Place(path=1), follows=False),
    "linkat": Syscall("link", _AT, to=Place(2, 3), follows=False, flags=4),
    "chmod": Syscall("chmod", _PATH),
    "fchmod": Syscall("chmod", _FD),
    "fchmodat": Syscall("chmod", _AT),
    "fchmodat2": Syscall("chmod", _AT, flags=3),
    "utime utimes": Syscall("touch", _PATH),
    "futimesat": Syscall("touch", _AT),
    "utimensat": Syscall("touch", _AT, flags=3),
    "chown setxattr removexattr": Syscall("label", _PATH),
    "lchown lsetxattr lremovexattr": Syscall("label", _PATH, follows=False),
    "fchown fsetxattr fremovexattr": Syscall("label", _FD),
    "fchownat": Syscall("label", _AT, flags=4),
    "setxattrat removexattrat": Syscall("label", _AT, flags=2),
    "stat access chdir chroot statfs getxattr listxattr": Syscall("look", _PATH),
    "lstat readlink lgetxattr llistxattr": Syscall("look", _PATH, follows=False),
    "fstat fgetxattr flistxattr": Syscall("look", _FD),
    "faccessat name_to_handle_at": Syscall("look", _AT),
    "readlinkat": Syscall("look", _AT, follows=False),
    "statx getxattrat listxattrat": Syscall("look", _AT, flags=2),
    "newfstatat faccessat2": Syscall("look", _AT, flags=3),
    "execveat": Syscall("look", _AT, flags=4),
    "inotify_add_watch": Syscall("look", Place(path=1)),
    "getcwd": Syscall("look"),
    "lseek": Syscall("look", _FD, only=_is(2, os.SEEK_END, os.SEEK_DATA, os.SEEK_HOLE)),
    "getdents getdents64": Syscall("list", _FD),
    "flock": Syscall("lock", _FD),
    "fcntl": Syscall("lock", _FD, only=_is(1, GETLK, SETLK, SETLKW, OFD_GETLK, OFD_SETLK, OFD_SETLKW)),
    "close": Syscall("unlock", _FD),
    "nanosleep clock_nanosleep": Syscall("sleep"),
    "select pselect6": Syscall("sleep", only=_is(0, 0)),  # Waiting for no descriptor is a way to sleep.
    "poll ppoll": Syscall("sleep", only=_is(1, 0)),
    "connect": Syscall("pass", address=1),
    "sendto": Syscall("pass", address=4),
    "sendmsg sendmmsg": Syscall("pass", address=1, indirect=True),
}
SYSCALLS = {name: row for names, row in _ROWS.items() for name in names.split()}
UNLISTED = Syscall("pass")


def rules_for(*operations: Operation) -> tuple[Rule, ...]:
    rows = ((name, row) for name, row in SYSCALLS.items() if row.operation in operations)
    return tuple(Rule(name, *condition) for name, row in rows for condition in row.only)
