"""A write that the disk takes only a part of. The tap cannot change a call, so that part is written for the program."""

import os

from org_chaos.core.calls import FileCall
from org_chaos.core.errors import Unsupported
from org_chaos.syscalls.decode import buffers, stated_offset
from org_chaos.syscalls.kernel import borrow_descriptor
from org_chaos.syscalls.proc import process_of
from org_chaos.syscalls.seccomp import Stop


def write_short(stop: Stop, call: FileCall) -> int:
    """End the stopped write early, and say after how many bytes: halfway through those that need new space, if any."""
    size, data = call.size or 0, b""
    overwritten = os.stat(f"/proc/{stop.thread}/fd/{stop.integer(0)}").st_size - (call.offset or 0)
    wanted = (size + overwritten) // 2 if 0 < overwritten < size else size // 2
    for address, length in buffers(stop) or []:
        data += stop.memory(address, min(length, wanted - len(data)))
    try:
        descriptor = borrow_descriptor(process_of(stop.thread), stop.integer(0))
    except OSError as error:
        raise Unsupported(f"a short write needs pidfd_getfd, which this system refuses ({error.strerror})") from None
    try:
        offset = stated_offset(stop)
        written = os.write(descriptor, data) if offset is None else os.pwrite(descriptor, data, offset)
    finally:
        os.close(descriptor)
    stop.answer(written)
    return written
