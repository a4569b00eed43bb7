"""Telling whose a process is, after it has left its parent, its session and its environment behind.

A family is the commands of a trial, or one service. Its mark is the limit on file locks, which every child inherits and
Linux does not enforce.
"""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager

COMMANDS = 0
PROBES = 512  # Added to a service's family, it gives that of its `ready` command.

_RLIMIT_LOCKS = 10
_CAN_MARK = hasattr(resource, "prlimit")


@contextmanager
def marking(family: int) -> Iterator[None]:
    """What is started meanwhile belongs to this family."""
    if family == COMMANDS or not _CAN_MARK:
        yield
        return
    before = resource.getrlimit(_RLIMIT_LOCKS)
    resource.setrlimit(_RLIMIT_LOCKS, (_mark(family), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, before)


def family_of(process: int, sessions: dict[int, int]) -> int | None:
    """None if it has gone. `sessions` gives the family of each service's own sessions."""
    try:
        if (family := sessions.get(os.getsid(process))) or not _CAN_MARK:
            return family or COMMANDS
        mark = resource.prlimit(process, _RLIMIT_LOCKS)[0]
    except ProcessLookupError:
        return None
    except PermissionError:
        return COMMANDS
    return next((family for family in sessions.values() if _mark(family) == mark), COMMANDS)


def _mark(family: int) -> int:
    most = resource.getrlimit(_RLIMIT_LOCKS)[1]
    # Our own id keeps the marks apart from those of an org-chaos that we run inside of.
    return (2**40 + os.getpid() * 1024 if most == resource.RLIM_INFINITY else most) - family
