"""What a call learns about the trial's files, other than by a plain read. Another copy can change any of it."""

import mmap
import os
import stat
import struct
import termios

from org_chaos.core.calls import FileCall, Operation
from org_chaos.core.state import AREAS
from org_chaos.syscalls.decode import FICLONE, FICLONERANGE, ON_ONE_PATH, ON_TWO_PATHS, OPENS, Decoder, Place
from org_chaos.syscalls.seccomp import Rule, Stop

ALL_BITS = 0xFFFFFFFF
_AT_SYMLINK_NOFOLLOW, _MAP_DENYWRITE, _FIEMAP = 0x100, 0x800, 0xC020660B
_MAX_LINKS = 40

_BY_NAME: dict[str, Place] = {
    **dict.fromkeys(("stat", "lstat", "access", "readlink", "chdir", "chroot", "statfs"), (None, 0)),
    **dict.fromkeys(("getxattr", "lgetxattr", "listxattr", "llistxattr"), (None, 0)),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2", "readlinkat", "execveat"), (0, 1)),
    **dict.fromkeys(("getxattrat", "listxattrat", "name_to_handle_at"), (0, 1)),
    "inotify_add_watch": (None, 1),
}
_BY_DESCRIPTOR = ("fstat", "fgetxattr", "flistxattr")
# No other fault has points at these changes, but the looks above see them.
_LABELS: dict[str, Place] = {
    **dict.fromkeys(("chown", "lchown", "setxattr", "lsetxattr", "removexattr", "lremovexattr"), (None, 0)),
    **dict.fromkeys(("fchown", "fsetxattr", "fremovexattr"), (0, None)),
    **dict.fromkeys(("fchownat", "setxattrat", "removexattrat"), (0, 1)),
}
_FLAGS_AT = {
    **dict.fromkeys(("statx", "getxattrat", "listxattrat", "setxattrat", "removexattrat"), 2),
    **dict.fromkeys(("newfstatat", "faccessat2"), 3),
    **dict.fromkeys(("fchownat", "execveat"), 4),
}
_STOPS_AT_LINK = frozenset(
    {"lstat", "readlink", "readlinkat", "lgetxattr", "llistxattr", "lchown", "lsetxattr", "lremovexattr"}
)
_SOURCE_AT = {"copy_file_range": 0, "splice": 0, "sendfile": 1}
_MEASURING_REQUESTS = (termios.FIONREAD, _FIEMAP)

# For each call, the names that it looks up, and whether it follows a symbolic link at the end of them.
_WAYS: dict[str, tuple[tuple[Place, ...], bool]] = {
    **{name: ((place,), name not in _STOPS_AT_LINK) for name, place in (_BY_NAME | _LABELS | OPENS).items()},
    **{name: ((place,), kind in ("resize", "chmod", "touch")) for name, (kind, place) in ON_ONE_PATH.items()},
    **{name: ((source, target), False) for name, (_, source, target) in ON_TWO_PATHS.items()},
}

LOOK_RULES = (
    *(Rule(call) for call in (*_BY_NAME, *_BY_DESCRIPTOR, *_LABELS, "getcwd")),
    *(Rule("lseek", 2, ALL_BITS, whence) for whence in (os.SEEK_END, os.SEEK_DATA, os.SEEK_HOLE)),
    *(Rule("ioctl", 1, ALL_BITS, request) for request in _MEASURING_REQUESTS),
    # Only the loader sets that flag, several times for each library, and it has just read the file.
    Rule("mmap", 3, mmap.MAP_ANONYMOUS | _MAP_DENYWRITE, 0),
)
_LOOKS = frozenset(rule.call for rule in LOOK_RULES)


def is_look(stop: Stop) -> bool:
    return stop.name in _LOOKS and (stop.name != "ioctl" or stop.arguments[1] & ALL_BITS in _MEASURING_REQUESTS)


def decode_look(decoder: Decoder, stop: Stop) -> FileCall | None:
    name = stop.name
    if name == "mmap":
        return _map(decoder, stop)
    if name == "getcwd":
        return _at(decoder, "look", os.readlink(f"/proc/{stop.thread}/cwd"))
    if name in _LABELS:
        return _at(decoder, "label", stop.path(*_LABELS[name], follow=_follows(stop)))
    if name in _BY_NAME and _text(stop, _BY_NAME[name]):
        return _at(decoder, "look", stop.path(*_BY_NAME[name], follow=_follows(stop)))
    return decoder.on_open_file(stop, stop.integer(0), "inspect") if _BY_NAME.get(name, (0,))[0] == 0 else None


def _map(decoder: Decoder, stop: Stop) -> FileCall | None:
    read = decoder.on_open_file(stop, stop.integer(4), "read")
    return read and ((decoder.decode(stop) if stop.arguments[3] & mmap.MAP_SHARED else None) or read)


def _at(decoder: Decoder, operation: Operation, real: str) -> FileCall | None:
    if not (path := decoder.inside(real)) or path in AREAS:
        return None
    try:
        info = os.lstat(real)
    except OSError:
        return FileCall("look", path, absent=True)
    return FileCall(operation, path, twin=info.st_ino if stat.S_ISREG(info.st_mode) and info.st_nlink > 1 else 0)


def _text(stop: Stop, place: Place) -> str:
    return stop.string(place[1]) if place[1] is not None and stop.arguments[place[1]] else ""


def _follows(stop: Stop) -> bool:
    flags = stop.arguments[_FLAGS_AT[stop.name]] if stop.name in _FLAGS_AT else 0
    return _WAYS[stop.name][1] and not flags & _AT_SYMLINK_NOFOLLOW


def seen_in_passing(decoder: Decoder, stop: Stop) -> list[FileCall]:
    """What a call sees besides the file that it is about: the source of a copy, and the way to a name."""
    if stop.name in _WAYS:
        return [call for place in _WAYS[stop.name][0] for call in _on_the_way(decoder, stop, place)]
    source = _source(stop)
    return [call] if source is not None and (call := decoder.on_open_file(stop, source, "read")) else []


def _source(stop: Stop) -> int | None:
    request = stop.arguments[1] & ALL_BITS if stop.name == "ioctl" else 0
    if request == FICLONERANGE:
        return int(struct.unpack("q", stop.memory(stop.arguments[2], 8))[0])
    if request == FICLONE:
        return stop.integer(2)
    return stop.integer(_SOURCE_AT[stop.name]) if stop.name in _SOURCE_AT else None


def _on_the_way(decoder: Decoder, stop: Stop, place: Place) -> list[FileCall]:
    """The symbolic links that a name leads through, and the missing folder at which it ends early."""
    text = _text(stop, place)
    if text.startswith("/"):
        if not decoder.inside(text):
            return []
        here = "/"
    elif text:
        start = stop.integer(place[0]) if place[0] is not None else -1
        here = stop.file_of(start) if start >= 0 else os.readlink(f"/proc/{stop.thread}/cwd")
    seen: list[FileCall | None] = []
    ahead = _names(text)
    while ahead and len(seen) < _MAX_LINKS:
        real = os.path.normpath(os.path.join(here, ahead.pop()))
        if os.path.islink(real) and (ahead or _follows(stop)):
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
