"""`none`: the program must simply work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from org_chaos.checkers.commands import RunSucceeds
from org_chaos.core.cases import Case, Sweep
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class NoFault(Variation):
    """It is never tapped, so `run` may itself be a program that taps, such as org-chaos."""

    summary = "Nothing happens. `run` must succeed; if it or an invariant fails, that is a fracture."
    own_invariant = "`run` must succeed"
    checkers = (RunSucceeds,)
    is_its_own_control = True
    needs_invariant = False
    strikes_clients = True

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        return Sweep([Case(Plan())], 1)
