"""Which of the trial's files a copy executes.

The tap cannot hold `execve`, because the worker makes that call itself and waits for it. So it looks afterwards.
"""

import os
import struct
from typing import NamedTuple

from org_chaos.syscalls.decode import Decoder
from org_chaos.syscalls.seccomp import Rule, Stop

_AT_EXECFN = 31
_AT_START = "set_tid_address"  # Every C library makes this call first. A program without one shows when it exits.

AT_START = Rule(_AT_START)
PROGRAM_RULES = (AT_START, Rule("exit_group"))


class Program(NamedTuple):
    copy: int
    path: str
    is_script: bool  # Its interpreter opens and reads it, and those are steps.


def programs_seen(decoder: Decoder, stop: Stop, copy: int) -> set[Program]:
    if stop.name not in (_AT_START, "exit_group"):
        return set()
    try:
        binary = os.readlink(f"/proc/{stop.thread}/exe").removesuffix(" (deleted)")
        names, is_script = {binary}, False
        if stop.name == _AT_START:
            name = os.path.join(os.readlink(f"/proc/{stop.thread}/cwd"), _name_at_start(stop))
            if decoder.inside(name):
                names |= {os.path.normpath(name), target := os.path.realpath(name)}
                is_script = target != binary
    except (OSError, KeyError):
        return set()
    return {Program(copy, path, real != binary and is_script) for real in names if (path := decoder.inside(real))}


def _name_at_start(stop: Stop) -> str:
    """What `execve` was given."""
    with open(f"/proc/{stop.thread}/auxv", "rb") as file:
        address = dict(struct.iter_unpack("QQ", file.read()))[_AT_EXECFN]
    return stop._replace(arguments=[address]).string(0)
