"""`load`: a crowd of copies, made to overlap."""

from __future__ import annotations

from typing import TYPE_CHECKING

from org_chaos.core.cases import Case, Leads, Sweep
from org_chaos.core.effects import Injected, Overlapped
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial
from org_chaos.runner.lockstep import LockStep
from org_chaos.runner.observer import Command
from org_chaos.spec.keys import Key, whole_number
from org_chaos.workloads.copies import Copies

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner

_IN_STEP = Plan(schedule=())
_FREE_ROUNDS = 2  # Only copies that really run at once can meet in memory, or pass a `timeout`.


class Load(Copies):
    summary = f"Many copies of `run` in lock-step, and then {_FREE_ROUNDS} times with no scheduler."
    copies = Key("copies", whole_number(2, 500), "How many run at once.", 20)

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        gaps = ("orders that `load` did not meet", *self.gaps(runner))
        return Sweep([Case(_IN_STEP, pins=({"at": 1},))], 1, gaps, self.doubt(control), grows=True)

    def leads(self, trial: Trial) -> Leads | None:
        cases = (Case(Plan((("round", str(number)),)), is_last=True) for number in range(_FREE_ROUNDS))
        return Leads(tuple(cases), b"", 0) if trial.plan == _IN_STEP else None

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        runner.record(Injected(Overlapped(is_in_step := plan.schedule is not None), self.title, (self.title,)))
        if is_in_step:
            runner.work(*self.taking_turns(commands), scheduler=LockStep())
        else:
            runner.work(*commands)
