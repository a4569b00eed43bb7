"""What a command costs: the CPU time and the peak memory of its whole process tree."""

import contextlib
import resource
import shlex
import sys
import time
from typing import NamedTuple

from org_chaos.process.family import COMMANDS
from org_chaos.runner.execution import IDLE_GRACE, outcome_of
from org_chaos.runner.record import Run
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.syscalls import proc
from org_chaos.syscalls.kernel import IS_LINUX

_SAMPLE_EVERY = 0.01
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    cpu: float  # Seconds.
    memory: float  # Bytes.


def measure(sandbox: Sandbox, command: str, env: dict[str, str], limit: float) -> tuple[Run, Usage]:
    """The kernel knows the peak of each process by itself. Their sum comes from samples."""
    supervisor, status = sandbox.supervisor, sandbox.put_aside("status", b"")
    # The peak of our own child starts from our size, which would hide a small program's. That of an orphan does not.
    wrapped = f"(/bin/sh -c {shlex.quote(command)}; echo $? > {shlex.quote(status)}) {'&' * IS_LINUX}"
    spent, began, together = _cpu_of_children(), time.monotonic(), 0
    supervisor.orphan_peak, deadline, busy_at = 0, began + limit, began
    try:
        process = supervisor.spawn(wrapped, env)
        while supervisor.has_commands() and time.monotonic() < deadline:
            together = max(together, _resident(supervisor.members(COMMANDS)))
            until = time.monotonic() + _SAMPLE_EVERY
            while (left := until - time.monotonic()) > 0 and supervisor.has_commands():
                supervisor.wait(left)
            if not _read(status) or proc.rest_mark(supervisor.members(COMMANDS)) is None:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > IDLE_GRACE:  # What it has left behind only waits.
                break
        process.drain()
    finally:
        supervisor.end()
    ending = _read(status)
    process.status = int(ending) if ending else None
    run = outcome_of(process, Run(seconds=time.monotonic() - began, hung=not ending or time.monotonic() >= deadline))
    return run, Usage(_cpu_of_children() - spent, max(together, supervisor.orphan_peak * _MAXRSS_UNIT))


def _read(path: str) -> str:
    with open(path) as file:
        return file.read().strip()


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _resident(processes: list[int]) -> int:
    import psutil

    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += psutil.Process(process).memory_info().rss
    return total
