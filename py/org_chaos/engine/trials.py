"""Making trials against one control: by a real run, or from the history of the trial without their last fault."""

from collections.abc import Mapping, Sequence

from org_chaos.checkers.checker import Checker, judge
from org_chaos.core.calls import FileCall
from org_chaos.core.history import KILLED, Event, Result
from org_chaos.core.plan import Action, Injection, Plan, Trigger, triggers
from org_chaos.core.state import Entry, State
from org_chaos.core.trial import Judgement, Trial, Violation
from org_chaos.diagnosis.failure import Failure
from org_chaos.engine.baseline import ALL_SNAPSHOTS, Control
from org_chaos.faults.disk.crash import KillFault
from org_chaos.faults.fault import Fault
from org_chaos.faults.recording import Recording
from org_chaos.runner.observer import Observer
from org_chaos.runner.runner import Runner
from org_chaos.runner.workload import Workload

_RECORDINGS_KEPT = 16


class Trials:
    def __init__(
        self,
        runner: Runner,
        workload: Workload,
        faults: Mapping[int, Fault[Action]],
        checkers: Sequence[Checker],
        control: Control,
    ) -> None:
        self.runner, self.workload, self.faults = runner, workload, faults
        self.checkers, self.control, self.baseline = checkers, control, control.baseline
        self._undisturbed = self._record(control.baseline.trial)
        self._recordings: dict[Plan, Recording] = {}
        self._made_up: set[str] = set()  # Names that one run had and another did not.

    def provoke(self, plan: Plan, observers: Sequence[Observer] = ()) -> Trial:
        """A real run, as far as the last fault.

        A trigger whose subject never comes, such as a temporary file with a random name, is tried again by its place.
        """
        needs_files = self.runner.experiment.depth > 1 or any(
            self.faults[i.fault].sees_unsynced for i in plan.injections
        )
        tap = self.baseline.trial.tap._replace(snapshots=ALL_SNAPSHOTS if needs_files else 0)
        while True:
            aimed = tuple(injection._replace(trigger=self.steady(injection.trigger)) for injection in plan.injections)
            trial = self.runner.run(self.workload, plan._replace(injections=aimed), tap, observers)
            trial.plan = plan
            if len(trial.strikes) >= len(aimed) or not (subject := aimed[len(trial.strikes)].trigger.subject):
                return trial
            if subject in (seen := _subjects(triggers(trial.history))):
                return trial
            self._made_up |= {subject, *(() if trial.strikes else _subjects(self._undisturbed.triggers) - seen)}

    def steady(self, trigger: Trigger) -> Trigger:
        return trigger._replace(subject=None) if trigger.subject in self._made_up else trigger

    def rebuild(self, plan: Plan) -> Trial | None:
        """One run, every crash state: the files at a point of a history are what a kill there would leave.

        Such a trial only suggests a fracture. None where the history is not enough.
        """
        is_real = self.runner.services or self.runner.fixture.is_plain
        if not plan.injections or is_real or any(map(_is_at_start, plan.injections)):
            return None
        fault, trigger = self.faults[plan.injections[-1].fault], plan.injections[-1].trigger
        if (
            not isinstance(fault, KillFault)
            or not (parent := self.recording(plan.parent))
            or not (event := parent.find(trigger))
        ):
            return None
        trial, files = foreseen(fault, parent, event, plan)
        trial.tap = trial.tap._replace(snapshots=ALL_SNAPSHOTS * (self.runner.experiment.depth > 1))
        return self.runner.resume(trial, files)

    def judge(self) -> tuple[Judgement, Checker | None]:
        return judge(self.runner, self.checkers, self.baseline)

    def recording(self, plan: Plan) -> Recording | None:
        """Of a plan that has passed, though perhaps in another worker. None if it does not fire here."""
        if not plan.injections:
            return self._undisturbed
        if plan not in self._recordings:
            if not (trial := self.rebuild(plan) or self.provoke(plan)).fired:
                return None
            self.runner.recover()
            self.remember(trial)
        return self._recordings[plan]

    def remember(self, trial: Trial) -> Recording:
        if len(self._recordings) >= _RECORDINGS_KEPT:
            del self._recordings[next(iter(self._recordings))]
        recording = self._recordings[trial.plan] = self._record(trial)
        return recording

    def failure(self, trial: Trial, violation: Violation) -> Failure:
        """This may make another trial."""

        def before(path: str) -> Entry | None:
            return self.runner.sandbox.disk.entry(path, trial.floor)

        control, plan = self.baseline.trial, trial.plan
        if not plan.injections or not (parent := self.recording(plan.parent)):
            return Failure(trial, violation, control, before)
        point = parent.find(plan.injections[-1].trigger)
        return Failure(trial, violation, control, before, parent.trial, point.invoked if point else None)

    def _record(self, trial: Trial) -> Recording:
        return Recording(trial, self.runner.sandbox.disk, bool(self.runner.services))


def foreseen(fault: KillFault[Action], parent: Recording, event: Event[object], plan: Plan) -> tuple[Trial, State]:
    """The trial as far as the last fault of `plan`, which strikes at that event, and the files that it leaves."""
    foresight = fault.foresee(parent, event, plan.injections[-1].action)
    moment, trial = parent.timeline.go_to(event.invoked), parent.trial.until(event.invoked + 1, plan)
    for injected in foresight.injected():
        trial.history.record(event.phase, injected)
    if isinstance(event.op, FileCall):
        trial.history.amend(event._replace(completed=None))
        result = Result(moment.status or 0, bytes(moment.stdout), bytes(moment.stderr), killed=True)
        result = result._replace(status=KILLED, signalled=True) if moment.status is None else result
        trial.history.record(event.phase, result, changes={})
    return trial, moment.files | foresight.files


def _subjects(named: Mapping[int, Trigger]) -> set[str]:
    return {trigger.subject for trigger in named.values() if trigger.subject}


def _is_at_start(injection: Injection) -> bool:
    """Such a fault may have something to undo when its command ends."""
    return injection.trigger.operation == "start"
