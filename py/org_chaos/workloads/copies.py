"""Several copies of `run`, whose control is one after another. `load` starts a crowd of them at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from org_chaos.core.cases import Case, Sweep
from org_chaos.core.effects import (
    Injected,
    Overlapped,
)
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial
from org_chaos.runner.observer import Command
from org_chaos.spec.keys import (
    COMMAND,
    Key,
    whole_number,
)
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_ROUNDS = 3  # Nobody chooses the order, so one round may be lucky.


class Copies(Variation):
    copies = Key("copies", whole_number(2, 8), "How many run at once.", 2)
    other = Key("with", COMMAND, "Another command, which the last copy runs in place of `run`.")

    def objection(self) -> str | None:
        if "atomic" in self.experiment.invariants:
            return f"{self.kind} cannot be judged by `atomic`, as copies have no one result; use `observe` or a `check`"
        if self.experiment.dialogue:
            return f"{self.kind} cannot share one `dialogue` among copies; pipe the answers in instead"
        return super().objection()

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        texts = [self.experiment.run] * (self.copies - 1) + [self.other or self.experiment.run]
        env = runner.fixture.env
        commands = {n: Command(text, env | {"CHAOS_COPY": str(n)}, n) for n, text in enumerate(texts, 1)}
        if (order := dict(plan.params).get("serially")) is None and plan != Plan():
            self.overlap(runner, plan, list(commands.values()))
            return
        for number in commands if order is None else map(int, order.split()):
            runner.work(commands[number])

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        raise NotImplementedError

    @property
    def title(self) -> str:
        return f"{self.copies} copies run at once"


class Load(Copies):
    summary = f"Many copies of `run` at once, unscheduled, {_ROUNDS} times."
    copies = Key("copies", whole_number(2, 500), "How many run at once.", 20)

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        cases = [Case(Plan((("round", str(number)),))) for number in range(_ROUNDS)]
        return Sweep(cases, 1, ("orders that `load` did not meet",))

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        runner.record(Injected(Overlapped(is_scheduled=False), self.title, (self.title,)))
        runner.work(*commands)
