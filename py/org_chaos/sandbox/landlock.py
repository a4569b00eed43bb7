"""Confining this process and all that it starts with Landlock, which needs nothing installed."""

import contextlib
import os
import struct
from collections.abc import Iterable

from org_chaos.syscalls.kernel import IS_LINUX, libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_WRITE_FILE, _READ_FILE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
_CHANGE_NAMES = sum(1 << bit for bit in range(4, 14))
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_FIRST_TO_BAR_TRUNCATION, _FIRST_WITH_SCOPES = 3, 6
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts")


def version() -> int:
    try:
        return libc("syscall", _CREATE_RULESET, None, 0, 1) if IS_LINUX else 0
    except OSError:
        return 0


def is_usable() -> bool:
    return version() >= _FIRST_TO_BAR_TRUNCATION


def confine(writable: Iterable[str], readable: Iterable[str] = ("/",), scoped: bool = True) -> None:
    """From now on, allow writes and reads of files only below these paths, and if `scoped`, no signals to others."""
    on_files = _READ_FILE | _WRITE_FILE | _TRUNCATE
    everything = on_files | _CHANGE_NAMES
    scopes = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS if scoped and version() >= _FIRST_WITH_SCOPES else 0
    ruleset = libc("syscall", _CREATE_RULESET, struct.pack("QQQ", everything, 0, scopes), 24, 0)
    for path in (*writable, *filter(os.path.exists, _DEVICES)):
        with contextlib.suppress(FileNotFoundError, PermissionError):
            _allow(ruleset, path, everything if os.path.isdir(path) else on_files)
    for path in readable:
        with contextlib.suppress(OSError):  # It has gone, or is not ours to read anyway.
            _allow(ruleset, path, _READ_FILE)
    libc("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        libc("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
