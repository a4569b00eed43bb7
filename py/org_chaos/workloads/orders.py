"""From one interleaving to those that are worth trying next.

This is dynamic partial-order reduction with a bound on preemptions: a switch is tried only before a step that conflicts
with a later step of another copy. Invariant: an order that is skipped differs from one that is tried only in steps
that do not conflict, or needs more switches than the bound.
"""

import hashlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, ON_NAMES, FileCall
from org_chaos.core.history import History
from org_chaos.core.plan import Choice
from org_chaos.core.state import is_within
from org_chaos.runner.interleaver import Turn
from org_chaos.syscalls.programs import Program

Order = tuple[Choice, ...]


class Move(NamedTuple):
    call: FileCall
    copy: int
    blocked: bool


def moves_of(history: History) -> list[Move]:
    return [Move(e.op._replace(blocked=False), e.actor.copy, e.op.blocked) for e in history.of(FileCall)]


def switches_in(turns: list[Turn]) -> int:
    return sum(_is_switch(turn, turn.mover) for turn in turns)


def departures(order: Order, turns: list[Turn], steps: list[Move], most: int) -> Iterator[Order]:
    """Orders that leave this one at one turn. A switch before a step that no later step depends on changes nothing."""
    contested, forced, switches = _contested(steps, _won_locks(turns, steps)), dict(order), 0
    for index, turn in enumerate(turns):
        following = turns[index + 1].step if index + 1 < len(turns) else len(steps)
        matters = turn.yielded or not contested.isdisjoint(range(turn.step, following))
        for other in turn.able if index not in forced else ():
            is_switch = _is_switch(turn, other)
            if other != turn.mover and (matters or not is_switch) and switches + is_switch <= most:
                yield (*(pair for pair in order if pair[0] < index), (index, other))
        switches += _is_switch(turn, turn.mover)


def changed_program(programs: set[Program], steps: list[Move]) -> str | None:
    """A file that one copy executes and another changes. No order can put a switch just before `execve`."""
    for program in sorted(programs):
        for call in (step.call for step in steps if step.copy != program.copy):
            is_harmless = program.is_script and call.operation == "rename" and call.to == program.path
            if call.operation != "touch" and not is_harmless and _disturbs(call, FileCall("read", program.path)):
                return program.path
    return None


def _is_switch(turn: Turn, mover: int) -> bool:
    """Whether it goes against what the copies would do by themselves: go on, but give way after a sleep."""
    return bool(turn.previous) and len(turn.able) > 1 and (mover == turn.previous) == turn.yielded


def _plain(call: FileCall) -> FileCall:
    """Without what has no bearing on a conflict."""
    return call if call.operation in LOCKS else FileCall(call.operation, call.path, call.to, twin=call.twin)


def likeness(steps: list[Move]) -> bytes:
    """Equal for interleavings in which each copy takes the same steps, and conflicting ones come in the same order."""
    latest: dict[int, dict[FileCall, int]] = {}  # For each copy, which of its steps last made each call.
    stories: dict[int, list[object]] = {}
    for step in steps:
        call, copy = step.call, step.copy
        others = sorted((who, calls) for who, calls in latest.items() if who != copy)
        after = [(who, max((at for c, at in calls.items() if _conflict(call, c)), default=0)) for who, calls in others]
        stories.setdefault(copy, []).append((call._replace(twin=0), [cause for cause in after if cause[1]]))
        latest.setdefault(copy, {})[_plain(call)] = len(stories[copy])
    return hashlib.sha256(ascii(sorted(stories.items())).encode()).digest()


def _won_locks(turns: list[Turn], steps: list[Move]) -> set[int]:
    """The steps that got a lock without waiting, which a later step gives back.

    A switch before that later step shows what another copy does when it is refused the lock.
    """
    won, unlocks, tried = set(), set[tuple[int, FileCall]](), {turn.step for turn in turns if turn.won_lock}
    for index, step in reversed(list(enumerate(steps))):
        if step.call.operation == "unlock":
            unlocks.add((step.copy, step.call))
        elif index in tried and any(copy == step.copy and _conflict(step.call, call) for copy, call in unlocks):
            won.add(index)
    return won


def _contested(steps: list[Move], won: set[int]) -> set[int]:
    """The steps that conflict with a later one that another copy could have taken before them."""
    held, contested = _held_locks(steps, won), set()
    coming: dict[int, dict[FileCall, int]] = {}  # For each copy, where it next makes each call.
    barred: dict[tuple[int, FileCall], int] = {}  # For a copy and a lock, its next step that needs the lock to be free.
    for index, step in reversed(list(enumerate(steps))):
        for copy, calls in ((copy, calls) for copy, calls in coming.items() if copy != step.copy):
            # A copy that is let in gets no further than its first need of a lock that this one holds.
            stuck = min((barred.get((copy, lock), len(steps)) for lock in held[index]), default=len(steps))
            if any(at < stuck and _conflict(step.call, call) for call, at in calls.items()):
                contested.add(index)
        coming.setdefault(step.copy, {})[_plain(step.call)] = index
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
        if call.operation == "lock" and (index in won or (call.waits and not step.blocked)):
            held[copy] = locks | {call}
        elif call.operation in ("unlock", "share"):
            held[copy] = frozenset(lock for lock in locks if lock.path != call.path)
        elif call.operation in ON_NAMES:  # The name may lead to another file now, with a lock of its own.
            held = {who: frozenset(lock for lock in own if lock.path not in call.paths) for who, own in held.items()}
    return before


def _conflict(one: FileCall, other: FileCall) -> bool:
    """Whether the order of two calls can matter."""
    operations = {one.operation, other.operation}
    if not operations & LOCKS:
        return _disturbs(one, other) or _disturbs(other, one)
    compatible = operations in ({"share"}, {"probe"}, {"unlock"})
    return operations <= LOCKS and one.path == other.path and not compatible and _overlap(one, other)


def _overlap(one: FileCall, other: FileCall) -> bool:
    """A size of 0 reaches to the end of the file."""
    return not any(a.size and (a.offset or 0) + a.size <= (b.offset or 0) for a, b in ((one, other), (other, one)))


def _disturbs(change: FileCall, other: FileCall) -> bool:
    if change.operation not in CHANGES:
        return False
    if change.operation in ("chmod", "label") and any(is_within(path, change.path) for path in other.paths):
        return True  # Permissions decide whether a file opens, and whether anything in a folder does.
    if change.operation not in ON_NAMES:
        is_same_file = change.path in other.paths or (change.twin != 0 and change.twin == other.twin)
        return is_same_file and other.operation != "open"
    return any(
        f"{theirs}/".startswith(f"{ours}/")
        or (other.operation in ("list", "rmdir") and theirs == os.path.dirname(ours))
        for ours in change.paths
        for theirs in other.paths
    )
