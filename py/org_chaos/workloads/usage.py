"""What a command costs: the CPU time and the peak memory of its whole process tree."""

import contextlib
import resource
import shlex
import sys
import time
from typing import NamedTuple

import psutil

from org_chaos.core.history import KILLED
from org_chaos.process.family import COMMANDS
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer
from org_chaos.syscalls.kernel import IS_LINUX

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    cpu: float  # Seconds.
    memory: float  # Bytes.


class Meter(Observer):
    """The kernel knows the peak of each process by itself. Their sum comes from samples."""

    tick = 0.01
    usage = Usage(0, 0)

    def on_start(self, execution: Execution, command: Command) -> Command:
        execution.sandbox.supervisor.orphan_peak = 0
        self._spent, self._together, self._sampled_at = _cpu_of_children(), 0, 0.0
        # The peak of our own child starts from our size, which would hide a small program's. An orphan's does not.
        orphan = f"(/bin/sh -c {shlex.quote(command.text)} >&3 3>&-; echo $?) {'&' * IS_LINUX}"
        return command._replace(text=f"exec 3>&1; set -- $( {orphan} ); exit ${{1:-{KILLED}}}")

    def on_tick(self, execution: Execution) -> None:
        if time.monotonic() - self._sampled_at >= self.tick:
            self._together = max(self._together, _resident(execution.sandbox.supervisor.members(COMMANDS)))
            self._sampled_at = time.monotonic()

    def on_end(self, execution: Execution) -> None:
        peak = max(self._together, execution.sandbox.supervisor.orphan_peak * _MAXRSS_UNIT)
        self.usage = Usage(_cpu_of_children() - self._spent, peak)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _resident(processes: list[int]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += psutil.Process(process).memory_info().rss
    return total
