"""Running copies of a program one file operation at a time, in an order that can be repeated.

Only one copy moves at any moment. It goes on until it ends, sleeps or has to wait, unless the order says otherwise.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.errors import NoEvidence
from org_chaos.core.limits import MAX_POINTS
from org_chaos.process.process import Process
from org_chaos.runner.execution import IDLE_GRACE, Rig, outcome_of
from org_chaos.runner.record import Run, Step
from org_chaos.syscalls import proc
from org_chaos.syscalls.programs import Program, programs_seen
from org_chaos.syscalls.race_calls import RACE_RULES, decode_for_race, was_granted, would_wait
from org_chaos.syscalls.seccomp import Stop

Order = tuple[tuple[int, int], ...]
"""The turns, counted from 0, at which a copy is made to move that would not have moved by itself."""

_SILENCE = 0.05  # A copy that has not run for this long waits for something that we cannot see.
_SPINS = 100  # A copy that repeats a fruitless call this often is polling.


class Turn(NamedTuple):
    mover: int
    able: tuple[int, ...]
    previous: int  # Who moved before, if it could have gone on; else 0.
    yielded: bool  # It slept or polled.
    step: int  # The number of steps before this turn. One system call can be several.
    won_lock: bool = False  # It tried for a lock without waiting, and got it.


@dataclass(eq=False)
class _Copy:
    number: int
    process: Process
    next: tuple[Stop, FileCall] | None = None
    asleep: bool = False
    locked: set[str] = field(default_factory=set)
    threads: set[int] = field(default_factory=set)  # Those that have taken a step.
    fruitless: Counter[FileCall] = field(default_factory=Counter)
    moved_at: float = 0

    @property
    def is_alive(self) -> bool:
        """Children that outlive the command count, until they have been silent for a while."""
        process = self.process
        silent = time.monotonic() - max(process.exited_at, self.moved_at)
        return process.status is None or bool(self.next) or (process.has_tapped_children and silent < IDLE_GRACE)


class Scheduler:
    def __init__(self, rig: Rig, order: Order, limit: float) -> None:
        self._rig, self._forced = rig, dict(order)
        self._deadline = time.monotonic() + limit
        self._copies: list[_Copy] = []
        self.steps: list[Step] = []
        self.turns: list[Turn] = []
        self.programs: set[Program] = set()

    def carry_out(self, commands: list[tuple[str, dict[str, str]]]) -> list[Run]:
        supervisor = self._rig.supervisor
        try:
            for number, (command, env) in enumerate(commands, 1):
                self._copies.append(_Copy(number, supervisor.spawn(command, env, RACE_RULES)))
            for copy in self._copies:
                self._await(copy)
            self._interleave()
            for copy in self._copies:
                copy.process.drain()
            return [outcome_of(copy.process, Run(hung=copy.process.status is None)) for copy in self._copies]
        finally:
            supervisor.end()

    def _interleave(self) -> None:
        last, yielded = self._copies[-1], False
        while any(copy.is_alive for copy in self._copies) and time.monotonic() < self._deadline:
            able = [c for c in self._copies if (c.asleep and c.is_alive) or (c.next and not would_wait(*c.next))]
            if not able:
                self._wait_for_anyone()
                continue
            previous = last if self.turns and last in able else None
            next_in_line = min(able, key=lambda copy: (copy.number - last.number - 1) % len(self._copies))
            wished = self._forced.get(len(self.turns))
            by_itself = previous if previous and not yielded else next_in_line
            last = next((copy for copy in able if copy.number == wished), by_itself)
            numbers = tuple(copy.number for copy in able)
            self.turns.append(Turn(last.number, numbers, previous.number if previous else 0, yielded, len(self.steps)))
            yielded = self._move(last)

    def _move(self, copy: _Copy) -> bool:
        """Give a copy its turn, and say whether it then yields."""
        if copy.asleep:
            copy.asleep = False
            self._await(copy)
            return False
        assert copy.next
        stop, call = copy.next[0], self._step(copy)
        if call.operation == "sleep":
            copy.asleep = True
            return True
        self._await(copy)
        if call.operation in ("lock", "share") and not call.waits and was_granted(stop, call):
            self.turns[-1] = self.turns[-1]._replace(won_lock=True)
        if call.operation in CHANGES:
            copy.fruitless.clear()
        copy.fruitless[call] += call.operation != "read"
        if is_polling := copy.fruitless[call] >= _SPINS:
            copy.fruitless.clear()
        return is_polling

    def _step(self, copy: _Copy) -> FileCall:
        assert copy.next
        stop, copy.next = copy.next[0], None
        # What the call is about to do may have changed while it waited.
        calls = decode_for_race(self._rig.decoder, stop, copy.locked) or [FileCall("pass")]
        if len(self.steps) >= MAX_POINTS:
            raise NoEvidence(f"the copies passed the limit of {MAX_POINTS:,} file operations; give them less work")
        for call in calls:
            self.steps.append(Step(call, (0, 0), copy=copy.number))
            self._rig.loans.check_call(call)
            self._rig.count_step(copy.process, stop)
        call = calls[-1]
        if call.operation in ("lock", "share"):
            copy.locked.add(call.path)
        copy.threads.add(stop.thread)
        copy.moved_at = time.monotonic()
        stop.proceed()
        return call

    def _await(self, copy: _Copy) -> None:
        """Return when the copy is about to take a step, has ended, or waits for something else."""
        resting, since = None, time.monotonic()
        self._sort_stops()
        while not copy.next and copy.is_alive and time.monotonic() < self._deadline:
            self._rig.supervisor.wait(_SILENCE)
            self._sort_stops()
            if not copy.next and time.monotonic() - since >= _SILENCE:
                mark = proc.rest_mark([copy.process.id, *proc.descendants(copy.process.id)])
                if mark and mark == resting:
                    return
                resting, since = mark, time.monotonic()

    def _sort_stops(self) -> None:
        """Let through all that is not a step, until each copy has one waiting."""
        for copy in self._copies:
            while copy.process.stops and not copy.next:
                stop = copy.process.stops.popleft()
                self.programs |= programs_seen(self._rig.decoder, stop, copy.number)
                calls = decode_for_race(self._rig.decoder, stop, copy.locked)
                call = calls[-1] if calls else None
                if call and call.operation == "sync":
                    stop.answer()
                elif not call or (call.operation == "sleep" and _is_background(stop, copy)):
                    stop.proceed()
                else:
                    copy.next = stop, call

    def _wait_for_anyone(self) -> None:
        """Nobody can move. If all wait for locks, let them wait in the kernel, where a deadline of theirs can fire."""
        self._rig.supervisor.wait(_SILENCE)
        self._sort_stops()
        living = [copy for copy in self._copies if copy.is_alive]
        if all(copy.next and would_wait(*copy.next) for copy in living):
            for copy in living:
                self._step(copy)
                self.steps[-1] = self.steps[-1]._replace(result="it has to wait")


def _is_background(stop: Stop, copy: _Copy) -> bool:
    """A runtime's own threads sleep all the time, which says nothing about the program."""
    return stop.thread not in copy.threads and len(proc.threads(stop.thread)) > 1
