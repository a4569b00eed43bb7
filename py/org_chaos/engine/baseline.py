"""The control: the experiment without a fault. It must pass, and sets what to expect and the time limits."""

from collections.abc import Sequence
from typing import NamedTuple

from org_chaos.checkers.checker import Checker, judge
from org_chaos.checkers.commands import RunSucceeds
from org_chaos.core.calls import FileCall
from org_chaos.core.errors import NeedsPlainRuns, NoEvidence, Overrun, StartOver, Unprepared
from org_chaos.core.history import Prompt, Result
from org_chaos.core.limits import MAX_POINTS
from org_chaos.core.message import Message
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Baseline, Tap, Trial, Violation
from org_chaos.engine.refusals import refusals
from org_chaos.runner.runner import Runner
from org_chaos.runner.workload import Workload
from org_chaos.words import clip

ALL_SNAPSHOTS = MAX_POINTS + 1
LONG_RUN = 5000  # Calls. Snapshots are most of their cost, and in vain if the run goes on to pass the limit.


class Control(NamedTuple):
    baseline: Baseline
    violation: Violation | None = None
    doubts: tuple[str, ...] = ()  # Why a checker is no evidence.
    gaps: tuple[str, ...] = ()

    @property
    def seconds(self) -> dict[str, float]:
        trial = self.baseline.trial
        return {event.phase: event.op.seconds for event in trial.history.of(Result)} | {"run": trial.run.seconds}

    @property
    def shape(self) -> tuple[object, ...]:
        """Controls of one shape have the same points."""
        trial = self.baseline.trial
        calls = (event.op.operation for event in trial.history.of(FileCall))
        return (
            trial.run.status,
            *calls,
            *((event.op.service, event.op.reply_size) for event in trial.history.of(Message)),
        )


def take_control(runner: Runner, workload: Workload, tap: Tap, checkers: Sequence[Checker], may_fail: bool) -> Control:
    """Raises `NoEvidence` if it fails, unless that is what the experiment looks for."""
    fixture = runner.fixture
    fixture.usual, is_restored = {}, fixture.is_restoring
    try:
        trial = _recorded(runner, workload, tap)
    except Unprepared as error:
        refused = refusals(runner, (), lambda: runner.run(workload, Plan()))
        raise NoEvidence("; ".join([f"the control fails: {error}", *list(refused.values())[:1]])) from None
    if unasked := runner.experiment.dialogue[trial.history.count(Prompt) :]:
        last = fixture.last_words(trial.run.output)
        raise NoEvidence(f'the control fails: `run` never shows the prompt "{clip(unasked[0][0])}"{last}')
    found, _ = judge(runner, [*checkers, RunSucceeds(runner.experiment)], Baseline(trial))
    left_behind = trial.run.survivors[-1:]
    gaps = tuple(f'what would follow "{clip(child, 60)}", which outlived `run` and was ended' for child in left_behind)
    control = Control(Baseline(trial), gaps=gaps)
    if isinstance(found, Violation):
        what = found.summary + fixture.last_words(found.printed, 3 if runner.services.dead() else 1)
        if is_restored and not may_fail:
            raise NeedsPlainRuns
        strayed = fixture.stray_hint(f"{trial.run.output}\n{found.printed}")
        if not strayed and (refused := refusals(runner, checkers, lambda: runner.run(workload, Plan()))):
            strayed = f"; {next(iter(refused.values()))}"
        if may_fail and not strayed:
            return control._replace(violation=found)
        raise NoEvidence(f"the control fails, with no fault at all: {what.removesuffix(strayed)}{strayed}")
    learnt = [checker.calibrate(runner, trial) for checker in checkers]
    return control._replace(
        baseline=Baseline(trial, tuple(each.expected for each in learnt)),
        doubts=tuple(doubt for each in learnt if (doubt := each.doubt or each.vacuity)),
        gaps=(*(gap for each in learnt for gap in each.gaps), *gaps),
    )


def _recorded(runner: Runner, workload: Workload, tap: Tap) -> Trial:
    if not tap.victims:
        return runner.run(workload, Plan(), tap)
    try:
        trial = runner.run(workload, Plan(), tap._replace(snapshots=min(tap.snapshots, LONG_RUN)))
    except NoEvidence as error:
        if not tap.is_optional or isinstance(error, StartOver | Overrun | Unprepared):
            raise
        return runner.run(workload, Plan(), tap._replace(victims=frozenset()))
    is_whole = not tap.snapshots or trial.history.count(FileCall) < LONG_RUN
    return trial if is_whole else runner.run(workload, Plan(), tap)
