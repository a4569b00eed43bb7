"""Making trials against one control: by a real run, or from the history of the trial without their last fault."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from org_chaos.checkers.checker import Checker, judge
from org_chaos.core.calls import FileCall
from org_chaos.core.history import KILLED, Event, Result
from org_chaos.core.plan import ANY, Action, Injection, Plan, Trigger, triggers
from org_chaos.core.state import Entry, State
from org_chaos.core.trial import Baseline, Judgement, Trial, Unknown, Violation
from org_chaos.diagnosis.failure import Failure
from org_chaos.engine.baseline import ALL_SNAPSHOTS, Control
from org_chaos.engine.order import Order, by_shape, departs, order_of, shape_of
from org_chaos.faults.disk.crash import KillFault
from org_chaos.faults.fault import Fault
from org_chaos.faults.recording import Recording
from org_chaos.runner.observer import Observer
from org_chaos.runner.runner import Runner
from org_chaos.runner.shuffler import Shuffler
from org_chaos.runner.workload import Workload

_RECORDINGS_KEPT = 16
_SHORT_RUN, _QUICK_RUN = 30, 1.0  # Calls, and seconds.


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
        self._counterparts: set[str] = set()  # Those that a later run had in their place.
        self._shapeless: set[str] = set()  # Those that were not found by their shape.
        self._runs = 0
        self.order_varies = False  # Whether a run has been seen to take its steps in another order than the control.

    @cached_property
    def _known(self) -> set[str]:
        return _subjects(self._undisturbed.triggers)

    @cached_property
    def usual_order(self) -> Order:
        return self.order_of(self.baseline.trial)

    def order_of(self, trial: Trial) -> Order:
        return order_of(trial, self._known)

    def against(self, baseline: Baseline) -> "Trials":
        """The same, for another run of the control."""
        other = Trials(self.runner, self.workload, self.faults, self.checkers, self.control._replace(baseline=baseline))
        other.order_varies = self.order_varies
        return other

    def note_order(self, trial: Trial) -> bool:
        """Whether the order varies, by this trial or an earlier one."""
        if trial.plan.injections and not trial.plan.is_scheduled and not self.order_varies:
            self.order_varies = departs(self.order_of(trial), self.usual_order)
        return self.order_varies

    def provoke(self, plan: Plan, observers: Sequence[Observer] = ()) -> Trial:
        """A real run, as far as the last fault.

        A trigger whose subject never comes, such as a temporary file with a random name, is tried again by the shape of
        that name, and at last by its place.
        """
        experiment, tap = self.runner.experiment, self.baseline.trial.tap
        if experiment.has_clients:
            needs_files = bool(tap.snapshots)
        else:
            needs_files = experiment.depth > 1 or any(self.faults[i.fault].sees_unsynced for i in plan.injections)
        tap = tap._replace(snapshots=ALL_SNAPSHOTS if needs_files else 0)
        while True:
            aimed = tuple(injection._replace(trigger=self.steady(injection.trigger)) for injection in plan.injections)
            trial = self.runner.run(
                self.workload, plan._replace(injections=aimed), tap, [*observers, *self._shuffling(plan)]
            )
            trial.plan = plan
            if trial.struck >= len(aimed) or not (subject := aimed[trial.struck].trigger.subject):
                return trial
            if ANY in subject:
                self._shapeless.add(plan.injections[trial.struck].trigger.subject or "")
            elif subject in (seen := _subjects(triggers(trial.history))):
                return trial
            else:
                self._made_up |= {subject, *(() if trial.strikes else self._known - seen)}
                self._counterparts = self._counterparts or seen - self._known

    def _shuffling(self, plan: Plan) -> list[Observer]:
        """An order that took delays to find may take them to come again."""
        self._runs += 1
        return [Shuffler(self._runs)] if self.order_varies and plan.injections and self._runs % 2 else []

    def steady(self, trigger: Trigger) -> Trigger:
        if (name := trigger.subject) is None or name not in self._made_up:
            return trigger
        steps = self._undisturbed.triggers.values()
        if name in self._shapeless or trigger not in steps:
            return trigger._replace(subject=None)
        return by_shape(trigger, shape_of(name, self._counterparts), steps)

    def in_any_run(self, trigger: Trigger, trial: Trial) -> Trigger:
        """For a step of that trial, whose names may be made up."""
        if trigger.subject is None or trigger.subject in self._known - self._made_up:
            return trigger
        steps = triggers(trial.history)
        others = self._known - _subjects(steps)
        return by_shape(trigger, shape_of(trigger.subject, others), steps.values())

    def rebuild(self, plan: Plan) -> Trial | None:
        """One run, every crash state: the files at a point of a history are what a kill there would leave.

        Such a trial only suggests a fracture. None where the history is not enough.
        """
        is_real = plan.is_scheduled or self.runner.services or self.runner.fixture.is_plain
        if not plan.injections or is_real or self.affords_real_runs(plan) or any(map(_is_at_start, plan.injections)):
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

    def affords_real_runs(self, plan: Plan) -> bool:
        """A rebuilt file has a new change time, which a program that goes on from it may heed, as `tar -g` does."""
        control, experiment = self.baseline.trial, self.runner.experiment
        goes_on = experiment.recover or self.faults[plan.injections[-1].fault].runs_again
        is_short = control.history.count(FileCall) <= _SHORT_RUN and control.run.seconds <= _QUICK_RUN
        return bool(goes_on) and is_short and experiment.depth == 1

    def judge(self) -> tuple[Judgement, Checker | None]:
        excuse = self.workload.excuse(self.runner.trial)
        found, checker = judge(self.runner, self.checkers, self.baseline)
        return (Unknown(excuse), None) if excuse and isinstance(found, Violation) else (found, checker)

    def recording(self, plan: Plan) -> Recording | None:
        """Of a plan that has passed, though perhaps in another worker. None if it does not fire here."""
        if not plan.depth:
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
