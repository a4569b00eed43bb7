"""`pause`: one copy stands still while the others go on, as in a long garbage collection."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from org_chaos.core.cases import Case, Sweep
from org_chaos.core.effects import Injected, Missed, Overlapped, Paused
from org_chaos.core.errors import NoPoint
from org_chaos.core.plan import Choice, Plan
from org_chaos.core.trial import Trial
from org_chaos.runner.execution import Execution
from org_chaos.runner.interleaver import Interleaver
from org_chaos.runner.lanes import PER_THREAD, Held, Lane
from org_chaos.runner.observer import Command
from org_chaos.spec.keys import SECONDS, Key
from org_chaos.words import duration
from org_chaos.workloads.copies import Copies, Interleaving
from org_chaos.workloads.orders import contested_turns, turns_at_points

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Pause(Copies):
    """The copy that is to stand still goes first, so that it holds whatever can be held when it stops."""

    summary = "Copies as in `race`. One stands still before each step that concerns another, while the others go on."
    seconds = Key("seconds", SECONDS, "How long it stands still. Make it longer than your leases.", 2)

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        plans = []
        for copy in (1, self.copies) if self.other else (1,):
            history = runner.run(self, Plan(schedule=((0, copy),))).history
            self.require_steps(history, control)
            turns = history.of(Interleaving)[-1].op.turns
            own = [place for place, turn in enumerate(turns) if turn.mover % PER_THREAD == copy]
            contested = contested_turns(history, despite_locks=True)
            if len(own) * self.copies > len(turns):  # Another has given up early, as at a lease that is taken.
                contested |= turns_at_points(history)
            steps = [step for step, place in enumerate(own) if place in contested]
            plans += [Plan((("step", str(step)),), schedule=((0, copy),)) for step in steps]
        if not plans:
            raise NoPoint("pause has no point to fire at, because no step of one copy concerns another")
        cases = [
            Case(plan._replace(params=plan.params + others), point, ({"at": point},))
            for point, plan in enumerate(plans, 1)
            for others in ((), (("others", "late"),))
        ]
        gaps = (f"pauses longer than {duration(self.seconds)}", *self.gaps(runner))
        if self.experiment.depth > 1 and len(self.experiment.faults) > 1:
            gaps += ("a pause that follows another fault, as in the code that handles an error",)
        return Sweep(cases, len(plans), gaps, self.doubt(control))

    def overlap(self, runner: Runner, plan: Plan, commands: list[Command]) -> None:
        runner.record(Injected(Overlapped(is_scheduled=True)))
        assert plan.schedule
        params = dict(plan.params)
        stall = _Stall(plan.schedule, int(params.get("step", -1)), self.seconds, "others" in params)
        self.interleave(runner, commands, stall)
        if plan.params and not stall.has_begun:
            runner.record(Missed())


class _Stall(Interleaver):
    def __init__(self, schedule: tuple[Choice, ...], step: int, seconds: float, others_are_late: bool) -> None:
        """Others that are late go on only after `seconds`, and so find a lease expired at their first try."""
        super().__init__(schedule)
        self._copy, self._steps_left, self._seconds = schedule[0][1], step, seconds
        self._lateness = seconds * others_are_late
        self._until, self.has_begun = 0.0, False

    def _stands_still(self, lane: Lane) -> bool:
        if (left := self._until - time.monotonic()) <= 0:
            return False
        if self._lateness and left > self._seconds:
            return True
        is_awaited = not self._lateness or any(self._is_alive(copy) for copy in self._copies if copy != self._copy)
        return lane.copy == self._copy and is_awaited

    def _is_able(self, lane: Lane) -> bool:
        return not self._stands_still(lane) and super()._is_able(lane)

    def _next(self, execution: Execution) -> Lane | None:
        mover = super()._next(execution)
        if not mover or mover.copy != self._copy or self.has_begun:
            return mover
        self._steps_left -= 1
        if self._steps_left != -1:
            return mover
        self.turns.pop()
        self._until, self.has_begun = time.monotonic() + self._lateness + self._seconds, True
        execution.excuse(self._lateness + self._seconds)
        what = f"copy {self._copy} stands still for {'over ' * bool(self._lateness)}{duration(self._seconds)}"
        if pending := mover.next:
            step = pending.call if isinstance(pending, Held) else f"send {pending.exchange.message().subject}"
            title = f"{what} before it can {step}"
        execution.record(Injected(Paused(self._copy), title if pending else what, (what,)))
        return super()._next(execution)

    def _find_deadlock(self) -> bool:
        """The others may give up waiting for its lock meanwhile."""
        if time.monotonic() >= self._until:
            return super()._find_deadlock()
        self._deadlocked += [e for e in self._lanes.values() if isinstance(e.next, Held) and not self._stands_still(e)]
        return bool(self._deadlocked)
