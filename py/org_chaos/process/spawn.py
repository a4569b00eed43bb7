"""Starting a command in a session of its own. Nobody answers the tap meanwhile, so no call may be one that it holds."""

import ctypes
import os
import signal
from collections.abc import Sequence

SHELL = "/bin/sh"
ALL_SIGNALS = tuple(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})

_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80
_OPAQUE = 1024  # More bytes than any C library needs for its attributes, its actions or a set of signals.


def spawn_shell(command: str, env: dict[str, str], streams: list[int]) -> int:
    """`streams` become its input, output and errors. The answer is its id."""
    arguments = ("sh", "-c", command)
    actions = [(os.POSIX_SPAWN_DUP2, source, number) for number, source in enumerate(streams)]
    try:
        return os.posix_spawn(
            SHELL, arguments, env, file_actions=actions, setsid=True, setsigdef=ALL_SIGNALS, setsigmask=()
        )
    except NotImplementedError:
        return _spawn_through_libc(arguments, env, streams)


def _spawn_through_libc(arguments: tuple[str, ...], env: dict[str, str], streams: list[int]) -> int:
    """A Python that was built to run on old systems, as conda's is, does not know that this one has `setsid`."""
    libc, process = ctypes.CDLL(None), ctypes.c_int()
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
    error = error or libc.posix_spawn(ctypes.byref(process), os.fsencode(SHELL), actions, attributes, *lists)
    libc.posix_spawn_file_actions_destroy(actions)
    if error:
        raise OSError(error, os.strerror(error))
    return process.value


def _strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts), None)
