"""The work that a trial does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Workload:
    """This one is `setup`, then `run`."""

    def variables(self, runner: Runner, plan: Plan) -> Mapping[str, str]:
        """What it adds to the environment of all commands and services."""
        return {}

    def set_up(self, runner: Runner, plan: Plan = Plan()) -> None:
        runner.set_up(self.variables(runner, plan))

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        runner.work()

    def excuse(self, trial: Trial) -> str:
        """Why a violation in that trial may be its own doing, and not the program's."""
        return ""

    def repeat(self, runner: Runner) -> None:
        """Do the work once more, on what the trial has left so far."""
        runner.work()


def serially(copies: Sequence[int]) -> Plan:
    """The plan in which a workload's copies with these numbers run one after another."""
    return Plan((("serially", " ".join(map(str, copies))),))
