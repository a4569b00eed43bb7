"""Starting a command in a session of its own. Nobody answers the tap meanwhile, so no call may be one that it holds."""

import ctypes
import os
import signal
from collections.abc import Sequence

from org_chaos.syscalls.kernel import IS_LINUX, OWN_SHELL

SHELL = os.fsdecode(OWN_SHELL.value)
ALL_SIGNALS = tuple(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})

_LIBC = ctypes.CDLL(None)
_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80
_OPAQUE = 1024  # More bytes than any C library needs for its attributes, its actions or a set of signals.


def spawn_shell(command: str, env: dict[str, str], streams: list[int]) -> int:
    """`streams` become its input, output and errors. The answer is its id."""
    if IS_LINUX:
        return _spawn_through_libc(("sh", "-c", command), env, streams)
    actions = [(os.POSIX_SPAWN_DUP2, source, number) for number, source in enumerate(streams)]
    return os.posix_spawn(
        SHELL, ("sh", "-c", command), env, file_actions=actions, setsid=True, setsigdef=ALL_SIGNALS, setsigmask=()
    )


def _spawn_through_libc(arguments: tuple[str, ...], env: dict[str, str], streams: list[int]) -> int:
    """`os.posix_spawn` would copy `OWN_SHELL`, and in conda's Python does not know that there is `setsid`."""
    libc, process = _LIBC, ctypes.c_int()
    attributes, actions, every, none = (ctypes.create_string_buffer(_OPAQUE) for _ in range(4))
    libc.sigfillset(every)
    libc.posix_spawnattr_init(attributes)
    libc.posix_spawnattr_setsigdefault(attributes, every)
    libc.posix_spawnattr_setsigmask(attributes, none)
    error = libc.posix_spawnattr_setflags(attributes, _SETSIGDEF | _SETSIGMASK | _SETSID)
    libc.posix_spawn_file_actions_init(actions)
    for number, source in enumerate(streams):
        libc.posix_spawn_file_actions_adddup2(actions, source, number)
    lists = _strings(arguments), _strings([f"{name}={value}" for name, value in env.items()])
    error = error or libc.posix_spawn(ctypes.byref(process), OWN_SHELL, actions, attributes, *lists)
    libc.posix_spawn_file_actions_destroy(actions)
    if error:
        raise OSError(error, os.strerror(error))
    return process.value


def _strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    if any("\0" in text for text in texts):
        raise ValueError("embedded null byte")
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts), None)
