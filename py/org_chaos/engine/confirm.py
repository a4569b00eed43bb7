"""From a case that broke to a finding: a plain replay, the shortest plan, its cause, and its line of source."""

from collections.abc import Callable
from contextlib import ExitStack

from org_chaos.checkers.checker import Checker, judge
from org_chaos.checkers.commands import RunSucceeds
from org_chaos.core.calls import FileCall
from org_chaos.core.cases import Case, Pin
from org_chaos.core.effects import Injected, Killed, Measured
from org_chaos.core.errors import NeedsPlainRuns, NoEvidence
from org_chaos.core.history import KILLED, History, Result, Start
from org_chaos.core.plan import Plan, triggers
from org_chaos.core.register import reads_back
from org_chaos.core.state import State
from org_chaos.core.trial import Tap, Trial, Violation
from org_chaos.diagnosis import source
from org_chaos.diagnosis.aftermath import aftermath, difference
from org_chaos.diagnosis.diagnose import diagnose, hypotheses, symptoms
from org_chaos.diagnosis.failure import Failure, Intervention
from org_chaos.diagnosis.timeline import timeline
from org_chaos.diagnosis.trace import trace
from org_chaos.engine.finding import REPLAYS, REPLAYS_IN_ANY_ORDER, Finding
from org_chaos.engine.refusals import refusals
from org_chaos.engine.shrink import shrink
from org_chaos.engine.sweep import sweep
from org_chaos.engine.trials import Trials
from org_chaos.workloads.variation import Variation

_REPLAYS_BESIDE_CHANCE, _REPLAYS_BY_TIMING = 12, 5
_BY_TIMING = "The replay rests on timing: its block repeats the faults, but not each operation, so it may pass."
_SHRINKS, _SHRINKS_OF_A_HANG = 60, 6  # Trials to spend on making a plan simpler.
_NOT_BY_REFUSAL = ("workload", "secret", "leak")
_PRINTED_LINES, _PRINTED_WIDTH = 12, 300


class Confirmation:
    _failure: Failure
    _checker: Checker

    def __init__(self, trials: Trials, case: Case, symptoms: tuple[str, ...]) -> None:
        self._trials, self._runner, self._case = trials, trials.runner, case
        self._symptoms = symptoms

    def finding(self) -> Finding | None:
        """None if it does not break again."""
        plan = self._case.plan
        if not (broken := self._replayed(plan)):
            self._blame_restoring(lambda: self._trials.rebuild(plan))
            return None
        if self._runner.fixture.is_restoring:
            with self._runner.fixture.plainly():
                is_real = bool(self._replayed(plan))
            if not is_real:
                self._blame_restoring(lambda: self._trials.provoke(plan))
                return None
        self._failure, self._checker = broken
        self._blame_sandbox()
        budget = _SHRINKS_OF_A_HANG if self._failure.harm == "hang" else _SHRINKS
        shrink(self._case.plan, self._take_if_alike, lambda plan: bool(self._case_of(plan)), budget)
        # Two controls in the same second can agree on a file that holds the time.
        if not self._trials.control.violation and (again := self._checker.calibrate(self._runner, self._control)).doubt:
            raise NoEvidence(again.doubt)
        return self._investigated(self._failure)

    @property
    def _control(self) -> Trial:
        return self._trials.baseline.trial

    @property
    def _rests_on_timing(self) -> bool:
        return isinstance(workload := self._trials.workload, Variation) and workload.rests_on_timing

    def _replayed(self, plan: Plan) -> tuple[Failure, Checker] | None:
        """Where the order varies, one with the trial's symptoms is preferred, so that no cause hides another."""
        unlike = None
        # No schedule says which process of a server accepts a connection.
        least = _REPLAYS_BESIDE_CHANCE if plan.is_scheduled and self._runner.services else REPLAYS
        least = _REPLAYS_BY_TIMING if self._rests_on_timing else least
        for done in range(REPLAYS_IN_ANY_ORDER):
            if done >= least and not self._trials.order_varies:
                break
            if broken := self._break(plan):
                if not self._trials.order_varies or broken[0].harm == "hang" or symptoms(broken[0]) == self._symptoms:
                    return broken
                unlike = unlike or broken
        return unlike

    def _blame_restoring(self, make: Callable[[], Trial | None]) -> None:
        """Plain runs pass. If the quicker way to that trial fails every time, it is at fault, and not chance."""
        sandbox, failures = self._runner.sandbox, 0
        with ExitStack() as pins:
            for _ in range(2 * REPLAYS):
                sandbox.disk.pin_inodes(pins)  # Or a restored file may get its old number back, by luck.
                sandbox.reset({}, {})
                if not make():
                    return
                failures = failures + 1 if isinstance(self._trials.judge()[0], Violation) else 0
                if failures == REPLAYS:
                    raise NeedsPlainRuns

    def _blame_sandbox(self) -> None:
        """What the sandbox refuses in this trial, and not in the control that passes, may be all that is wrong."""
        trials, failure = self._trials, self._failure
        if failure.harm in _NOT_BY_REFUSAL or trials.control.violation:  # The latter has been asked this.
            return
        # Clients do just what they do in the control. That passes whatever they read, so it must have read a value.
        if (of_clients := failure.harm == "history") and reads_back(self._control.history):
            return
        if refused := refusals(self._runner, trials.checkers, lambda: trials.provoke(self._case.plan)):
            harmless = {} if of_clients else refusals(self._runner, trials.checkers, lambda: trials.provoke(Plan()))
            if reason := next((reason for place, reason in refused.items() if place not in harmless), None):
                raise NoEvidence(f"{failure.trial.title} → {failure.violation.summary}, but {reason}")

    def _break(self, plan: Plan) -> tuple[Failure, Checker] | None:
        self._trials.note_order(trial := self._trials.provoke(plan))
        if not trial.fired:
            return None
        found, checker = self._trials.judge()
        if (
            not checker
            or not isinstance(found, Violation)
            or (found.harm == "hang" and not self._runner.experiment.timeout)
        ):
            return None
        return self._trials.failure(trial, found), checker

    def _take_if_alike(self, plan: Plan) -> bool:
        """With a fault less, other causes may fit, and it is enough that the same invariant breaks."""
        if not (broken := self._break(plan)) or broken[0].harm != self._failure.harm:
            return False
        if (
            not plan.injections
            and not self._rests_on_timing
            and hypotheses(broken[0]).keys() != hypotheses(self._failure).keys()
        ):
            return False
        if self._rests_on_timing and not self._break(plan):  # Once may be luck, which a replay block cannot count on.
            return False
        (self._failure, self._checker), self._case = broken, self._case_of(plan) or self._case
        return True

    def _case_of(self, plan: Plan) -> Case | None:
        """With the pins that a replay block needs. A plan that none can name is of no use."""
        trials = self._trials
        if not plan.injections:
            pin: Pin | None = trials.workload.pin(plan) if isinstance(trials.workload, Variation) else None
            return None if pin is None else Case(plan, pins=(pin,))
        parent = self._case_of(plan.parent) if plan.parent.depth else None
        if (plan.parent.depth and not parent) or not (recording := trials.recording(plan.parent)):
            return None
        number = plan.injections[-1].fault
        cases = sweep(trials.faults[number], number, recording, parent, merges=False).cases
        return next((case for case in cases if case.plan == plan), None)

    def _investigated(self, failure: Failure) -> Finding:
        fixture, trial = self._runner.fixture, failure.trial
        hypothesis, shown = diagnose(failure, self._helps), fixture.as_shown
        told = trace(failure, hypothesis, self._runner.experiment.run)
        printed = shown(failure.violation.printed).strip().splitlines()[-_PRINTED_LINES:]
        differs = difference(failure, hypothesis.paths, fixture.sandbox.disk.store)
        cost = _BY_TIMING if self._rests_on_timing else aftermath(failure, hypothesis.paths, self._run_again)
        workload = self._trials.workload
        return Finding(
            self._case,
            hypothesis._replace(proofs=(), mend={}),
            failure.violation._replace(printed="\n".join(line[:_PRINTED_WIDTH] for line in printed)),
            title=f"{failure.title} → {failure.violation.summary}",
            trace=tuple(map(shown, told.lines)),
            columns=told.columns,
            timeline=shown(timeline(failure, hypothesis, told)),
            faults=workload.faults_in(self._case.plan) if isinstance(workload, Variation) else (),
            difference=shown(differs),
            aftermath=shown(cost),
            source=self._source(hypothesis.culprit if hypothesis.fix else failure.moment),
            curves=tuple(curve for measured in trial.effects(Measured) for curve in measured.curves),
        )

    def _rewind(self, files: State) -> None:
        """Go back to just after the last fault, with `files` on top. What services hold in memory takes a new trial."""
        trial = self._failure.trial
        if self._runner.services or self._runner.fixture.is_plain:
            self._trials.provoke(trial.plan)
            self._runner.sandbox.disk.impose(files)
        else:
            self._runner.resume(trial.until(trial.left_at), trial.left | files)
        self._runner.trial.tap = Tap()

    def _helps(self, intervention: Intervention) -> bool:
        self._rewind(intervention.files)
        if intervention.silent:
            trial, silent = self._runner.trial, History()
            effects = [event.op for event in trial.history.of(Injected)]
            for op in (*effects, Start(), Injected(Killed()), Result(KILLED, signalled=True)):
                silent.record("run", op)
            trial.history = silent
        found, _ = self._trials.judge()
        return not isinstance(found, Violation) or found.harm in ("blame", "leak")

    def _run_again(self) -> Violation | None:
        runner = self._runner
        self._rewind({})
        runner.revive()
        self._trials.workload.repeat(runner)
        found, _ = judge(runner, [*self._trials.checkers, RunSucceeds(runner.experiment)], self._trials.baseline)
        return found if isinstance(found, Violation) else None

    def _source(self, place: int | None) -> tuple[str, int] | None:
        """Provoke the plan once more, and end it at the first call from that place on."""
        trial, fixture = self._failure.trial, self._runner.fixture
        calls = (e for e in trial.history.of(FileCall) if place is not None and 0 <= place <= e.invoked < trial.left_at)
        if not (call := next(calls, None)):
            return None
        trigger, plan = self._trials.in_any_run(triggers(trial.history)[call.invoked], trial), trial.plan
        if plan.injections and call.invoked < trial.strikes[plan.is_scheduled].invoked:
            # In another order, the fault would come first.
            plan = plan._replace(injections=())
        usual, fixture.plain_env = fixture.plain_env, fixture.plain_env | source.ENVIRONMENT
        try:
            self._trials.provoke(plan, [source.Locator(trigger)])
        except source.Located as located:
            return located.source
        finally:
            fixture.plain_env = usual
        return None
