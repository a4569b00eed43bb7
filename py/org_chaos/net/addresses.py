"""The addresses that programs dial and listen on."""

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple

from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.proc import internet_sockets, socket_holders
from org_chaos.syscalls.seccomp import Stop
from org_chaos.syscalls.table import SYSCALLS


class Address(NamedTuple):
    host: str  # Or the real path of a Unix socket, or its abstract name after an "@".
    port: int  # 0 for a Unix socket.
    is_stream: bool

    @property
    def is_local(self) -> bool:
        return not self.port or (ip := ip_address(self.host)).is_loopback or ip.is_unspecified

    @property
    def is_moved(self) -> bool:
        """Of a Unix socket that listens: its path leads nowhere."""
        return not self.port and not self.host.startswith("@") and not os.path.exists(self.host)

    def reaches(self, listener: "Address") -> bool:
        if (self.port, self.is_stream) != (listener.port, listener.is_stream):
            return False
        takes_any = listener.host == "::" or (listener.host == "0.0.0.0" and ":" not in self.host)
        return self.host == listener.host or (bool(self.port) and (takes_any or self.host in ("0.0.0.0", "::")))

    def __str__(self) -> str:
        return (f"{self.host}:{self.port}" if self.port else self.host) + " (datagrams)" * (not self.is_stream)


def address_in(stop: Stop) -> Address | None:
    """Where a stopped `connect`, `sendto` or `sendmsg` goes. None if it names nothing that is there."""
    row = SYSCALLS[stop.name]
    assert row.address is not None
    pointer, length = stop.arguments[row.address : row.address + 2]
    if row.indirect:
        pointer, length = struct.unpack("QI", stop.memory(pointer, 12))
    data = stop.memory(pointer, min(length & 0xFFFFFFFF, 128)) if pointer else b""
    family = int.from_bytes(data[:2], sys.byteorder)
    if family not in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6):
        return None
    kind = os.getxattr(f"/proc/{stop.thread}/fd/{stop.integer(0)}", "system.sockprotoname")
    if family != socket.AF_UNIX:
        ip = ip_address(data[4:8] if family == socket.AF_INET else data[8:24])
        host = ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip
        port = int.from_bytes(data[2:4])
        return Address(str(host), port, b"TCP" in kind) if port else None
    is_stream = kind.startswith(b"UNIX-STREAM")
    if not data[2:3].strip(b"\0"):
        return Address(os.fsdecode(data[2:].replace(b"\0", b"@")), 0, is_stream)
    path = _resolved(stop.thread, os.fsdecode(data[2:].partition(b"\0")[0]))
    return Address(path, 0, is_stream) if os.path.exists(path) else None


def listened_on(processes: Iterable[int]) -> set[Address]:
    holders = socket_holders(processes)
    found = set()
    for table, local, remote in internet_sockets(holders):
        if remote.endswith(":0000") or table.startswith("udp"):
            host, port = local.split(":")
            words = (int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
            ip = ip_address(b"".join(words))
            ip = ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip
            found.add(Address(str(ip), int(port, 16), table.startswith("tcp")))
    for row in (line.split(None, 7) for line in read_proc("net/unix").splitlines()[1:]):
        if len(row) == 8 and row[6] in holders:
            name = row[7] if row[7].startswith("@") else _resolved(holders[row[6]], row[7])
            found.add(Address(name, 0, int(row[4]) == socket.SOCK_STREAM))
    return found


def family_of(address: Address) -> socket.AddressFamily:
    return socket.AF_UNIX if not address.port else socket.AF_INET6 if ":" in address.host else socket.AF_INET


def connect(connection: socket.socket, address: Address) -> None:
    """A failure shows at the first read."""
    if address.port or address.host.startswith("@"):
        connection.connect_ex((address.host, address.port) if address.port else address.host.replace("@", "\0"))
        return
    with contextlib.suppress(OSError):
        handle = os.open(address.host, os.O_PATH)
        connection.connect_ex(f"/proc/self/fd/{handle}")  # The path of a socket must be short.
        os.close(handle)


def _resolved(process: int, name: str) -> str:
    return os.path.realpath(os.path.join(f"/proc/{process}/cwd", name))
