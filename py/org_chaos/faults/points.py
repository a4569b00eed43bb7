"""The points of a file fault, and killing a run at one of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.errors import NoPoint
from org_chaos.core.state import matches, shown
from org_chaos.faults.fault import Case, Fault, Trial
from org_chaos.runner.attack import Recording
from org_chaos.spec.keys import NAME, PATH, Key

if TYPE_CHECKING:
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.record import Run
    from org_chaos.syscalls.seccomp import Stop

FILE_KEYS = (
    Key("path", PATH, "A glob. Only operations on files that match it are points."),
    Key("target", NAME, "A service whose operations are the points, in place of those of `run`."),
)


class KillAt(Recording):
    def __init__(self, step: int | None) -> None:
        """With no step, the blow comes after `run` has exited."""
        self._step = step
        self.prevented: FileCall | None = None

    def on_step(self, execution: Execution, stop: Stop, call: FileCall) -> None:
        if self._step is not None and len(execution.run.steps) > self._step:
            self.prevented = call
            execution.kill()
        else:
            execution.let_through(stop, call)

    def on_exit(self, execution: Execution) -> None:
        if execution.subject is not execution.process:
            execution.rig.supervisor.end(execution.subject.family)


class FileFault(Fault):
    """A fault that strikes just before an operation on a file."""

    keys: ClassVar[tuple[Key, ...]] = FILE_KEYS

    @property
    def control_kind(self) -> str:  # type: ignore[override]
        return f"recorded: {self.settings['target']} {bool(self.settings.get('reads'))}"

    def arrange(self) -> None:
        super().arrange()
        self.stage.target, self.stage.taps_reads = self.settings["target"], bool(self.settings.get("reads"))

    @property
    def victim(self) -> str:
        """Who the fault strikes, as the subject of a sentence."""
        return str(self.settings["target"] or "it")

    def undisturbed(self) -> Run:
        return self.stage.record()

    def concerns(self, call: FileCall) -> bool:
        glob = self.settings["path"]
        return not glob or any(matches(shown(path), glob) for path in call.paths)

    def points(self, control: Run, after_exit: bool, needs_change: bool = True) -> list[Case]:
        glob = self.settings["path"]
        chosen = [(index, step.call) for index, step in enumerate(control.steps) if self.concerns(step.call)]
        target = self.settings["target"]
        if target and after_exit and not glob:  # Its death takes its memory, whatever it has written.
            # Without a port, there is no telling whether it was used.
            if not chosen and target not in control.contacted and self.stage.services[target].has_port:
                raise NoPoint(f"{self.kind} has no point to fire at, because `run` gives {target} nothing to do")
        elif not any(call.operation in CHANGES or not needs_change for _, call in chosen):
            which = f" that matches {glob}" if glob else ""
            raise NoPoint(f"{self.kind} has no point to fire at, because {target or '`run`'} changes no file{which}")
        steps = [index for index, _ in chosen] + [len(control.steps)] * after_exit
        return [Case(point, step) for point, step in enumerate(steps, 1)]

    def killed(self, control: Run, case: Case, blow: str) -> Trial:
        """Really kill a new run at this point."""
        self.stage.reset()
        is_last = case.step == len(control.steps)
        attack = KillAt(None if is_last else case.step)
        run = self.stage.run(attack)
        if target := self.settings["target"]:
            self.stage.services[target].kill()
            trial = _service_stopped(run, attack.prevented, f"{blow} of {target}")
        else:
            trial = _stopped(run, attack.prevented, blow)
        return trial._replace(fired=bool(attack.prevented) or is_last)

    def as_if_killed(self, control: Run, case: Case, blow: str) -> Trial:
        """The trial that `killed` would give. The caller puts the files in place."""
        prevented = control.steps[case.step].call if case.step < len(control.steps) else None
        return _stopped(control.until(case.step), prevented, blow)


def _stopped(run: Run, prevented: FileCall | None, blow: str) -> Trial:
    if prevented is None:
        return Trial(run, f"{blow} after `run` exits", blows=[blow], step=len(run.steps))
    action = f"{blow} before it can {prevented}"
    return Trial(run, action, blows=[action], cut_short=run.signalled, step=len(run.steps))


def _service_stopped(run: Run, prevented: FileCall | None, blow: str) -> Trial:
    """`run` goes on, so the blow stands among its steps."""
    if prevented is None:
        action = f"{blow} after `run` exits"
        return Trial(run, action, blows=[action], step=len(run.steps))
    action = f"{blow} before it can {prevented}"
    return Trial(run, action, marks={len(run.steps): action}, step=len(run.steps))


def mapping_gap(control: Run) -> tuple[str, ...]:
    mapped = any(step.call.operation == "map" for step in control.steps)
    return ("a stop between two uses of a file that is mapped into memory",) if mapped else ()
