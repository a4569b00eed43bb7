"""Linux calls that the standard library lacks."""

import ctypes
import os
import struct
import sys

IS_LINUX = sys.platform == "linux"

NAME_SERVICES = ("/run/nscd/", "/var/run/nscd/", "/var/lib/sss/", "/run/systemd/userdb/")
"""Sockets that programs need merely to learn who the user is."""

OWN_SHELL = ctypes.create_string_buffer(b"/bin/sh")
"""By its address, a filter knows the one `execve` that it must not hold: the worker waits for that."""

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_SYS_PIDFD_OPEN, _SYS_PIDFD_GETFD = 434, 438  # Calls added since Linux 5.1 have one number on every architecture.

_libc = ctypes.CDLL(None, use_errno=True)


def libc(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    """Call a C function that returns an `int` and reports failure through `errno`."""
    result: int = getattr(_libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def adopt_orphans() -> None:
    """Make every descendant stay one, however it detaches itself."""
    libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def forgo_new_privileges() -> None:
    """Landlock asks this of a process that is not root."""
    libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def drop_privileges() -> None:
    """Give up root's powers for good, so that a trial behaves the same for every user."""
    forgo_new_privileges()
    libc("capset", ctypes.create_string_buffer(_CAPABILITY_VERSION_3.to_bytes(4, sys.byteorder), 8), bytes(24))


def signal_when_orphaned(number: int) -> None:
    libc("prctl", _PR_SET_PDEATHSIG, number, 0, 0, 0)


def forbid_inspection() -> None:
    """Of this process and its forks, but not of the programs that they start."""
    libc("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def enter_namespaces(process: int, kinds: int) -> None:
    """All of those, or none."""
    handle = libc("syscall", _SYS_PIDFD_OPEN, process, 0)
    try:
        libc("setns", handle, kinds)
    finally:
        os.close(handle)


def borrow_descriptor(process: int, descriptor: int) -> int:
    """A duplicate of another process's descriptor, which shares its position."""
    handle = libc("syscall", _SYS_PIDFD_OPEN, process, 0)
    try:
        return libc("syscall", _SYS_PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)


_PEEKED = ctypes.create_string_buffer(256)
_OURS = struct.pack("PN", ctypes.addressof(_PEEKED), len(_PEEKED))
_IOVEC = struct.Struct("PN")
_ONE, _NONE = ctypes.c_ulong(1), ctypes.c_ulong(0)


def peek_string(process: int, address: int) -> bytes | None:
    """In one call, where /proc takes three. None if it is long, or cannot be read in this way."""
    size = _libc.process_vm_readv(process, _OURS, _ONE, _IOVEC.pack(address, len(_PEEKED)), _ONE, _NONE)
    return text if len(text := _PEEKED.value) < size else None


def write_memory(process: int, address: int, data: bytes) -> None:
    """Not through /proc, which Landlock keeps a worker from writing to."""
    buffer = ctypes.create_string_buffer(data, len(data))
    ours, theirs = (struct.pack("PN", at, len(data)) for at in (ctypes.addressof(buffer), address))
    libc("process_vm_writev", process, ours, 1, theirs, 1, 0)


def read_proc(path: str) -> str:
    """A file under /proc, or nothing if its process has gone."""
    try:
        descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
    except OSError:
        return ""
    try:
        return os.fsdecode(b"".join(iter(lambda: os.read(descriptor, 65536), b"")))
    except OSError:
        return ""
    finally:
        os.close(descriptor)


def proc_fields(path: str) -> dict[str, str]:
    """The `name: value` lines of a file under /proc."""
    lines = (line.partition(":") for line in read_proc(path).splitlines())
    return {name: value.strip() for name, _, value in lines}
