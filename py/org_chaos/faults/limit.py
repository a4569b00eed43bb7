"""`limit`: the program is short of a resource."""

import resource
import shlex
import signal
import time
from typing import Any

from org_chaos.core.errors import NoPoint
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.process.family import COMMANDS
from org_chaos.runner.attack import Attack
from org_chaos.runner.execution import Execution
from org_chaos.runner.record import Run
from org_chaos.spec.keys import Key, above_zero, whole_number
from org_chaos.syscalls import proc

_PERIOD = 0.02


class _Throttle(Attack):
    """Stops and continues the whole tree, which needs no root, unlike a cgroup."""

    tick = _PERIOD / 10

    def __init__(self, share: float) -> None:
        self._share, self._since = share, time.monotonic()

    def on_tick(self, execution: Execution) -> None:
        ran = time.monotonic() - self._since
        if ran >= _PERIOD * self._share:
            processes = execution.rig.supervisor.members(COMMANDS)
            proc.signal_all(processes, signal.SIGSTOP)
            time.sleep(min(ran / self._share - ran, 1))
            proc.signal_all(reversed(processes), signal.SIGCONT)
            self._since = time.monotonic()


class Limit(Fault):
    kind = "limit"
    summary = "`run` is short of a resource. Each one that is given is tried by itself."
    keys = (
        Key("memory", above_zero("a number of megabytes"), "MB of private memory for each process."),
        Key("files", whole_number(3), "Files that each process may have open at once."),
        Key("cpu", above_zero("a share of a core, above 0 and up to 1", 1), "The share of the time that it may run."),
    )

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        if not any(settings[key.name] for key in cls.keys):
            return 'limit needs memory, files or cpu, as in { kind = "limit", files = 64 }'
        return None

    def sweep(self, control: Run) -> Sweep:
        if (self.settings["files"] or 0) >= (usual := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) > 0:
            raise NoPoint(f"limit has nothing to take away, because the control may open only {usual} files")
        given = [key.name for key in self.keys if self.settings[key.name]]
        return Sweep([Case(point, variant=name) for point, name in enumerate(given, 1)], len(given))

    def provoke(self, control: Run, case: Case) -> Trial:
        stage, amount = self.stage, self.settings[case.variant]
        stage.reset()
        if case.variant == "cpu":
            action, run = f"only {amount:.0%} of a core", stage.run(_Throttle(amount), slowdown=1 / amount)
        else:
            is_memory = case.variant == "memory"
            action = f"only {amount} MB of memory" if is_memory else f"only {amount} open files"
            option = f"-d {round(amount * 1024)}" if is_memory else f"-n {amount}"
            run = stage.run(command=f"ulimit {option} && exec /bin/sh -c {shlex.quote(stage.experiment.run)}")
        return Trial(run, action, prelude=[f"`run` has {action}"])
