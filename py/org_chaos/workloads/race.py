"""`race`: copies of the program at once, in every order of their file operations that can differ."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, FileCall, mapping_gap
from org_chaos.core.cases import Case, Leads, Pin, Sweep
from org_chaos.core.effects import (
    Injected,
    Overlapped,
)
from org_chaos.core.errors import NoPoint
from org_chaos.core.plan import Choice, Plan
from org_chaos.core.state import shown
from org_chaos.core.trial import Trial
from org_chaos.runner.interleaver import Interleaver, Turn
from org_chaos.runner.observer import Command
from org_chaos.spec.keys import (
    Key,
    pairs,
    whole_number,
)
from org_chaos.syscalls.programs import Program
from org_chaos.workloads.copies import Copies
from org_chaos.workloads.orders import changed_program, departures, likeness, moves_of, switches_in

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_ORDER = pairs("a list of [turn, copy] pairs", whole_number(0).convert, whole_number(1).convert)


class Interleaving(NamedTuple):
    turns: list[Turn]
    programs: set[Program]


class Race(Copies):
    """Each trial names the orders worth trying next, so the search goes from few switches to more."""

    summary = "Copies of `run` at once, interleaved at their file operations, reads and locks too."
    switches = Key("switches", whole_number(0, 8), "How often a copy that could go on is made to wait, at most.", 2)
    order = Key(
        "order", _ORDER, "One exact interleaving, as a replay block gives it. That can fracture, but never hold."
    )

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        first = self._case(self.order or ())
        history = runner.run(self, first.plan).history
        calls = [event.op for event in history.of(FileCall)]
        if not any(call.operation in CHANGES | LOCKS for call in calls):
            hint = "; for copies that meet in a service, use load" * bool(runner.services)
            raise NoPoint(f"race has no point to fire at, because the copies change no file{hint}")
        if self.order is not None:
            return Sweep([first], 1, doubt=self.pinned_by("order"))
        # With no switch, the copies run one after another, which shows nothing about a race.
        doubt = "" if self.switches else self.pinned_by("switches = 0")
        if path := changed_program(history.of(Interleaving)[-1].op.programs, moves_of(history)):
            doubt = f"one copy executes {shown(path)} and another changes it, but race cannot switch at `execve`"
        gaps = (f"races that need more than {self.switches} switches", *mapping_gap(calls))
        return Sweep([first], 1, gaps, doubt, grows=True)

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        runner.record(Injected(Overlapped(is_scheduled=True), self.title))
        # The copies take turns, so each of them may need its own share of the time.
        shares, interleaver = self.copies if self.experiment.timeout else 1, Interleaver(plan.schedule or ())
        runner.work(*(command._replace(slowdown=shares) for command in commands), scheduler=interleaver)
        runner.record(Interleaving(interleaver.turns, interleaver.programs))

    def leads(self, trial: Trial) -> Leads | None:
        if self.order is not None:
            return None
        turns, moves = trial.history.of(Interleaving)[-1].op.turns, moves_of(trial.history)
        orders = departures(trial.plan.schedule or (), turns, moves, self.switches)
        return Leads(tuple(map(self._case, orders)), likeness(moves), switches_in(turns))

    def pin(self, plan: Plan) -> Pin:
        return {"at": None, "order": [list(choice) for choice in plan.schedule or ()]}

    def _case(self, schedule: tuple[Choice, ...]) -> Case:
        return Case(plan := Plan(schedule=schedule), pins=(self.pin(plan),))
