"""The judge's half that lives in a worker: it holds one experiment, and carries out trials of it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.curve import Curve
from org_chaos.core.errors import NeedsCopy, NoEvidence, Overrun
from org_chaos.core.state import State
from org_chaos.faults.fault import Case, Fault, Leads, Sweep, Trial
from org_chaos.faults.none import ACTION
from org_chaos.faults.registry import FAULTS
from org_chaos.faults.stage import Groundwork, Stage, Unprepared
from org_chaos.judge.blind_spots import blind_spots
from org_chaos.judge.control import Control, take_control, unsteadiness
from org_chaos.judge.invariants import Breach, judge_trial, recovery_time
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import Experiment, FaultSpec

if TYPE_CHECKING:  # Diagnosis is imported when something has broken.
    from org_chaos.judge.finding import Finding
    from org_chaos.judge.scene import Scene

REPLAYS = 3
_SHRINKS, _SHRINKS_OF_A_HANG = 60, 6  # Trials to spend on making a case simpler.


class Outcome(NamedTuple):
    fired: bool = True
    breach: str | None = None  # In words.
    symptoms: tuple[str, ...] = ()  # Trials with the same symptoms are taken to break for one cause.
    hung: bool = False
    recovery: float | None = None
    leads: Leads | None = None
    curves: tuple[Curve, ...] = ()
    doubt: str = ""


class Briefing(NamedTuple):
    """What a further worker needs to take part in a sweep."""

    spec: FaultSpec
    shape: tuple[object, ...]
    shared: tuple[Groundwork | None, Control] | None  # None if paths or ports differ, and each needs its own control.


class Examiner:
    _fault: Fault
    _control: Control

    def __init__(self, sandbox: Sandbox, experiment: Experiment, env: dict[str, str], seed: int) -> None:
        self._stage = Stage(sandbox, experiment, env, seed)
        self._controls: dict[str, Control] = {}

    def take_control(self, spec: FaultSpec) -> str | None:
        """Turn to a fault and make sure of its control. The answer is why `atomic` is no evidence, if it is none."""
        self._fault = FAULTS[spec.kind](self._stage, spec)
        self._fault.arrange()
        try:
            if self._fault.control_kind not in self._controls:
                self._controls[self._fault.control_kind] = take_control(self._stage, self._fault)
            elif not self._stage.services:
                self._stage.reset()
        except Unprepared as error:
            raise NoEvidence(f"the control fails: {error}") from None
        self._control = self._controls[self._fault.control_kind]
        self._stage.usual = self._control.seconds
        return self._control.doubt

    def sweep(self) -> Sweep:
        sweep = self._fault.sweep(self._control.run)
        return sweep._replace(gaps=sweep.gaps + self._control.gaps)

    def briefing(self, spec: FaultSpec) -> Briefing:
        layout = self._stage.sandbox.layout
        is_alike = layout.same_paths and (layout.has_own_network or not self._stage.services)
        shared = (self._stage.groundwork, self._control) if is_alike else None
        return Briefing(spec, self._control.shape, shared)

    def join(self, briefing: Briefing) -> bool:
        """Whether the lead's cases mean the same here."""
        if briefing.shared:
            self._stage.groundwork, control = briefing.shared
            self._controls[FAULTS[briefing.spec.kind](self._stage, briefing.spec).control_kind] = control
        try:
            doubt = self.take_control(briefing.spec)
        except (NeedsCopy, Overrun):
            raise
        except NoEvidence:
            return False
        return bool(briefing.shared) or (self._control.shape == briefing.shape and not doubt)

    def blind_spots(self) -> tuple[str, ...] | None:
        """None if the control gives nothing to build wrong states from."""
        self._fault.arrange()
        return None if self._control.breach else blind_spots(self._stage, self._control)

    def attempt(self, case: Case) -> Outcome:
        if self._fault.is_its_own_control:
            trial, breach, seconds = Trial(self._control.run, ACTION), self._control.breach, self._control.seconds
            scene = breach and self._scene(trial, case, breach, self._control.left)
        else:
            trial = self._fault.recall(self._control.run, case)
            if not trial.fired:
                return Outcome(fired=False, doubt=trial.doubt)
            scene, seconds = self._judge(trial, case)
        if not scene:
            return Outcome(recovery=recovery_time(seconds), leads=trial.leads, curves=trial.curves)
        breach_text, hung = f"{trial.action} → {scene.breach.summary}", scene.breach.kind == "hang"
        return Outcome(True, breach_text, _symptoms(scene), hung, leads=trial.leads, curves=trial.curves)

    def replay(self, case: Case) -> Finding | None:
        """Provoke a case for real, up to `REPLAYS` times, and investigate the first breach."""
        from org_chaos.judge.finding import investigate

        for _ in range(REPLAYS):
            if scene := self._provoke(case):
                scene, case = self._shrunk(scene, case)
                self._make_sure_of_atomic(scene)
                return investigate(scene, self._fault.pin(case))
        return None

    def _provoke(self, case: Case) -> Scene | None:
        trial = self._fault.provoke(self._control.run, case)
        scene = self._judge(trial, case)[0] if trial.fired else None
        return scene if scene and (scene.breach.kind != "hang" or self._stage.experiment.timeout) else None

    def _shrunk(self, scene: Scene, case: Case) -> tuple[Scene, Case]:
        """Take each simpler case that breaks in the same way."""
        tried, candidates = {case}, self._fault.simpler(case)
        most = _SHRINKS_OF_A_HANG if scene.breach.kind == "hang" else _SHRINKS
        depth = 1 if self._fault.shrinking_changes_cause else None  # The first symptom is the kind of breach.
        while len(tried) <= most and (simpler := next((c for c in candidates if c not in tried), None)):
            tried.add(simpler)
            found = self._provoke(simpler)
            if found and _symptoms(found)[:depth] == _symptoms(scene)[:depth]:
                scene, case, candidates = found, simpler, self._fault.simpler(simpler)
        return scene, case

    def _make_sure_of_atomic(self, scene: Scene) -> None:
        """Two controls in the same second can agree on a file that holds the time."""
        if scene.breach.kind == "atomic" and self._control.standard.atomic:
            self._fault.arrange()
            if doubt := unsteadiness(self._stage, self._control.standard.atomic[1]):
                raise NoEvidence(doubt)

    def leave_broken(self, case: Case) -> None:
        """Leave the files as this case does, before any `recover`."""
        self._fault.provoke(self._control.run, case)

    def _judge(self, trial: Trial, case: Case) -> tuple[Scene | None, dict[str, float]]:
        left = self._stage.sandbox.disk.delta()
        breach, seconds = judge_trial(self._stage, self._control.standard, trial)
        return breach and self._scene(trial, case, breach, left), seconds

    def _scene(self, trial: Trial, case: Case, breach: Breach, left: State) -> Scene:
        from org_chaos.judge.scene import Scene

        again = partial(self._fault.provoke, self._control.run, case)
        return Scene(self._stage, self._fault.kind, self._control, trial, breach, left, self._stage.floor, again)


def _symptoms(scene: Scene) -> tuple[str, ...]:
    from org_chaos.judge.diagnose import suspicions

    return scene.breach.kind, *dict.fromkeys(suspicion.cause for suspicion in suspicions(scene))
