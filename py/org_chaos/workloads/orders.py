"""From one interleaving to those that are worth trying next.

This is dynamic partial-order reduction with a bound on preemptions: a switch is tried only before a step that conflicts
with a later step of another lane. Invariant: an order that is skipped differs from one that is tried only in steps
that do not conflict, or needs more switches than the bound.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from org_chaos.core.access import accesses
from org_chaos.core.calls import CHANGES, ON_NAMES, FileCall
from org_chaos.core.history import Event, History
from org_chaos.core.message import Message
from org_chaos.core.plan import Choice
from org_chaos.runner.interleaver import Turn
from org_chaos.workloads.conflicts import Step, conflict, disturbs, plain, request_of
from org_chaos.workloads.copies import Interleaving

Order = tuple[Choice, ...]


class Move(NamedTuple):
    call: Step
    copy: int  # Its lane.
    turn: int
    blocked: bool = False


def moves_of(history: History) -> list[Move]:
    """Each step belongs to the turn in which it was taken. A lane that is let go in a deadlock has no turn."""
    turns, _, services, _ = history.of(Interleaving)[-1].op
    places, moves = [turn.place for turn in turns], []
    for event in _scheduled(history):
        op, turn = event.op, bisect_right(places, event.invoked) - 1
        if isinstance(op, FileCall) and op.operation != "sync":
            lane = event.actor.copy if op.blocked else turns[turn].mover
            moves.append(Move(op._replace(blocked=False), lane, turn, op.blocked))
        elif isinstance(op, Message) and op.request and event.actor.service in ("", *services):
            moves.append(Move(request_of(op, op.service in services), turns[turn].mover, turn))
    return moves


def _scheduled(history: History) -> Sequence[Event[object]]:
    ending = history.of(Interleaving)[-1]
    return history.between(ending.op.turns[0].place, ending.invoked) if ending.op.turns else ()


def switches_in(turns: list[Turn]) -> int:
    return sum(_is_switch(turn, turn.mover) for turn in turns)


def contested_turns(history: History, despite_locks: bool = False) -> set[int]:
    """Those with a step that conflicts with a later step of another lane."""
    turns, steps = history.of(Interleaving)[-1].op.turns, moves_of(history)
    return {steps[index].turn for index in _contested(steps, _won_locks(turns, steps), despite_locks)}


def turns_at_points(history: History) -> set[int]:
    """Those with a change, a sync or a request. They matter where the others may do more than this history shows."""
    places = [turn.place for turn in history.of(Interleaving)[-1].op.turns]
    return {bisect_right(places, event.invoked) - 1 for event in filter(_is_point, _scheduled(history))}


def _is_point(event: Event[object]) -> bool:
    if isinstance(op := event.op, FileCall):
        return op.operation in CHANGES or op.operation == "sync"
    return isinstance(op, Message) and bool(accesses(op))


def departures(order: Order, history: History, most: int) -> Iterator[Order]:
    """Orders that leave this one at one turn. A switch before a step that no later step depends on changes nothing."""
    contested, forced, switches = contested_turns(history), dict(order), 0
    if history.of(Interleaving)[-1].op.awaits_faults:  # The handler of a fault may touch anything.
        contested |= turns_at_points(history)
    for index, turn in enumerate(history.of(Interleaving)[-1].op.turns):
        matters = turn.yielded or index in contested
        for other in turn.able if index not in forced else ():
            is_switch = _is_switch(turn, other)
            if other != turn.mover and (matters or not is_switch) and switches + is_switch <= most:
                yield (*(pair for pair in order if pair[0] < index), (index, other))
        switches += _is_switch(turn, turn.mover)


def changed_program(history: History) -> str | None:
    """A file that one copy executes and another changes. No order can put a switch just before `execve`."""
    for program in sorted(history.of(Interleaving)[-1].op.programs):
        for call in (event.op for event in history.of(FileCall) if event.actor.copy != program.copy):
            is_harmless = program.is_script and call.operation == "rename" and call.to == program.path
            if call.operation != "touch" and not is_harmless and disturbs(call, FileCall("read", program.path)):
                return program.path
    return None


def _is_switch(turn: Turn, mover: int) -> bool:
    """Whether it goes against what the copies would do by themselves: go on, but give way after a sleep."""
    return bool(turn.previous) and len(turn.able) > 1 and (mover == turn.previous) == turn.yielded


def likeness(steps: list[Move]) -> bytes:
    """Equal for interleavings in which each copy takes the same steps, and conflicting ones come in the same order."""
    latest: dict[int, dict[Step, int]] = {}  # For each copy, which of its steps last made each call.
    stories: dict[int, list[object]] = {}
    for step in steps:
        call, copy = step.call, step.copy
        others = sorted((who, calls) for who, calls in latest.items() if who != copy)
        after = [(who, max((at for c, at in calls.items() if conflict(call, c)), default=0)) for who, calls in others]
        stories.setdefault(copy, []).append(
            (call._replace(twin=0) if isinstance(call, FileCall) else call, [cause for cause in after if cause[1]])
        )
        latest.setdefault(copy, {})[plain(call)] = len(stories[copy])
    return hashlib.sha256(ascii(sorted(stories.items())).encode()).digest()


def _won_locks(turns: list[Turn], steps: list[Move]) -> set[int]:
    """The steps that got a lock without waiting, which a later step gives back.

    A switch before that later step shows what another copy does when it is refused the lock.
    """
    won, unlocks, tried = (
        set(),
        set[tuple[int, FileCall]](),
        {place for place, turn in enumerate(turns) if turn.won_lock},
    )
    for index, step in reversed(list(enumerate(steps))):
        if not isinstance(step.call, FileCall):
            continue
        if step.call.operation == "unlock":
            unlocks.add((step.copy, step.call))
        elif step.turn in tried and any(copy == step.copy and conflict(step.call, call) for copy, call in unlocks):
            won.add(index)
    return won


def _contested(steps: list[Move], won: set[int], despite_locks: bool) -> set[int]:
    """The steps that conflict with a later one that another copy could have taken before them."""
    held, contested = _held_locks(steps, won), set()
    coming: dict[int, dict[Step, int]] = {}  # For each copy, where it next makes each call.
    barred: dict[tuple[int, FileCall], int] = {}  # For a copy and a lock, its next step that needs the lock to be free.
    for index, step in reversed(list(enumerate(steps))):
        for copy, calls in ((copy, calls) for copy, calls in coming.items() if copy != step.copy):
            # A copy that is let in gets no further than its first need of a lock that this one holds.
            stuck = min(
                (barred.get((copy, lock), len(steps)) for lock in held[index] if not despite_locks), default=len(steps)
            )
            if any(at < stuck and conflict(step.call, call) for call, at in calls.items()):
                contested.add(index)
        coming.setdefault(step.copy, {})[plain(step.call)] = index
        if not isinstance(step.call, FileCall):
            continue
        if index in won:  # The try itself is made even if the lock is taken.
            barred[step.copy, step.call._replace(operation="lock")] = index + 1
        elif step.call.waits:
            barred[step.copy, step.call] = index
    return contested


def _held_locks(steps: list[Move], won: set[int]) -> list[frozenset[FileCall]]:
    """Before each step, the exclusive locks that its copy is sure to hold."""
    held: dict[int, frozenset[FileCall]] = {}
    before = []
    for index, step in enumerate(steps):
        call, copy = step.call, step.copy
        before.append(locks := held.get(copy, frozenset()))
        if not isinstance(call, FileCall):
            continue
        if call.operation == "lock" and (index in won or (call.waits and not step.blocked)):
            held[copy] = locks | {call}
        elif call.operation in ("unlock", "share"):
            held[copy] = frozenset(lock for lock in locks if lock.path != call.path)
        elif call.operation in ON_NAMES:  # The name may lead to another file now, with a lock of its own.
            held = {who: frozenset(lock for lock in own if lock.path not in call.paths) for who, own in held.items()}
    return before
