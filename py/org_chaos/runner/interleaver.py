"""Running copies of a program one step at a time, in an order that can be repeated.

A step is a file operation, a lock or a request, of a copy or of a service that the tap holds. Only one lane moves at
any moment. It goes on until it ends, sleeps or has to wait, unless the schedule says otherwise. Invariant: when a turn
is given, every thread waits at a step or sleeps, so the lanes that can move do not depend on chance.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.history import Actor
from org_chaos.core.plan import Choice
from org_chaos.core.trial import Tap
from org_chaos.process.process import Process
from org_chaos.runner.execution import BUSY_GRACE, IDLE_GRACE, Execution
from org_chaos.runner.lanes import Held, Lane, Lanes, Pending, Withheld
from org_chaos.runner.scheduler import Scheduler, Step
from org_chaos.syscalls import proc
from org_chaos.syscalls.programs import Program, programs_seen
from org_chaos.syscalls.race_calls import RACE_RULES, decode_for_race, was_granted, would_wait
from org_chaos.syscalls.seccomp import Rule

if TYPE_CHECKING:
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link

_TICK, _IDLE_TICK = 0.001, 0.02
_AWAKE_WITHIN = 0.25  # Seconds that a lane gets to come out of its sleep, before it counts as blocked.
_BUSY_PATIENCE = 1.0  # After this, only the copy that has moved must come to rest, and not if it is at a step.
_SHORTEST_TIMEOUT = 0.05  # A client that closes sooner has not been waiting for a reply.
_AFTER_TURNS = 50  # For services, once the copies have ended.
_SPINS, _POLLS = 100, 3  # A lane that repeats a fruitless call, or a request and its answer, this often is polling.


class Turn(NamedTuple):
    mover: int  # A lane, as are the next two.
    able: tuple[int, ...]
    previous: int  # Which would go on by itself; 0 if none would.
    yielded: bool  # It slept or polled.
    place: int  # In the history.
    won_lock: bool = False  # It tried for a lock without waiting, and got it.


class GaveUp(NamedTuple):
    """In a history: a client stopped waiting for a request that the scheduler was holding back."""

    request: str


def _at_rest(pending: Pending) -> Pending:
    if isinstance(pending, Withheld) and not pending.awaited_since and not pending.link.client.is_abandoned:
        return pending._replace(awaited_since=time.monotonic())
    return pending


class Interleaver(Scheduler):
    is_transparent = False  # A copy that polls for ever must reach its time limit.
    silence = 0.02  # A lane that has come to no step, and has not run for this long, waits for something else.

    def __init__(self, schedule: Sequence[Choice] = (), by_thread: bool = True) -> None:
        """Without `by_thread`, the steps are only the calls of the copies, and each copy has one lane."""
        self._forced, self._by_thread = dict(schedule), by_thread
        self._copies: dict[int, Process] = {}
        self._lanes = Lanes([], by_thread)
        self._arrivals: list[Pending] = []
        self._moving: list[Lane] = []  # No turn is given until these have settled.
        self._moved: tuple[Lane, Pending] | None = None
        self._moved_at = self._stirred_at = time.monotonic()
        self._silence, self._rest_mark = 0.0, proc.rest_mark([])
        self._deadlocked: deque[Lane] = deque()
        self._yielded = self._is_idle = False
        self._ended_at: tuple[int, float] | None = None
        self._locked: dict[Actor, set[str]] = {}
        self._threads: set[int] = set()  # Those that have taken a step.
        self.turns: list[Turn] = []
        self.programs: set[Program] = set()

    def rules(self, tap: Tap) -> tuple[Rule, ...]:
        return RACE_RULES

    def is_busy(self, execution: Execution) -> bool:
        """A service may go on with a request after it has answered. That ends once all its lanes sleep or wait."""
        if execution.running or any(map(self._is_alive, self._copies)):
            return True
        turns, moment = self._ended_at = self._ended_at or (len(self.turns), time.monotonic())
        is_over = len(self.turns) - turns > _AFTER_TURNS or time.monotonic() - moment > BUSY_GRACE
        return not (self._is_idle or is_over or execution.tap.victims <= {""})

    def gates(self) -> bool:
        return self._by_thread

    def withholds(self, execution: Execution, caller: Actor, link: Link, exchange: Exchange) -> bool:
        if is_step := not caller.service or caller.service in execution.tap.victims:
            self._arrivals.append(Withheld(caller._replace(copy=0) if caller.service else caller, link, exchange))
        return is_step

    def let_go(self, execution: Execution) -> None:
        for pending in (*self._arrivals, *(lane.next for lane in self._lanes.values())):
            if isinstance(pending, Withheld):
                pending.link.resume()
            elif pending and pending.actor.service:
                execution.process_of(pending.actor).stops.append(pending.stop)

    def pick(self, execution: Execution) -> Step | None:
        if not self._copies:
            self._copies = {actor.copy: process for actor, process in execution.commands.items()}
            self._lanes = Lanes(list(self._copies), self._by_thread)
            self._watch(list(self._lanes.values()), self.silence)
        while not self._deadlocked:
            self._sort_stops(execution)
            if not self._has_settled(execution):
                return None
            self._arrivals = self._lanes.place(list(map(_at_rest, self._arrivals)), self._last_mover)
            self._review_move()
            if mover := self._next(execution):
                if step := self._move(execution, mover):
                    return step
            elif not any(map(self._is_alive, self._copies)):
                self._is_idle = True
                return None
            elif not self._find_deadlock():
                self.patience = _IDLE_TICK
                return None
        step = self._step(execution, self._deadlocked.popleft())
        return step and step._replace(calls=[*step.calls[:-1], step.calls[-1]._replace(blocked=True)])

    @property
    def _last_mover(self) -> Lane | None:
        return self._lanes[self.turns[-1].mover] if self.turns else None

    def _is_alive(self, copy: int) -> bool:
        """Children that outlive the command count, until they have been silent for a while."""
        if not (process := self._copies.get(copy)) or process.status is None:
            return True
        silent = time.monotonic() - max(process.exited_at, self._moved_at)
        waiting = (lane.next for lane in self._lanes.values() if lane.copy == copy)
        has_step = any(waiting) or any(pending.actor.copy == copy for pending in self._arrivals)
        return has_step or (process.has_tapped_children and silent < IDLE_GRACE)

    def _is_able(self, lane: Lane) -> bool:
        if lane.asleep:
            return any(map(self._is_alive, [lane.copy] if lane.copy else self._copies))
        return bool(lane.next) and not (isinstance(lane.next, Held) and would_wait(lane.next.stop, lane.next.call))

    def _next(self, execution: Execution) -> Lane | None:
        """The lane whose turn it is, if any can move."""
        if not (able := sorted(filter(self._is_able, self._lanes.values()), key=self._distance)):
            return None
        last = self._last_mover
        previous = last if last in able else next((lane for lane in able if last and lane.copy == last.copy), None)
        by_itself = previous if previous and not self._yielded else able[0]
        mover = next((lane for lane in able if lane.number == self._forced.get(len(self.turns))), by_itself)
        numbers = tuple(sorted(lane.number for lane in able))
        place = len(execution.history)
        self.turns.append(Turn(mover.number, numbers, previous.number if previous else 0, self._yielded, place))
        return mover

    def _distance(self, lane: Lane) -> tuple[bool, int]:
        """In a ring that begins after the lane that has moved last."""
        return lane.number <= (self.turns[-1].mover if self.turns else 0), lane.number

    def _find_deadlock(self) -> bool:
        """Those that wait for each other's locks may do so in the kernel, where a deadline of theirs can fire."""
        stuck = [lane for lane in self._lanes.values() if isinstance(lane.next, Held)]
        if {lane.copy for lane in stuck} >= set(filter(self._is_alive, self._copies)):
            self._deadlocked += stuck
        return bool(self._deadlocked)

    def _move(self, execution: Execution, lane: Lane) -> Step | None:
        """The turn of a lane that is asleep goes to waking up."""
        if lane.asleep or not (pending := lane.next):
            self._yielded = lane.asleep = False
            self._watch([lane], 0 if lane.next else _AWAKE_WITHIN)
            return None
        step = self._step(execution, lane)
        self._yielded = lane.asleep = bool(step and step.calls[-1].operation == "sleep")
        if not lane.asleep:
            self._moved = lane, Held(pending.actor, step.stop, step.calls[-1]) if step else pending
            self._watch([lane], self.silence)
        return step

    def _step(self, execution: Execution, lane: Lane) -> Step | None:
        """A request goes its way at once."""
        pending, lane.next, self._moved_at = lane.next, None, time.monotonic()
        assert pending
        actor = pending.actor._replace(copy=lane.copy)
        if isinstance(pending, Withheld):
            waited = self._moved_at - (pending.awaited_since or self._moved_at)
            if waited > _SHORTEST_TIMEOUT and pending.link.client.is_abandoned:
                execution.record(GaveUp(pending.exchange.message().subject))
            lane.requests.append(pending.exchange)
            pending.link.caller = actor
            pending.link.resume()
            return None
        # What the call is about to do may have changed while it waited.
        locked = self._locked[pending.actor._replace(thread=0)]
        calls = decode_for_race(execution.sandbox.decoder, pending.stop, locked) or [FileCall("pass")]
        if calls[-1].operation in ("lock", "share"):
            locked.add(calls[-1].path)
        self._threads.add(actor.thread)
        return Step(actor, pending.stop, calls)

    def _watch(self, lanes: list[Lane], silence: float) -> None:
        self._moving, self._silence, self._rest_mark = lanes, silence, None
        self._moved_at = self._stirred_at = time.monotonic()

    def _has_settled(self, execution: Execution) -> bool:
        """Whether each lane that has moved is about to take a step, has ended, or waits for something else."""
        if not self._moving and not self._arrivals:
            return True
        now, self.patience = time.monotonic(), _TICK
        arrived = {pending.actor.copy for pending in self._arrivals}
        missing = [lane for lane in self._moving if arrived.isdisjoint((lane.copy, 0)) and self._is_alive(lane.copy)]
        if missing and (left := self._stirred_at + max(self._silence, _TICK) - now) > 0:
            self.patience = left
            return False
        is_late = now - self._moved_at > _BUSY_PATIENCE
        waiting = (*self._arrivals, *(lane.next for lane in self._lanes.values()))
        held = {pending.stop.thread for pending in waiting if isinstance(pending, Held)}
        processes = self._processes_of(missing) if is_late else self._concerned(execution)
        earlier, self._rest_mark = self._rest_mark, proc.rest_mark(processes, held)
        if self._rest_mark is None:
            self.patience = min(_IDLE_TICK, _TICK + (now - self._moved_at) / 10)  # Each look costs the others time.
            return False
        # One look can miss work that is handed from thread to thread, or through the proxy.
        is_sure = earlier == self._rest_mark or not (missing or execution.services)
        if (not is_sure or execution.sandbox.supervisor.wait(0)) and not (is_late and (is_sure or not missing)):
            self.patience = 0
            return False
        self._moving = []
        return True

    def _concerned(self, execution: Execution) -> list[int]:
        """The processes that a step may have set going."""
        return proc.descendants()

    def _processes_of(self, lanes: list[Lane]) -> list[int]:
        leaders = [self._copies[lane.copy].id for lane in lanes if lane.copy]
        return [process for leader in leaders for process in (leader, *proc.descendants(leader))]

    def _review_move(self) -> None:
        if not self._moved:
            return
        (lane, done), self._moved = self._moved, None
        if isinstance(done, Withheld):
            lane.fruitless[story := (*done.exchange.words, done.exchange.request, done.exchange.reply)] += 1
            is_polling = lane.fruitless[story] >= _POLLS
        else:
            call = done.call
            if call.operation in ("lock", "share") and not call.waits and was_granted(done.stop, call):
                self.turns[-1] = self.turns[-1]._replace(won_lock=True)
            if call.operation in CHANGES:
                lane.fruitless.clear()
            lane.fruitless[call] += call.operation != "read"
            is_polling = lane.fruitless[call] >= _SPINS
        if is_polling:
            self._yielded = True
            lane.fruitless.clear()

    def _sort_stops(self, execution: Execution) -> None:
        """Let through all that is not a step."""
        decoder = execution.sandbox.decoder
        for owner, process in execution.tapped:
            while process.stops:
                stop = process.stops.popleft()
                self.programs |= programs_seen(decoder, stop, owner.copy) if owner.copy else set()
                calls = decode_for_race(decoder, stop, self._locked.setdefault(owner, set()))
                if calls and calls[-1].operation == "sync" and not self._by_thread:
                    stop.answer()
                elif calls and self._is_step(calls[-1], stop.thread):
                    self._arrivals.append(Held(owner._replace(thread=stop.thread), stop, calls[-1]))
                else:
                    stop.proceed()
                if not calls and any(lane.copy == owner.copy for lane in self._moving):
                    self._stirred_at = time.monotonic()

    def _is_step(self, call: FileCall, thread: int) -> bool:
        """A runtime's own threads sleep all the time, which says nothing about the program."""
        return call.operation != "sleep" or thread in self._threads or len(proc.threads(thread)) == 1
