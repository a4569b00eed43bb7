"""Running copies of a program one file operation at a time, in an order that can be repeated.

Only one copy moves at any moment. It goes on until it ends, sleeps or has to wait, unless the schedule says otherwise.
"""

import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.history import Actor
from org_chaos.core.plan import Choice
from org_chaos.core.trial import Tap
from org_chaos.process.process import Process
from org_chaos.runner.execution import IDLE_GRACE, Execution
from org_chaos.runner.scheduler import Scheduler, Step
from org_chaos.syscalls import proc
from org_chaos.syscalls.programs import Program, programs_seen
from org_chaos.syscalls.race_calls import RACE_RULES, decode_for_race, was_granted, would_wait
from org_chaos.syscalls.seccomp import Rule, Stop

_SILENCE = 0.05  # A copy that has not run for this long waits for something that we cannot see.
_SPINS = 100  # A copy that repeats a fruitless call this often is polling.


class Turn(NamedTuple):
    mover: int
    able: tuple[int, ...]
    previous: int  # Who moved before, if it could have gone on; else 0.
    yielded: bool  # It slept or polled.
    step: int  # The number of calls before this turn. One system call can be several.
    won_lock: bool = False  # It tried for a lock without waiting, and got it.


class _Copy:
    def __init__(self, number: int, process: Process) -> None:
        self.number, self.process = number, process
        self.next: tuple[Stop, FileCall] | None = None
        self.asleep = False
        self.locked: set[str] = set()
        self.threads: set[int] = set()  # Those that have taken a step.
        self.fruitless: Counter[FileCall] = Counter()
        self.moved_at = self._looked_at = time.monotonic()
        self._rest_mark: object = None

    @property
    def is_alive(self) -> bool:
        """Children that outlive the command count, until they have been silent for a while."""
        process = self.process
        silent = time.monotonic() - max(process.exited_at, self.moved_at)
        return process.status is None or bool(self.next) or (process.has_tapped_children and silent < IDLE_GRACE)

    def watch_anew(self) -> None:
        self._looked_at, self._rest_mark = time.monotonic(), None

    def has_settled(self) -> bool:
        """Whether it is about to take a step, has ended, or waits for something else."""
        if self.next or not self.is_alive:
            return True
        if time.monotonic() - self._looked_at < _SILENCE:
            return False
        earlier, self._looked_at = self._rest_mark, time.monotonic()
        self._rest_mark = proc.rest_mark([self.process.id, *proc.descendants(self.process.id)])
        return bool(earlier) and earlier == self._rest_mark


class Interleaver(Scheduler):
    patience = _SILENCE
    is_transparent = False  # A copy that polls for ever must reach its time limit.

    def __init__(self, schedule: Sequence[Choice]) -> None:
        self._forced = dict(schedule)
        self._copies: list[_Copy] = []
        self._moving: list[_Copy] = []  # No turn is given until these have settled.
        self._moved: tuple[_Copy, Stop, FileCall] | None = None
        self._deadlocked: deque[_Copy] = deque()
        self._yielded = False
        self.turns: list[Turn] = []
        self.programs: set[Program] = set()

    def rules(self, tap: Tap) -> tuple[Rule, ...]:
        return RACE_RULES

    def is_busy(self, execution: Execution) -> bool:
        return bool(execution.running) or any(copy.is_alive for copy in self._copies)

    def pick(self, execution: Execution) -> Step | None:
        if not self._copies:
            self._copies = [_Copy(actor.copy, process) for actor, process in execution.commands.items()]
            self._moving = list(self._copies)
        while not self._deadlocked:
            self._sort_stops(execution)
            self._moving = [copy for copy in self._moving if not copy.has_settled()]
            if self._moving:
                return None
            self._review_move()
            if able := [c for c in self._copies if (c.asleep and c.is_alive) or (c.next and not would_wait(*c.next))]:
                if step := self._move(execution, self._give_turn(execution, able)):
                    return step
            elif (living := [copy for copy in self._copies if copy.is_alive]) and all(copy.next for copy in living):
                self._deadlocked += living  # They may wait in the kernel, where a deadline of theirs can fire.
            else:
                return None
        step = self._step(execution, self._deadlocked.popleft())
        return step._replace(calls=[*step.calls[:-1], step.calls[-1]._replace(blocked=True)])

    def _give_turn(self, execution: Execution, able: list[_Copy]) -> _Copy:
        last = self._copies[self.turns[-1].mover - 1 if self.turns else -1]
        previous = last if self.turns and last in able else None
        next_in_line = min(able, key=lambda copy: (copy.number - last.number - 1) % len(self._copies))
        by_itself = previous if previous and not self._yielded else next_in_line
        mover = next((copy for copy in able if copy.number == self._forced.get(len(self.turns))), by_itself)
        numbers, calls = tuple(copy.number for copy in able), execution.history.count(FileCall)
        self.turns.append(Turn(mover.number, numbers, previous.number if previous else 0, self._yielded, calls))
        return mover

    def _move(self, execution: Execution, copy: _Copy) -> Step | None:
        """The turn of a copy that is asleep goes to waking up."""
        step = None if copy.asleep else self._step(execution, copy)
        self._yielded = copy.asleep = bool(step and step.calls[-1].operation == "sleep")
        if not copy.asleep:
            self._moving, self._moved = [copy], step and (copy, step.stop, step.calls[-1])
            copy.watch_anew()
        return step

    def _review_move(self) -> None:
        if not self._moved:
            return
        (copy, stop, call), self._moved = self._moved, None
        if call.operation in ("lock", "share") and not call.waits and was_granted(stop, call):
            self.turns[-1] = self.turns[-1]._replace(won_lock=True)
        if call.operation in CHANGES:
            copy.fruitless.clear()
        copy.fruitless[call] += call.operation != "read"
        if copy.fruitless[call] >= _SPINS:
            self._yielded = True
            copy.fruitless.clear()

    def _step(self, execution: Execution, copy: _Copy) -> Step:
        assert copy.next
        stop, copy.next = copy.next[0], None
        # What the call is about to do may have changed while it waited.
        calls = decode_for_race(execution.sandbox.decoder, stop, copy.locked) or [FileCall("pass")]
        if calls[-1].operation in ("lock", "share"):
            copy.locked.add(calls[-1].path)
        copy.threads.add(stop.thread)
        copy.moved_at = time.monotonic()
        return Step(Actor("", copy.number, stop.thread), stop, calls)

    def _sort_stops(self, execution: Execution) -> None:
        """Let through all that is not a step, until each copy has one waiting."""
        decoder = execution.sandbox.decoder
        for copy in self._copies:
            while copy.process.stops and not copy.next:
                stop = copy.process.stops.popleft()
                self.programs |= programs_seen(decoder, stop, copy.number)
                call = calls[-1] if (calls := decode_for_race(decoder, stop, copy.locked)) else None
                if call and call.operation == "sync":
                    stop.answer()
                elif not call or (call.operation == "sleep" and _is_background(stop, copy)):
                    stop.proceed()
                else:
                    copy.next = stop, call


def _is_background(stop: Stop, copy: _Copy) -> bool:
    """A runtime's own threads sleep all the time, which says nothing about the program."""
    return stop.thread not in copy.threads and len(proc.threads(stop.thread)) > 1
