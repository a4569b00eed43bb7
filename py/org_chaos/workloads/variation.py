"""What a block names under `fault`, though nothing is injected: the work itself is varied."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from org_chaos.checkers.checker import Checker
from org_chaos.core.cases import Leads, Pin, Sweep
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Tap, Trial
from org_chaos.runner.workload import Workload
from org_chaos.spec.experiment import Kind

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Variation(Kind, Workload):
    """Its plans have `params` or a `schedule`. It records an `Injected` to say how a trial differs from the control."""

    checkers: ClassVar[tuple[type[Checker], ...]] = ()  # Those that it brings.
    unfit_keys: ClassVar[tuple[str, ...]] = ()
    takes_faults: ClassVar[bool] = False  # Whether, with a `depth`, the other faults strike in its trials.
    rests_on_timing: ClassVar[bool] = False  # No plan can make one of its trials happen again in the same way.

    @property
    def tap(self) -> Tap:
        return Tap()

    def objection(self) -> str | None:
        unfit = [key for key in self.unfit_keys if self.experiment.written.get(key)]
        is_too_deep = self.experiment.depth > 1 and not (self.takes_faults or self.is_its_own_control)
        if unfit := unfit or ["depth"] * is_too_deep:
            return f"{self.kind} cannot be used with `{unfit[0]}`; give it an experiment of its own"
        return None

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        """Raises `NoPoint` if there is nothing to try."""
        raise NotImplementedError

    def faults_in(self, plan: Plan) -> tuple[int, ...]:
        """Their places in the experiment, if it brings in faults by itself."""
        return ()

    def leads(self, trial: Trial) -> Leads | None:
        return None

    def pin(self, plan: Plan) -> Pin | None:
        """For a plan that the shrinker proposes: the settings that repeat it, or None if it is none of its own."""
        return None
