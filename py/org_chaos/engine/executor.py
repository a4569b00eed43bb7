"""The engine's half that lives in a worker: it holds one experiment, and carries out its cases."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, NamedTuple, cast

from org_chaos.checkers.checker import Checker
from org_chaos.checkers.registry import CHECKERS
from org_chaos.core.cases import Case, Leads, Sweep
from org_chaos.core.curve import Curve
from org_chaos.core.effects import Measured, Missed
from org_chaos.core.errors import NoEvidence, Overrun, StartOver
from org_chaos.core.history import Result
from org_chaos.core.plan import Action, Injection, Plan
from org_chaos.core.trial import Judgement, Tap, Trial, Unknown, Valid, Violation
from org_chaos.engine.baseline import ALL_SNAPSHOTS, Control, take_control
from org_chaos.engine.finding import REPLAYS_IN_ANY_ORDER, Finding
from org_chaos.engine.reruns import in_other_orders
from org_chaos.engine.sweep import sweep
from org_chaos.engine.trials import Trials
from org_chaos.engine.vacuity import accepted_wrong_states
from org_chaos.faults.disk.crash import KillFault
from org_chaos.faults.fault import Fault
from org_chaos.faults.recording import Recording
from org_chaos.faults.registry import FAULTS
from org_chaos.runner.fixture import Fixture, Prepared
from org_chaos.runner.observer import Injector
from org_chaos.runner.runner import Restart, Runner
from org_chaos.runner.workload import Workload
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import Experiment
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.core.draft import SeenTest
    from org_chaos.engine.standby import Standby

_CLOSELY_WATCHED = 100  # Commands of each fault, whose first trials are those that differ most.


class Outcome(NamedTuple):
    fired: bool = True
    violation: str = ""  # In words.
    symptoms: tuple[str, ...] = ()
    hung: bool = False
    doubt: str = ""  # Beside a violation, why that cannot become a fracture.
    recovery: float | None = None  # Seconds from the restart of a service, or else of `recover`, to a passing check.
    curves: tuple[Curve, ...] = ()
    leads: Leads | None = None
    deeper: Mapping[int, Sweep] = {}  # The cases with one more fault, by the place of that fault in the experiment.
    idle: Mapping[str, str] = {}  # The keys of the invariants that it did not put to the test, with the reasons.
    order_varies: bool = False  # Known only for one that broke.
    unfelt: str = ""  # Why its faults touched nothing, if it passed and they did not.
    serves_twins: bool = False  # It passed, and made no call after its last strike, so a twin would have been the same.


class OtherOrders(NamedTuple):
    are_seen: bool = False
    trials: int = 0
    survived: int = 0
    findings: tuple[Finding, ...] = ()
    doubt: str = ""


class Briefing(NamedTuple):
    """What a further worker needs to take part in a sweep."""

    number: int
    shape: tuple[object, ...]
    shared: tuple[Prepared | None, object] | None  # With the control. None if each worker needs its own.


class Executor:
    _trials: Trials

    def __init__(
        self, sandbox: Sandbox, experiment: Experiment, env: dict[str, str], seed: int, is_plain: bool
    ) -> None:
        self._experiment, self._seed = experiment, seed
        self._runner = Runner(Fixture(sandbox, experiment, env, is_plain), self._injector)
        self._kinds = [FAULTS[spec.kind](experiment, spec) for spec in experiment.faults]
        if experiment.has_clients:
            from org_chaos.workloads.rounds import Rounds

            self._kinds = [Rounds(experiment, number) for number in range(len(self._kinds))]
        self._faults = {n: cast(Fault[Action], kind) for n, kind in enumerate(self._kinds) if isinstance(kind, Fault)}
        self._by_control: dict[int | Tap, Trials] = {}
        self._standbys: dict[Trials, Standby] = {}

    def turn_to(self, number: int, control: Control | None = None) -> tuple[str, ...]:
        """Make sure of the control of that fault. The answer is why checkers are no evidence, if some are not."""
        kind, experiment = self._kinds[number], self._experiment
        self._runner.sandbox.reads.looks_left = _CLOSELY_WATCHED
        workload, tap = kind if isinstance(kind, Variation) else Workload(), self._tap(number)
        # Faults that need to see the same share one control.
        key = number if isinstance(kind, Variation) else tap._replace(is_optional=False)
        if key not in self._by_control:
            brought = kind.checkers if isinstance(kind, Variation) else ()
            first, *others = CHECKERS.values()  # A secret that shows is worse than all else.
            every = (checker(experiment, workload) for checker in (first, *brought, *others))
            checkers: list[Checker] = [checker for checker in every if checker.applies]
            control = control or take_control(self._runner, workload, tap, checkers, kind.is_its_own_control)
            key = key if control.baseline.trial.tap.victims == tap.victims else tap
            self._by_control[key] = Trials(self._runner, workload, self._faults, checkers, control)
        self._trials = self._by_control[key]
        self._runner.fixture.usual = self._trials.control.seconds
        return self._trials.control.doubts

    def sweep(self, number: int) -> Sweep:
        """The cases with that fault alone."""
        trials, kind = self._trials, self._kinds[number]
        if isinstance(kind, Variation):
            found = kind.sweep(self._runner, trials.baseline.trial, self._seed)
        else:
            control = trials.recording(Plan())
            assert control
            self._faults[number].require_points(self._runner, control)
            if not (found := self._sweep(number, control, None)).points:
                raise self._faults[number].no_point("`run` does nothing that it can strike")
            if not kind.at:
                doubt, gaps = self._faults[number].vacuity(self._runner, control)
                found = found._replace(doubt=found.doubt or doubt, gaps=found.gaps + gaps)
        return found._replace(gaps=found.gaps + trials.control.gaps)

    def seen_tests(self) -> "tuple[SeenTest, ...]":
        return ()

    def control_failure(self) -> str:
        """Where a control that fails is a fracture, `turn_to` does not tell of it."""
        violations = (trials.control.violation for trials in self._by_control.values())
        return next((f"the control fails: {found.summary}" for found in violations if found), "")

    def briefing(self, number: int) -> Briefing:
        control = self._trials.control
        return Briefing(
            number, control.shape, (self._runner.fixture.prepared, control) if self._is_like_others else None
        )

    @property
    def _is_like_others(self) -> bool:
        """Whether all workers have the same paths and ports."""
        layout = self._runner.sandbox.layout
        return layout.same_paths and (layout.has_own_network or not self._runner.services)

    def join(self, briefing: Briefing) -> bool:
        """Whether the lead's cases mean the same here."""
        if briefing.shared and isinstance(control := briefing.shared[1], Control):
            self._runner.fixture.prepared = briefing.shared[0]
            self.turn_to(briefing.number, control)
            return True
        try:
            return not self.turn_to(briefing.number) and self._trials.control.shape == briefing.shape
        except (StartOver, Overrun):
            raise
        except NoEvidence:
            return False

    def accepted_wrong_states(self) -> tuple[str, ...] | None:
        """None if the control gives nothing to build wrong states from."""
        trials = self._trials
        if trials.control.violation:
            return None
        return accepted_wrong_states(self._runner, trials.workload, trials.baseline.trial)

    def attempt(self, case: Case) -> Outcome:
        trials = self._trials
        if case.plan == Plan():
            return self._outcome(case, trials.baseline.trial, trials.control.violation or Valid())
        # A variation may measure the very time that a short cut saves.
        is_injected = bool(case.plan.injections) and not isinstance(trials.workload, Variation)
        with self._runner.hastily() if is_injected else nullcontext():
            if is_injected and (standby := self._standby()):
                trial, found = standby.attempt(case.plan)
            else:
                trial = trials.rebuild(case.plan) or trials.provoke(case.plan)
                found = trials.judge()[0] if trial.fired else None
        if found is None:
            return Outcome(fired=False, doubt=(trial.history.last(Missed) or Missed()).reason)
        outcome = self._outcome(case, trial, found)
        is_final = isinstance(found, Valid) and is_injected and not outcome.deeper
        return outcome._replace(serves_twins=is_final and not trial.has_calls_after_strikes)

    def _standby(self) -> "Standby | None":
        runner, trials = self._runner, self._trials
        if not runner.services or runner.fixture.is_plain or self._experiment.depth > 1:
            return None
        from org_chaos.engine.standby import Standby  # It loads the proxy.

        return self._standbys.get(trials) or self._standbys.setdefault(trials, Standby(trials))

    def confirm(self, case: Case, outcome: Outcome) -> Finding | None:
        from org_chaos.engine.confirm import Confirmation  # A run that holds need not load the diagnosis.

        self._trials.order_varies |= outcome.order_varies
        with self._runner.sandbox.reads.paused():
            return Confirmation(self._trials, case, outcome.symptoms).finding()

    def other_orders(self, number: int, known: frozenset[tuple[str, ...]]) -> OtherOrders:
        """For a fault whose trials all rest on one run's order. Failures with `known` symptoms add nothing."""
        fault = self._faults.get(number)
        is_rebuilt = isinstance(fault, KillFault) and not self._runner.services and not self._experiment.sample
        if not fault or not (fault.at or is_rebuilt) or self._experiment.is_sequence or self._experiment.is_suite:
            return OtherOrders()
        usual = self._trials

        def cases_of(trials: Trials) -> list[Case]:
            control = trials.recording(Plan())
            assert control
            return self._sweep(number, control, None).cases

        outcomes, findings, doubt = list[Outcome](), list[Finding](), ""
        try:
            for self._trials, case in in_other_orders(usual, cases_of, bool(fault.at)):
                outcomes.append(outcome := self.attempt(case._replace(is_last=True)))
                doubt = doubt or outcome.doubt
                if outcome.violation and not outcome.doubt and outcome.symptoms not in known:
                    known = known | {outcome.symptoms}
                    findings += filter(None, [self.confirm(case, outcome)])
                    doubt = doubt or f"a failure in another order did not happen again: {outcome.violation}"
                if findings and fault.at:
                    break
        finally:
            self._trials = usual
        fired = [outcome for outcome in outcomes if outcome.fired]
        survived = sum(not outcome.violation and not outcome.doubt for outcome in fired)
        return OtherOrders(usual.order_varies, len(fired), survived, tuple(findings), doubt)

    def leave_broken(self, case: Case) -> None:
        """Leave the files as the last fault of this case does, in an order in which that breaks them."""
        trials = self._trials
        trial = trials.provoke(case.plan)
        if trials.order_varies and not self._runner.services:
            for _ in range(REPLAYS_IN_ANY_ORDER):
                if trial.fired and isinstance(trials.judge()[0], Violation):
                    break
                trial = trials.provoke(case.plan)
            self._runner.sandbox.reset(trial.floor, trial.left)

    def _outcome(self, case: Case, trial: Trial, found: Judgement) -> Outcome:
        workload = self._trials.workload
        outcome = Outcome(
            curves=tuple(curve for measured in trial.effects(Measured) for curve in measured.curves),
            leads=workload.leads(trial) if isinstance(workload, Variation) and not case.plan.injections else None,
        )
        if isinstance(found, Violation):
            from org_chaos.diagnosis.diagnose import symptoms

            outcome = outcome._replace(order_varies=self._trials.note_order(trial))
            seen = symptoms(failure := self._trials.failure(trial, found))
            violation, hung = f"{failure.title} → {found.summary}", found.harm == "hang"
            doubt = f"{violation}; state a `timeout` if that is a hang" if hung and not self._experiment.timeout else ""
            return outcome._replace(violation=violation, symptoms=seen, hung=hung, doubt=doubt)
        if isinstance(found, Unknown):
            return outcome._replace(doubt=found.reason)
        reasons = ((checker, checker.idleness(trial, self._trials.baseline)) for checker in self._trials.checkers)
        idle = {checker.keys[0].name: reason for checker, reason in reasons if reason}
        return outcome._replace(
            recovery=_recovery(trial), deeper=self._deeper(case, trial), idle=idle, unfelt=trial.unfelt
        )

    def _deeper(self, case: Case, trial: Trial) -> dict[int, Sweep]:
        if case.is_last or not 0 < (depth := case.plan.depth) < self._experiment.depth:
            return {}
        recording = self._trials.remember(trial)
        numbers = [number for number in self._faults if number == depth or not self._experiment.is_sequence]
        return {number: self._sweep(number, recording, case) for number in numbers}

    def _sweep(self, number: int, recording: Recording, parent: Case | None) -> Sweep:
        fault, is_last = self._faults[number], recording.trial.plan.depth + 1 == self._experiment.depth
        # Equal files may differ in what is synced, which a later power cut would show.
        merges = is_last or fault.sees_unsynced or not any(other.sees_unsynced for other in self._faults.values())
        return sweep(fault, number, recording, parent, merges)

    def _tap(self, number: int) -> Tap:
        """A trial with several faults must see what any of them needs."""
        kind, depth = self._kinds[number], self._experiment.depth
        later = [fault.tap for fault in self._faults.values() if depth > 1]
        if isinstance(kind, Variation) and not (later and kind.takes_faults):
            return kind.tap
        tap = Tap.of_all(later or [self._faults[number].tap])
        return tap._replace(snapshots=ALL_SNAPSHOTS if tap.victims else 0)

    def _injector(self, injection: Injection) -> Injector:
        return self._faults[injection.fault].injector_at(self._runner, injection.action, injection.moment)


def _recovery(trial: Trial) -> float | None:
    restart, recover, check = (
        trial.history.last(Restart),
        trial.history.last(Result, "recover"),
        trial.history.last(Result, "check"),
    )
    return sum(part.seconds for part in (restart, recover, check) if part) if restart or recover else None
