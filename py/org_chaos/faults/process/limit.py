"""`limit`: the program is short of a resource."""

from __future__ import annotations

import resource
import shlex
import signal
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Injected,
    Limited,
)
from org_chaos.core.errors import NoPoint
from org_chaos.faults.fault import Fault, Point
from org_chaos.process.family import COMMANDS
from org_chaos.runner.observer import Command, Injector
from org_chaos.spec.keys import Key, above_zero, whole_number
from org_chaos.syscalls import proc

if TYPE_CHECKING:
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_PERIOD = 0.02


class Limit(Fault[str]):
    summary = "`run` is short of a resource. Each one that is given is tried by itself."
    memory = Key("memory", above_zero("a number of megabytes"), "MB of private memory for each process.")
    files = Key("files", whole_number(3), "Files that each process may have open at once.")
    cpu = Key("cpu", above_zero("a share of a core, above 0 and up to 1", 1), "The share of the time that it may run.")

    @property
    def _amounts(self) -> dict[str, float]:
        amounts = {"memory": self.memory, "files": self.files, "cpu": self.cpu}
        return {name: amount for name, amount in amounts.items() if amount}

    def objection(self) -> str | None:
        return None if self._amounts else 'limit needs memory, files or cpu, as in { kind = "limit", files = 64 }'

    def require_points(self, runner: Runner, control: Recording) -> None:
        if (self.files or 0) >= (usual := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) > 0:
            raise NoPoint(f"limit has nothing to take away, because the control may open only {usual} files")

    def points(self, recording: Recording) -> Iterable[Point[str]]:
        return (Point(start, [name]) for start, _ in recording.starts() for name in self._amounts)

    def injector(self, runner: Runner, action: str) -> Injector:
        amount = self._amounts[action]
        if action == "cpu":
            return _Throttle(amount, 1 if self.experiment.timeout else 1 / amount)
        if action == "memory":
            return _Ulimit(f"-d {round(amount * 1024)}", f"only {amount} MB of memory")
        return _Ulimit(f"-n {amount}", f"only {amount} open files")


def _announce(execution: Execution, allowance: str) -> None:
    execution.record(Injected(Limited(allowance), allowance, (f"`{execution.phase}` has {allowance}",)))


class _Ulimit(Injector):
    def __init__(self, option: str, allowance: str) -> None:
        self._option, self._allowance = option, allowance

    def on_start(self, execution: Execution, command: Command) -> Command:
        _announce(execution, self._allowance)
        return command._replace(text=f"ulimit {self._option} && exec /bin/sh -c {shlex.quote(command.text)}")


class _Throttle(Injector):
    """Stops and continues the whole tree, which needs no root, unlike a cgroup."""

    tick = _PERIOD / 10

    def __init__(self, share: float, slowdown: float) -> None:
        self._share, self._slowdown, self._since = share, slowdown, 0.0

    def on_start(self, execution: Execution, command: Command) -> Command:
        _announce(execution, f"only {self._share:.0%} of a core")
        self._since = time.monotonic()
        return command._replace(slowdown=self._slowdown)

    def on_tick(self, execution: Execution) -> None:
        ran = time.monotonic() - self._since
        if ran >= _PERIOD * self._share:
            processes = execution.sandbox.supervisor.members(COMMANDS)
            proc.signal_all(processes, signal.SIGSTOP)
            time.sleep(min(ran / self._share - ran, 1))
            proc.signal_all(reversed(processes), signal.SIGCONT)
            self._since = time.monotonic()
