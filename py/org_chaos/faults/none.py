"""`none`: the program must simply work."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from org_chaos.faults.fault import Case, Fault, Sweep, Trial

if TYPE_CHECKING:
    from org_chaos.runner.record import Run

ACTION = "an undisturbed run"


class NoFault(Fault):
    """It is never tapped, so `run` may itself be a program that taps, such as org-chaos."""

    kind = "none"
    summary = "Nothing happens. `run` must succeed; if it or an invariant fails, that is a fracture."
    control_kind = "its own"
    own_invariant = "`run` must succeed"
    is_its_own_control = True
    needs_invariant = False
    may_heal = False

    def sweep(self, control: Run) -> Sweep:
        return Sweep([Case(1)], 1)

    def provoke(self, control: Run, case: Case) -> Trial:
        return Trial(self.undisturbed(), ACTION, must_succeed=True)

    def pin(self, case: Case) -> dict[str, Any]:
        return {}
