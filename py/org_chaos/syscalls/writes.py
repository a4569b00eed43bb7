"""Which bytes a stopped write is about to put where."""

import os
import stat
import struct

from org_chaos.core.calls import FileCall
from org_chaos.syscalls.seccomp import Stop
from org_chaos.syscalls.table import SYSCALLS

_RWF_DSYNC_OR_SYNC, _RWF_APPEND, _RWF_NOAPPEND = 0x6, 0x10, 0x20
_BLOCK = 4096  # No disk asks more of `O_DIRECT`.
_MOST_PIECES, _MOST_BYTES = 1024, 0x7FFFF000  # Of one call.
_IOCB = struct.Struct("16xH2xI")  # Its command and its descriptor.
_IOCB_CHANGES = (1, 2, 3, 8)  # Writes and syncs.


def describe_write(stop: Stop, call: FileCall, file_size: int) -> FileCall | None:
    """`call` with all that the arguments tell. None if it writes nothing."""
    row = SYSCALLS[stop.name]
    flags, position = opened_as(stop, row.file.descriptor_in(stop))
    own_flags = row.flags_in(stop)
    if not flags & os.O_ACCMODE:
        return None
    if own_flags & _RWF_APPEND or (flags & os.O_APPEND and not own_flags & _RWF_NOAPPEND):
        position = file_size
    elif (offset := stated_offset(stop)) is not None:
        position = offset
    call = call._replace(durable=bool(flags & os.O_DSYNC or own_flags & _RWF_DSYNC_OR_SYNC))
    grain = _BLOCK if flags & os.O_DIRECT else 1
    if row.buffer is not None:
        size = sum(length for _, length in buffers(stop))
        return call._replace(size=size, offset=position, grain=grain) if size else None
    if (copied := copied_range(stop)) is None:  # A clone, or whatever a pipe brings.
        return call._replace(grain=0 if row.length is None else 1)
    return call._replace(size=len(copied), offset=position, grain=grain, needs_space=bool(copied))


def buffers(stop: Stop) -> list[tuple[int, int]]:
    """The addresses and lengths that a write takes its bytes from."""
    if (row := SYSCALLS[stop.name]).buffer is None:
        return []
    pointer, count = stop.arguments[row.buffer], stop.arguments[row.buffer + 1]
    if row.indirect:
        return list(struct.iter_unpack("QQ", stop.memory(pointer, 16 * min(count, _MOST_PIECES))))
    return [(pointer, count)]


def copied_range(stop: Stop) -> range | None:
    """The bytes of its source that a copy takes, if that is a regular file."""
    row = SYSCALLS[stop.name]
    if row.source is None or row.length is None:
        return None
    info = os.stat(f"/proc/{stop.thread}/fd/{stop.integer(row.source)}")
    if not stat.S_ISREG(info.st_mode):
        return None
    if (start := pointed_to(stop, row.source_offset)) is None:
        start = opened_as(stop, stop.integer(row.source))[1]
    return range(start, min(info.st_size, start + min(stop.arguments[row.length], _MOST_BYTES)))


def stated_offset(stop: Stop) -> int | None:
    row = SYSCALLS[stop.name]
    if row.source is not None:
        return pointed_to(stop, row.offset)
    return stop.arguments[row.offset] if row.offset is not None and stop.arguments[row.offset] < 2**63 else None


def pointed_to(stop: Stop, argument: int | None) -> int | None:
    if argument is None or not stop.arguments[argument]:
        return None
    return int(struct.unpack("q", stop.memory(stop.arguments[argument], 8))[0])


def submitted(stop: Stop) -> list[int]:
    """The descriptors that an `io_submit` writes to or syncs."""
    pointers = struct.iter_unpack("Q", stop.memory(stop.arguments[2], 8 * min(stop.arguments[1], 2**16)))
    requests = (_IOCB.unpack(stop.memory(pointer, _IOCB.size)) for (pointer,) in pointers)
    return [descriptor for command, descriptor in requests if command in _IOCB_CHANGES]


def opened_as(stop: Stop, descriptor: int) -> tuple[int, int]:
    """A descriptor's flags and position. Linux gives them first, as `pos: 0` and `flags: 01`."""
    info = os.open(f"/proc/{stop.thread}/fdinfo/{descriptor}", os.O_RDONLY)
    try:
        _, position, _, flags, _ = os.read(info, 4096).split(None, 4)
    finally:
        os.close(info)
    return int(flags, 8), int(position)
