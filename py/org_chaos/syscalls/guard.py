"""What Landlock leaves open, closed with seccomp: changes to the metadata of outside files, and the network."""

import errno
import os
import socket
import struct
import sys

from org_chaos.syscalls.decode import ON_TWO_PATHS, Place
from org_chaos.syscalls.kernel import NAME_SERVICES
from org_chaos.syscalls.seccomp import Rule, Stop

_AT_SYMLINK_NOFOLLOW = 0x100
_METADATA: dict[str, Place] = {
    **dict.fromkeys(("chmod", "chown", "lchown", "utime", "utimes"), (None, 0)),
    **dict.fromkeys(("setxattr", "lsetxattr", "removexattr", "lremovexattr"), (None, 0)),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), (0, None)),
    **dict.fromkeys(("fchmodat", "fchmodat2", "fchownat", "futimesat", "utimensat"), (0, 1)),
    **dict.fromkeys(("setxattrat", "removexattrat"), (0, 1)),
}
_FLAGS_AT = {"fchmodat2": 3, "fchownat": 4, "utimensat": 3, "setxattrat": 2, "removexattrat": 2}
_NETWORK = ("connect", "sendto", "sendmsg", "sendmmsg")


class Guard:
    def __init__(self, writable: tuple[str, ...], network: bool) -> None:
        self._writable = tuple(f"{path.rstrip('/')}/" for path in writable)
        self._network = network
        self.ports: set[int] = set()  # Known to be the trial's own.
        self.rules = tuple(Rule(call) for call in (*_METADATA, *ON_TWO_PATHS, *(() if network else _NETWORK)))

    def objection(self, stop: Stop) -> int:
        """The error with which a call must fail, or 0 if it may go on."""
        try:
            if stop.name in _METADATA:
                return self._to_metadata(stop)
            if stop.name in ON_TWO_PATHS:
                return self._to_crossing(stop)
            if stop.name in _NETWORK and not self._network:
                return self._to_address(stop)
        except OSError as error:
            return error.errno or errno.EPERM
        except (OverflowError, struct.error):
            return errno.EFAULT
        return 0

    def _is_writable(self, path: str) -> bool:
        return f"{path}/".startswith(self._writable)

    def _to_crossing(self, stop: Stop) -> int:
        """Under bubblewrap each writable place is a mount of its own, and a verdict must not depend on which it is."""
        paths = [f"{stop.path(*place)}/" for place in ON_TWO_PATHS[stop.name][1:]]
        areas = {max(filter(path.startswith, self._writable), key=len, default="") for path in paths}
        return errno.EXDEV if len(areas - {""}) > 1 else 0

    def _to_metadata(self, stop: Stop) -> int:
        flags = stop.arguments[_FLAGS_AT[stop.name]] if stop.name in _FLAGS_AT else 0
        follow = not stop.name.startswith("l") and not flags & _AT_SYMLINK_NOFOLLOW
        path = stop.path(*_METADATA[stop.name], follow=follow)
        is_no_file = not path.startswith("/") or path.startswith(("/memfd:", "/dev/pts/"))
        return 0 if is_no_file or self._is_writable(path) else errno.EACCES

    def _to_address(self, stop: Stop) -> int:
        if stop.name in ("sendmsg", "sendmmsg"):
            pointer, length = struct.unpack("QI", stop.memory(stop.arguments[1], 12))
        else:
            pointer, length = stop.arguments[1:3] if stop.name == "connect" else stop.arguments[4:6]
        address = stop.memory(pointer, min(length & 0xFFFFFFFF, 128)) if pointer else b""
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == socket.AF_UNIX and (name := os.fsdecode(address[2:].partition(b"\0")[0])):
            path = os.path.realpath(os.path.join(f"/proc/{stop.thread}/cwd", name))
            allowed = self._is_writable(path) or path.startswith(NAME_SERVICES)
            return 0 if allowed or not os.path.exists(path) else errno.ECONNREFUSED
        if family not in (socket.AF_INET, socket.AF_INET6):
            return 0
        host = address[4:8] if family == socket.AF_INET else address[8:24].removeprefix(bytes(10) + b"\xff\xff")
        if not (host[:1] == b"\x7f" and len(host) == 4) and int.from_bytes(host) > (len(host) == 16):
            return errno.ENETUNREACH
        # The loopback is the machine's own, so a port must also belong to the trial.
        port = int.from_bytes(address[2:4])
        return 0 if port in self.ports or port in _own_ports() else errno.ECONNREFUSED


def _own_ports() -> set[int]:
    import psutil

    ports = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        try:
            ports |= {connection.laddr.port for connection in process.net_connections() if connection.laddr}
        except psutil.Error:
            continue
    return ports
