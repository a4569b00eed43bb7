"""`race`: copies of the program at once, in every order of their file operations that can differ."""

from typing import Any, NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, FileCall
from org_chaos.core.errors import NoPoint
from org_chaos.core.state import shown
from org_chaos.faults.copies import WITH, CopiesFault
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.faults.orders import changed_program, leads_from
from org_chaos.faults.points import mapping_gap
from org_chaos.runner.interleaver import Order, Scheduler
from org_chaos.runner.record import Run, Step
from org_chaos.spec.keys import Key, pairs, whole_number

_ORDER = pairs("a list of [turn, copy] pairs", whole_number(0).convert, whole_number(1).convert)


class _OutOfReach(NamedTuple):
    """In place of an order: those that cannot be brought about, and why."""

    reason: str


class Race(CopiesFault):
    """Each trial names the orders worth trying next, so the search goes from few switches to more."""

    kind = "race"
    summary = "Copies of `run` at once, interleaved at their file operations, reads and locks too."
    keys = (
        Key("copies", whole_number(2, 8), "How many run at once.", 2),
        WITH,
        Key("switches", whole_number(0, 8), "How often a copy that could go on is made to wait, at most.", 2),
        Key("order", _ORDER, "One exact interleaving, as a replay block gives it. That can fracture, but never hold."),
    )

    def sweep(self, control: Run) -> Sweep:
        first = Case(1, variant=self.settings["order"] or ())
        in_turn, scheduler = self._interleaved(first.variant)
        if not any(step.call.operation in CHANGES | LOCKS for step in in_turn.steps):
            hint = "; for copies that meet in a service, use load" * bool(self.stage.services)
            raise NoPoint(f"race has no point to fire at, because the copies change no file{hint}")
        if self.settings["order"] is not None:
            return Sweep([first], 1, pinned_by="order")
        gaps = (f"races that need more than {self.settings['switches']} switches", *mapping_gap(in_turn))
        cases = [first]
        if path := changed_program(scheduler.programs, scheduler.steps):
            reason = f"one copy executes {shown(path)} and another changes it, but race cannot switch at `execve`"
            cases.append(Case(2, variant=_OutOfReach(reason)))
        # With no switch, the copies run one after another, which shows nothing about a race.
        pin = None if self.settings["switches"] else "switches = 0"
        return Sweep(cases, len(cases), gaps, grows=True, pinned_by=pin)

    def _interleaved(self, order: Order) -> tuple[Run, Scheduler]:
        self.stage.reset()
        # The copies take turns, so each of them may need its own share of the time.
        limit = self.stage.limit("run") * (self.settings["copies"] if self.stage.experiment.timeout else 1)
        scheduler = Scheduler(self.stage.sandbox.rig, order, limit)
        return self.together(scheduler.carry_out(self.commands()), _as_told(scheduler.steps), 0), scheduler

    def provoke(self, control: Run, case: Case) -> Trial:
        if isinstance(case.variant, _OutOfReach):
            return Trial(control, "", fired=False, doubt=case.variant.reason)
        run, scheduler = self._interleaved(case.variant)
        trial = Trial(run, f"{self.settings['copies']} copies run at once")
        if self.settings["order"] is None:
            leads = leads_from(case.variant, scheduler.turns, scheduler.steps, self.settings["switches"])
            return trial._replace(leads=leads)
        return trial

    def pin(self, case: Case) -> dict[str, Any]:
        return {"at": None, "order": [list(pair) for pair in case.variant]}


def _as_told(steps: list[Step]) -> list[Step]:
    """Programs inspect nearly every file that they open. Blank that out where a step next to it says as much."""
    told = list(steps)
    for index, step in enumerate(steps):
        if step.call.operation == "inspect" and (
            _goes_with(step, steps[index - 1 : index], ("create", "empty"))
            or _goes_with(step, steps[index + 1 : index + 2], ("read", "inspect"))
        ):
            told[index] = step._replace(call=FileCall("pass"))
    return told


def _goes_with(step: Step, others: list[Step], operations: tuple[str, ...]) -> bool:
    return any((o.copy, o.call.path) == (step.copy, step.call.path) and o.call.operation in operations for o in others)
