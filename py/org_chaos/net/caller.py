"""Which process holds the other end of a loopback connection."""

import socket
import struct
from collections.abc import Callable

from org_chaos.net.end import End
from org_chaos.syscalls.proc import open_files

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST = 4, 20, 1
_HEADER = struct.Struct("IHHII")
_INODE_AT = _HEADER.size + 68  # In `struct inet_diag_msg`.


def caller_of(end: End, known: int | None, processes: Callable[[], list[int]]) -> int | None:
    """The one that is `known`, or else one of those. None if it has closed its socket already."""
    if known:
        return None if end.is_abandoned else known
    try:
        wanted = f"socket:[{_inode(*end.addresses)}]"
    except (OSError, struct.error):
        return None
    # The youngest first, since that is most often the one.
    return next((process for process in reversed(processes()) if wanted in open_files(process)), None)


def has_gone(end: End) -> bool:
    """Whether the other side has closed its socket. One that has only finished sending may still wait for a reply."""
    try:
        return end.is_abandoned and not _inode(*end.addresses)
    except (OSError, IndexError, TypeError, struct.error):  # A Unix socket cannot be asked about.
        return True


def _inode(source: tuple[str, int], target: tuple[str, int]) -> int:
    """Asks for the one socket, since reading /proc/net/tcp takes milliseconds."""
    family = socket.AF_INET6 if ":" in source[0] else socket.AF_INET
    hosts = (socket.inet_pton(family, end[0]) for end in (source, target))
    identity = struct.pack("!HH16s16sI8s", source[1], target[1], *hosts, 0, b"\xff" * 8)
    request = struct.pack("BBBxI", family, socket.IPPROTO_TCP, 0, 0xFFFFFFFF) + identity
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0) + request)
        reply = kernel.recv(4096)
    return (
        int(struct.unpack_from("I", reply, _INODE_AT)[0])
        if _HEADER.unpack_from(reply)[1] == _SOCK_DIAG_BY_FAMILY
        else 0
    )
