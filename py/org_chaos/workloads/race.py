"""`race`: copies of the program at once, in every order of their steps that can differ."""

from __future__ import annotations

from typing import TYPE_CHECKING

from org_chaos.core.calls import FileCall, mapping_gap
from org_chaos.core.cases import Case, Leads, Pin, Sweep
from org_chaos.core.effects import (
    Injected,
    Overlapped,
)
from org_chaos.core.plan import Choice, Plan
from org_chaos.core.state import shown
from org_chaos.core.trial import Trial
from org_chaos.runner.interleaver import Interleaver
from org_chaos.runner.lockstep import LockStep
from org_chaos.runner.observer import Command
from org_chaos.spec.keys import (
    Key,
    pairs,
    whole_number,
)
from org_chaos.words import count
from org_chaos.workloads.copies import Copies, Interleaving
from org_chaos.workloads.orders import changed_program, departures, likeness, moves_of, switches_in

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_ORDER = pairs("a list of [turn, copy] pairs", whole_number(0).convert, whole_number(1).convert)


class Race(Copies):
    """Each trial names the orders worth trying next, so the search goes from few switches to more."""

    summary = "Copies of `run` at once, interleaved at their file operations, locks and requests, thread by thread."
    switches = Key("switches", whole_number(0, 8), "The most interruptions of running copies in one trial.", 2)
    turns = Key("turns", _ORDER, "Pins one order, for a replay: pairs of a step and the thread that moves then.")
    order = Key("order", _ORDER, "Like `turns`, but it counts only file operations, as older reports do.")

    @property
    def orders_services(self) -> bool:
        return self.order is None

    def objection(self) -> str | None:
        if self.order is not None and self.turns is not None:
            return "`order` and `turns` each pin one interleaving; remove one of them"
        return super().objection()

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        first = self._case(self.turns or self.order or ())
        history = runner.run(self, first.plan).history
        self.require_steps(history, control)
        if self._pin_key:
            return Sweep([first], 1, doubt=self.pinned_by(self._pin_key))
        # With no switch, the copies run one after another, which shows nothing about a race.
        doubt = self.doubt(control) if self.switches else self.pinned_by("switches = 0")
        if path := changed_program(history):
            doubt = f"one copy executes {shown(path)} and another changes it, but race cannot switch at `execve`"
        mapped = mapping_gap(event.op for event in history.of(FileCall))
        gaps = (
            f"races that need more than {count(self.switches, 'interruption')} of a copy",
            *mapped,
            *self.gaps(runner),
        )
        cases = [first, self._in_step] if self._ordered(runner) and self.switches else [first]
        return Sweep(cases, len(cases), gaps, doubt, grows=True)

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        runner.record(Injected(Overlapped(is_scheduled=True), self.title))
        searched = Interleaver(plan.schedule or (), by_thread=self.order is None)
        self.interleave(runner, commands, LockStep() if plan.params else searched)

    def leads(self, trial: Trial) -> Leads | None:
        if self._pin_key or trial.plan.params:
            return None
        history = trial.history
        orders = departures(trial.plan.schedule or (), history, self.switches)
        cost = switches_in(history.of(Interleaving)[-1].op.turns)
        return Leads(tuple(map(self._case, orders)), likeness(moves_of(history)), cost)

    def pin(self, plan: Plan) -> Pin:
        if plan.params:
            return {"kind": "load", "copies": self.copies, "switches": None, "at": 1}
        return {"at": None, self._pin_key or "turns": [list(choice) for choice in plan.schedule or ()]}

    @property
    def _in_step(self) -> Case:
        """A wait in an event loop is no step. Only here does a request arrive while a service waits so for another."""
        return Case(plan := Plan((("in step", "1"),), schedule=()), 2, (self.pin(plan),))

    @property
    def _pin_key(self) -> str:
        return "order" if self.order is not None else "turns" if self.turns is not None else ""

    def _case(self, schedule: tuple[Choice, ...]) -> Case:
        return Case(plan := Plan(schedule=schedule), pins=(self.pin(plan),))
