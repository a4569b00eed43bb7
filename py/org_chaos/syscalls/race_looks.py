"""What a call learns about the trial's files, other than by a plain read. Another copy can change any of it."""

import mmap
import os
import stat
import struct
import termios

from org_chaos.core.calls import FileCall, Operation
from org_chaos.core.state import AREAS
from org_chaos.syscalls.decode import Decoder
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import ALL_BITS, FICLONE, FICLONERANGE, Place, Syscall, rules_for

_MAP_DENYWRITE, _FIEMAP = 0x800, 0xC020660B
_MEASURING_REQUESTS = (termios.FIONREAD, _FIEMAP)
_MAX_LINKS = 40

LOOK_RULES = (
    *rules_for("look", "label"),  # No state holds an owner, but a look sees it.
    *(Rule("ioctl", 1, ALL_BITS, request) for request in _MEASURING_REQUESTS),
    # Only the loader sets that flag, several times for each library, and it has just read the file.
    Rule("mmap", 3, mmap.MAP_ANONYMOUS | _MAP_DENYWRITE, 0),
)


def is_look(stop: Stop, row: Syscall) -> bool:
    if stop.name == "ioctl":
        return stop.arguments[1] & ALL_BITS in _MEASURING_REQUESTS
    return row.operation in ("look", "label", "map")


def decode_look(decoder: Decoder, stop: Stop, row: Syscall) -> FileCall | None:
    if row.operation == "map":
        return _map(decoder, stop, row)
    if stop.name == "getcwd":
        return _at(decoder, "look", os.readlink(f"/proc/{stop.thread}/cwd"))
    if row.operation == "label" or row.file.path_in(stop):
        return _at(decoder, row.operation, stop.path(*row.file, follow=row.follows_in(stop)))
    descriptor = row.file.descriptor_in(stop)
    return decoder.on_open_file(stop, descriptor, "inspect") if descriptor >= 0 else None


def _map(decoder: Decoder, stop: Stop, row: Syscall) -> FileCall | None:
    read = decoder.on_open_file(stop, row.file.descriptor_in(stop), "read")
    return read and ((decoder.decode(stop) if stop.arguments[3] & mmap.MAP_SHARED else None) or read)


def _at(decoder: Decoder, operation: Operation, real: str) -> FileCall | None:
    if not (path := decoder.inside(real)) or path in AREAS:
        return None
    try:
        info = os.lstat(real)
    except OSError:
        return FileCall("look", path, absent=True)
    return FileCall(operation, path, twin=info.st_ino if stat.S_ISREG(info.st_mode) and info.st_nlink > 1 else 0)


def seen_in_passing(decoder: Decoder, stop: Stop, row: Syscall) -> list[FileCall]:
    """What a call sees besides the file that it is about: the source of a copy, and the way to a name."""
    if row.file.path is not None:
        # A change passes a last link whatever its flags say. Saved orders count these looks as turns.
        follow = row.follows if row.operation in ("chmod", "touch") else row.follows_in(stop)
        return [call for place in (row.file, row.to) if place for call in _on_the_way(decoder, stop, place, follow)]
    source = _source(stop, row)
    return [call] if source is not None and (call := decoder.on_open_file(stop, source, "read")) else []


def _source(stop: Stop, row: Syscall) -> int | None:
    request = stop.arguments[1] & ALL_BITS if stop.name == "ioctl" else 0
    if request == FICLONERANGE:
        return int(struct.unpack("q", stop.memory(stop.arguments[2], 8))[0])
    if request == FICLONE:
        return stop.integer(2)
    return None if row.source is None else stop.integer(row.source)


def _on_the_way(decoder: Decoder, stop: Stop, place: Place, follow: bool) -> list[FileCall]:
    """The symbolic links that a name leads through, and the missing folder at which it ends early."""
    text = place.path_in(stop)
    if text.startswith("/"):
        if not decoder.inside(text):
            return []
        here = "/"
    elif text:
        start = place.descriptor_in(stop)
        here = stop.file_of(start) if start >= 0 else os.readlink(f"/proc/{stop.thread}/cwd")
    seen: list[FileCall | None] = []
    ahead = _names(text)
    while ahead and len(seen) < _MAX_LINKS:
        real = os.path.normpath(os.path.join(here, ahead.pop()))
        if os.path.islink(real) and (ahead or follow):
            seen.append(_at(decoder, "look", real))
            target = os.readlink(real)
            here, ahead = "/" if target.startswith("/") else here, ahead + _names(target)
        elif ahead and not os.path.isdir(real):
            seen.append(_at(decoder, "look", real))
            break
        else:
            here = real
    return [call for call in seen if call]


def _names(path: str) -> list[str]:
    """The last one first."""
    return [name for name in reversed(path.split("/")) if name]
