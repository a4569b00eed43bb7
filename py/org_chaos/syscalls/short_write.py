"""A write that the disk takes only a part of. The tap cannot change a call, so that part is written for the program."""

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from org_chaos.core.calls import FileCall
from org_chaos.core.errors import Unsupported
from org_chaos.syscalls.kernel import borrow_descriptor, write_memory
from org_chaos.syscalls.proc import process_of
from org_chaos.syscalls.seccomp import Stop
from org_chaos.syscalls.table import SYSCALLS
from org_chaos.syscalls.writes import buffers, copied_range, pointed_to, stated_offset


def can_be_short(call: FileCall) -> bool:
    return call.operation == "write" and 0 < 2 * call.grain <= (call.size or 0)


def write_short(stop: Stop, call: FileCall) -> int:
    """End the stopped write early, and say after how many bytes: halfway through those that need new space, if any."""
    row, size = SYSCALLS[stop.name], call.size or 0
    with _borrowed(stop, row.file.descriptor_in(stop)) as target:
        overwritten = os.fstat(target).st_size - (call.offset or 0)
        half = (size + overwritten) // 2 if 0 < overwritten < size else size // 2
        offset = stated_offset(stop)
        with mmap.mmap(-1, half - half % call.grain) as data:  # Aligned, as `O_DIRECT` needs it.
            _fill(data, stop)
            try:
                written = os.pwritev(target, [data], -1 if offset is None else offset, row.flags_in(stop))
            except OSError as error:  # The whole write would have met it too.
                stop.fail(error.errno or 0)
                return 0
    if row.source is not None:
        _move_on(stop, row.source, written)
    stop.answer(written)
    return written


def _fill(data: mmap.mmap, stop: Stop) -> None:
    for address, length in buffers(stop):
        data.write(stop.memory(address, min(length, len(data) - data.tell())))
    if (source := SYSCALLS[stop.name].source) is not None and (copied := copied_range(stop)):
        with _borrowed(stop, stop.integer(source)) as descriptor:
            os.preadv(descriptor, [data], copied.start)


def _move_on(stop: Stop, source: int, copied: int) -> None:
    """A copy moves each offset that it was given, and else the position of that file."""
    row = SYSCALLS[stop.name]
    for argument in (row.offset, row.source_offset):
        if argument is not None and (offset := pointed_to(stop, argument)) is not None:
            write_memory(stop.thread, stop.arguments[argument], struct.pack("q", offset + copied))
    if pointed_to(stop, row.source_offset) is None:
        with _borrowed(stop, stop.integer(source)) as descriptor:
            os.lseek(descriptor, copied, os.SEEK_CUR)


@contextmanager
def _borrowed(stop: Stop, descriptor: int) -> Iterator[int]:
    try:
        own = borrow_descriptor(process_of(stop.thread), descriptor)
    except OSError as error:
        raise Unsupported(f"a short write needs pidfd_getfd, which this system refuses ({error.strerror})") from None
    try:
        yield own
    finally:
        os.close(own)
