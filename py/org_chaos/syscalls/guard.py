"""What Landlock leaves open, closed with seccomp: changes to the metadata of outside files, and the network."""

import errno
import os
import socket
import struct
import sys

from org_chaos.core.calls import Operation
from org_chaos.syscalls import ioctls, proc
from org_chaos.syscalls.kernel import NAME_SERVICES
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS, UNLISTED, Place, rules_for

_METADATA: tuple[Operation, ...] = ("chmod", "touch", "label")
_NETWORK_RULES = tuple(Rule(name) for name, row in SYSCALLS.items() if row.address is not None)


class Guard:
    def __init__(self, writable: tuple[str, ...], network: bool) -> None:
        self._writable = tuple(f"{path.rstrip('/')}/" for path in writable)
        self._network = network
        self.ports: set[int] = set()  # Known to be the trial's own.
        self.rules = rules_for(*_METADATA, "rename", "link") + ioctls.RULES + (() if network else _NETWORK_RULES)

    def objection(self, stop: Stop) -> int:
        """The error with which a call must fail, or 0 if it may go on."""
        row = SYSCALLS.get(stop.name, UNLISTED)
        try:
            if row.operation in _METADATA:
                return self._to_change(stop.path(*row.file, follow=row.follows_in(stop)))
            if stop.name == "ioctl":
                return self._to_change(ioctls.changed_file(stop))
            if row.to:
                return self._to_crossing(stop, row.file, row.to)
            if row.address is not None and not self._network:
                return self._to_address(stop, row.address, row.indirect)
        except OSError as error:
            return error.errno or errno.EPERM
        except (OverflowError, struct.error):
            return errno.EFAULT
        return 0

    def _is_writable(self, path: str) -> bool:
        return f"{path}/".startswith(self._writable)

    def _to_crossing(self, stop: Stop, *places: Place) -> int:
        """Under bubblewrap each writable place is a mount of its own, and a verdict must not depend on which it is."""
        paths = [f"{stop.path(*place)}/" for place in places]
        areas = {max(filter(path.startswith, self._writable), key=len, default="") for path in paths}
        return errno.EXDEV if len(areas - {""}) > 1 else 0

    def _to_change(self, path: str) -> int:
        is_no_file = not path.startswith("/") or path.startswith(("/memfd:", "/dev/pts/"))
        return 0 if is_no_file or self._is_writable(path) else errno.EACCES

    def _to_address(self, stop: Stop, argument: int, indirect: bool) -> int:
        pointer, length = stop.arguments[argument : argument + 2]
        if indirect:
            pointer, length = struct.unpack("QI", stop.memory(pointer, 12))
        address = stop.memory(pointer, min(length & 0xFFFFFFFF, 128)) if pointer else b""
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == socket.AF_UNIX and (name := os.fsdecode(address[2:].partition(b"\0")[0])):
            path = os.path.realpath(os.path.join(f"/proc/{stop.thread}/cwd", name))
            allowed = self._is_writable(path) or path.startswith(NAME_SERVICES)
            return 0 if allowed or not os.path.exists(path) else errno.ECONNREFUSED
        if family not in (socket.AF_INET, socket.AF_INET6):
            return 0
        if (port := loopback_port(address)) is None:
            return errno.ENETUNREACH
        return 0 if self._may_dial(port) else errno.ECONNREFUSED

    def _may_dial(self, port: int) -> bool:
        """The loopback is the machine's own, so a port must also belong to the trial."""
        return port in self.ports or port in own_ports()


def loopback_port(address: bytes) -> int | None:
    """Of a `sockaddr`, if it is one of the loopback."""
    family = int.from_bytes(address[:2], sys.byteorder)
    host = address[4:8] if family == socket.AF_INET else address[8:24].removeprefix(bytes(10) + b"\xff\xff")
    is_loopback = (host[:1] == b"\x7f" and len(host) == 4) or int.from_bytes(host) <= (len(host) == 16)
    return int.from_bytes(address[2:4]) if is_loopback and family in (socket.AF_INET, socket.AF_INET6) else None


def own_ports() -> set[int]:
    sockets = proc.internet_sockets(proc.socket_holders([os.getpid(), *proc.descendants()]))
    return {int(local.partition(":")[2], 16) for _, local, _ in sockets} - {0}
