"""Python buffers what it prints to a pipe, so an acknowledgement would die with it.

PYTHONUNBUFFERED for all would also reach output that a command redirects, and hide a missing flush there. So each
Python is held at its start, and gets that variable only if it prints to the trial's own output. Another variable of
the same length keeps the room for it in the memory of the process.
"""

import contextlib
import os
from collections.abc import Container

from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.proc import command_line, rewrite_environment
from org_chaos.syscalls.programs import AT_START as AT_START

ENVIRONMENT = {"ORG_CHAOS_BUFFER": "org-chaos"}
_OFF, _ON = "ORG_CHAOS_BUFFER=org-chaos", "PYTHONUNBUFFERED=org-chaos"


def is_unbuffered(process: int) -> bool:
    """By our doing."""
    return _ON in read_proc(f"{process}/environ").split("\0") and _is_python(process)


def _is_python(process: int) -> bool:
    try:
        return os.path.basename(os.readlink(f"/proc/{process}/exe")).lower().startswith(("python", "pypy"))
    except OSError:
        return False


def decide(process: int, own_output: int | None, exempt: Container[str]) -> bool:
    """Whether it is unbuffered now. `own_output` is our end of that pipe, and `exempt` has command lines."""
    with contextlib.suppress(OSError, IndexError):  # It has been killed, or forbids inspection.
        if not _is_python(process):
            return False
        variables = read_proc(f"{process}/environ").split("\0")
        is_chosen = any(each.startswith("PYTHONUNBUFFERED=") and each != _ON for each in variables)
        is_own = own_output is not None and os.path.samestat(os.stat(f"/proc/{process}/fd/1"), os.fstat(own_output))
        wanted = _ON if is_own and not is_chosen and not (exempt and command_line(process) in exempt) else _OFF
        rewrite_environment(process, [os.fsencode(wanted if each in (_ON, _OFF) else each) for each in variables])
        return wanted == _ON
    return False
