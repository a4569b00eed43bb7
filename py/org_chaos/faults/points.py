"""The points of a file fault, and killing a run at one of them."""

from typing import ClassVar

from org_chaos.faults.fault import Case, Fault, Trial
from org_chaos.lab.calls import CHANGES, Call
from org_chaos.lab.errors import NoPoint
from org_chaos.lab.execute import Execution, Recording
from org_chaos.lab.record import Run
from org_chaos.lab.seccomp import Stop
from org_chaos.lab.state import matches, shown
from org_chaos.plan.keys import PATH, Key

NARROW = Key("path", PATH, "A glob. Only operations on files that match it are points.")


class KillAt(Recording):
    def __init__(self, step: int) -> None:
        self._step = step
        self.prevented: Call | None = None

    def on_step(self, execution: Execution, stop: Stop, call: Call) -> None:
        if len(execution.run.steps) > self._step:
            self.prevented = call
            execution.kill()
        else:
            execution.let_through(stop, call)


class FileFault(Fault):
    """A fault that strikes just before an operation on a file."""

    keys: ClassVar[tuple[Key, ...]] = (NARROW,)
    control_kind = "recorded"

    def undisturbed(self) -> Run:
        self.stage.reset()
        return self.stage.run(Recording())

    def concerns(self, call: Call) -> bool:
        glob = self.settings["path"]
        return not glob or any(matches(shown(path), glob) for path in call.paths)

    def points(self, control: Run, after_exit: bool, needs_change: bool = True) -> list[Case]:
        glob = self.settings["path"]
        chosen = [(index, step.call) for index, step in enumerate(control.steps) if self.concerns(step.call)]
        if not any(call.operation in CHANGES or not needs_change for _, call in chosen):
            which = f" that matches {glob}" if glob else ""
            raise NoPoint(f"{self.kind} has no point to fire at, because `run` changes no file{which}")
        steps = [index for index, _ in chosen] + [len(control.steps)] * after_exit
        return [Case(point, step) for point, step in enumerate(steps, 1)]

    def killed(self, control: Run, case: Case, blow: str) -> Trial:
        """Really kill a new run at this point."""
        self.stage.reset()
        attack = Recording() if case.step == len(control.steps) else KillAt(case.step)
        run = self.stage.run(attack)
        prevented = attack.prevented if isinstance(attack, KillAt) else None
        trial = _stopped(run, prevented, blow)
        trial.fired = bool(prevented) or not isinstance(attack, KillAt)
        return trial

    def as_if_killed(self, control: Run, case: Case, blow: str) -> Trial:
        """The trial that `killed` would give. The caller puts the files in place."""
        prevented = control.steps[case.step].call if case.step < len(control.steps) else None
        return _stopped(control.until(case.step), prevented, blow)


def _stopped(run: Run, prevented: Call | None, blow: str) -> Trial:
    if prevented is None:
        return Trial(run, f"{blow} after `run` exits", blows=[blow], step=len(run.steps))
    action = f"{blow} before it can {prevented}"
    return Trial(run, action, blows=[action], cut_short=run.signalled, step=len(run.steps))


def mapping_gap(control: Run) -> tuple[str, ...]:
    mapped = any(step.call.operation == "map" for step in control.steps)
    return ("a stop between two uses of a file that is mapped into memory",) if mapped else ()
