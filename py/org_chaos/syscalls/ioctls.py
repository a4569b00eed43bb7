"""Which `ioctl` requests may change a file, as those of `chattr` do through a descriptor that is open only for reading.

Each file system has requests of its own, and their direction bits lie, so all count but those that are known to read.
"""

import os
import stat

from org_chaos.syscalls.seccomp import Rule, Stop

_TERMINAL = ord("T") << 8  # The family of requests that is common, and means nothing to a file system.
RULES = tuple(Rule("ioctl", 1, 1 << bit, ~_TERMINAL & 1 << bit) for bit in range(8, 16))
"""Any other family differs from it in at least one bit."""

_READING = {  # The family and the number, without the size and the direction.
    0x0001: "FIBMAP",
    0x0002: "FIGETBSZ",
    0x1500: "FS_IOC_GETFSUUID",
    0x1501: "FS_IOC_GETFSSYSFSPATH",
    0x581E: "XFS_IOC_DIOINFO",
    0x581F: "FS_IOC_FSGETXATTR",
    0x583B: "FS_IOC_GETFSMAP",
    0x6601: "FS_IOC_GETFLAGS",
    0x6603: "EXT4_IOC_GETVERSION",
    0x660B: "FS_IOC_FIEMAP",
    0x6615: "FS_IOC_GET_ENCRYPTION_POLICY",
    0x6616: "FS_IOC_GET_ENCRYPTION_POLICY_EX",
    0x6686: "FS_IOC_MEASURE_VERITY",
    0x7601: "FS_IOC_GETVERSION",
    0x9431: "FS_IOC_GETFSLABEL",
}


def changed_file(stop: Stop) -> str:
    """The real path of the file, folder or disk that a waiting `ioctl` may change, if there is one."""
    request, descriptor = stop.arguments[1] & 0xFFFF, stop.integer(0)
    if request in _READING or request & 0xFF00 == _TERMINAL:
        return ""
    try:
        kind, path = stat.S_IFMT(os.stat(f"/proc/{stop.thread}/fd/{descriptor}").st_mode), stop.file_of(descriptor)
    except FileNotFoundError:  # The kernel will say that there is no such descriptor.
        return ""
    return path if kind in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFBLK) and not path.startswith("/proc/") else ""
