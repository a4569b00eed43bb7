"""A write that the disk takes only half of. The tap cannot change a call, so the half is written for the program."""

import os

from org_chaos.lab.decode import buffers, stated_offset
from org_chaos.lab.errors import Unsupported
from org_chaos.lab.kernel import borrow_descriptor
from org_chaos.lab.seccomp import Stop
from org_chaos.lab.tree import process_of


def write_half(stop: Stop) -> int:
    """End the stopped write after half of its bytes, and say how many those were."""
    pieces = buffers(stop) or []
    wanted, data = sum(length for _, length in pieces) // 2, b""
    for address, length in pieces:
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
