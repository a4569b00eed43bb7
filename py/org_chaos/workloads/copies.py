"""Several copies of `run`, whose control is one after another."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, FileCall
from org_chaos.core.errors import NoPoint
from org_chaos.core.history import History
from org_chaos.core.message import Bypass, Message
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial
from org_chaos.runner.interleaver import GaveUp, Interleaver, Turn
from org_chaos.runner.observer import Command
from org_chaos.spec.keys import COMMAND, NAME, Key, whole_number
from org_chaos.syscalls.programs import Program
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Interleaving(NamedTuple):
    """In a history: how the copies took turns."""

    turns: list[Turn]
    programs: set[Program]
    services: frozenset[str]  # Those whose threads took turns too.
    awaits_faults: bool  # Whether they are to strike in this order.


class Copies(Variation):
    copies = Key("copies", whole_number(2, 8), "How many run at once.", 2)
    other = Key("with", COMMAND, "Another command, which the last copy runs in place of `run`.")
    target = Key("target", NAME, "A service outside the project, such as a database, whose threads are reordered too.")
    takes_faults = True

    @property
    def orders_services(self) -> bool:
        return True

    def objection(self) -> str | None:
        if "atomic" in self.experiment.invariants:
            return f"{self.kind} cannot be judged by `atomic`, as copies have no one result; use `observe` or a `check`"
        return super().objection()

    def perform(self, runner: Runner, plan: Plan) -> None:
        if plan.schedule is not None and self.orders_services:
            tap, ordered = runner.fixture.tap, self._ordered(runner)
            runner.fixture.tap = tap._replace(victims=tap.victims | ordered, orders=True)
        self.set_up(runner, plan)
        commands = self._commands(runner)
        if (order := dict(plan.params).get("serially")) is None and plan != Plan():
            self.overlap(runner, plan, list(commands.values()))
            return
        for number in commands if order is None else map(int, order.split()):
            runner.work(commands[number])

    def excuse(self, trial: Trial) -> str:
        if not (gave_up := trial.history.last(GaveUp)):
            return ""
        return (
            f"{self.kind} held the request {gave_up.request} back for longer than its client waits, and the trial then "
            "failed; give the client a longer timeout here, and test its timeouts with `freeze`"
        )

    def repeat(self, runner: Runner) -> None:
        for command in self._commands(runner).values():
            runner.work(command)

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        raise NotImplementedError

    def interleave(self, runner: Runner, commands: list[Command], interleaver: Interleaver) -> None:
        runner.work(*self.taking_turns(commands), scheduler=interleaver)
        tap = runner.trial.tap
        runner.record(Interleaving(interleaver.turns, interleaver.programs, tap.victims, self.experiment.depth > 1))

    def taking_turns(self, commands: list[Command]) -> list[Command]:
        """Each may need its own share of a `timeout`. A limit that comes from the control has all shares in it."""
        return [command._replace(slowdown=self.copies if self.experiment.timeout else 2) for command in commands]

    def require_steps(self, history: History, control: Trial) -> None:
        if not history.count(Message) and not any(e.op.operation in CHANGES | LOCKS for e in history.of(FileCall)):
            because = "the copies change no file" + " and ask no service" * bool(self.experiment.services)
            raise NoPoint(self.doubt(control) or f"{self.kind} has no point to fire at, because {because}")

    def doubt(self, control: Trial) -> str:
        return next((event.op.doubt(self.kind) for event in control.history.of(Bypass)), "")

    def gaps(self, runner: Runner) -> tuple[str, ...]:
        gap = "a switch between two threads of {} that make no call in between"
        after_faults = ("switches in the middle of handling a fault",) * (self.experiment.depth > 1)
        return *map(gap.format, sorted(self._ordered(runner))), *after_faults

    @property
    def title(self) -> str:
        return f"{self.copies} copies run at once"

    def _commands(self, runner: Runner) -> dict[int, Command]:
        texts = [self.experiment.run] * (self.copies - 1) + [self.other or self.experiment.run]
        return {n: Command(text, runner.fixture.env | {"CHAOS_COPY": str(n)}, n) for n, text in enumerate(texts, 1)}

    def _ordered(self, runner: Runner) -> frozenset[str]:
        """The tap must be there from a service's start, so the first trial starts them once to look at them."""
        services = runner.services
        if any(service.runs_own_code is None for service in services.values()):
            from org_chaos.runner.own_code import runs_own_code

            if not all(service.is_launched for service in services.values()):
                runner.fixture.bare()
            for service in services.values():
                service.runs_own_code = runs_own_code(service, runner.sandbox.decoder)
        return frozenset(name for name, service in services.items() if service.runs_own_code or name == self.target)
