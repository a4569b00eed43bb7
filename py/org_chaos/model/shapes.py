"""The known shapes of a flawed design, and the shape that each needs instead."""

from collections import Counter
from typing import NamedTuple

from org_chaos.model.machine import Copy, Machine
from org_chaos.model.search import Breach, Step, Tick
from org_chaos.model.spans import mending_span
from org_chaos.spec.expression import condition
from org_chaos.spec.model import Row
from org_chaos.words import listing


class Flaw(NamedTuple):
    cause: str
    explanation: str
    current: str
    required: str


def diagnose(machine: Machine, breach: Breach, tick: Tick) -> Flaw | None:
    if not breach.rule:
        return _abandoned(machine, breach) or _deadlock(machine, breach)
    if flaw := _repeated(machine, breach):
        return flaw
    span = mending_span(machine, breach, tick)
    return _divided(machine, breach, span) if span else _unguarded(machine, breach)


def _changed(machine: Machine, step: Step) -> set[str]:
    return {name for place, name in enumerate(machine.model.state) if step.before[place] != step.after[place]}


def _awaited(copy: Copy, breach: Breach) -> frozenset[str]:
    row = copy.next_row(breach.state)
    return condition(row.wait).reads if row else frozenset()


def _quoted(rows: list[Row]) -> str:
    return listing(f'"{row.name}"' for row in rows)


def _abandoned(machine: Machine, breach: Breach) -> Flaw | None:
    """A fault took away the row that would have ended the wait."""
    awaited = {name for copy in breach.stuck for name in _awaited(copy, breach)}
    for number, fault in enumerate(breach.trace):
        if fault.move.row or not (copy := fault.move.copy):
            continue
        lost = [row for row in copy.rows[fault.before[copy.place] :] if row.writes & awaited]
        if not lost:
            continue
        owed, release = {name for row in lost for name in row.writes} & awaited, _quoted(lost[-1:])
        earlier = (step for step in breach.trace[:number] if step.move.copy is copy)
        if taken := sorted(owed & {name for step in earlier for name in _changed(machine, step)}):
            return Flaw(
                "stale-lock",
                f"{copy.actor} stops while it holds {listing(taken)}, and only its own {release} gives that back.",
                f"{listing(taken)} outlives the {copy.actor} that set it",
                f"tie {listing(taken)} to the life of its owner: a lock that goes with its process or connection, "
                "or a lease with a fencing token",
            )
        return Flaw(
            "lost-hand-over",
            f"{copy.actor} stops before {release}, which others wait for and nobody else can do.",
            f"only {copy.actor} knows that {release} is still owed",
            f"record that {release} is owed in the step that commits to it, so that a survivor can finish or undo it",
        )
    return None


def _deadlock(machine: Machine, breach: Breach) -> Flaw | None:
    def holds_up(holder: Copy, waiter: Copy) -> bool:
        taken = {name for step in breach.trace if step.move.copy is holder for name in _changed(machine, step)}
        to_give = {name for row in holder.rows[breach.state[holder.place] :] for name in row.writes}
        return holder is not waiter and bool(taken & to_give & _awaited(waiter, breach))

    circle = breach.stuck
    while (inner := [waiter for waiter in circle if any(holds_up(other, waiter) for other in circle)]) != circle:
        circle = inner
    if not circle:
        return None
    names = listing(sorted({name for copy in circle for name in _awaited(copy, breach)}))
    return Flaw(
        "deadlock",
        f"Each of {listing(copy.name for copy in circle)} holds something that another of them waits for.",
        f"{names} are taken one by one, in an order that differs by actor",
        f"take {names} in one order that every actor follows, or all in one step",
    )


def _repeated(machine: Machine, breach: Breach) -> Flaw | None:
    """The second attempt made a change again that the first had made, and nothing had undone it."""
    assert breach.rule
    reads = breach.rule.reads
    effects = [step.move for step in breach.trace if step.move.copy and _changed(machine, step) & reads]
    twice = next((move for move, times in Counter(effects).items() if times > 1), None)
    if not twice or not twice.row or not twice.copy:
        return None
    written = twice.row.writes & reads
    if any(row.writes & written for row in twice.copy.rows[twice.position + 1 :]):
        return None  # A later row is meant to undo it, so the flaw is that this one was reached twice.
    step = _quoted([twice.row])
    return Flaw(
        "not-idempotent",
        f"When {twice.copy.actor} starts over, nothing tells {step} that it has already happened.",
        f"{step} takes effect on every attempt that reaches it",
        f"give the request a key that is the same on every attempt, and let {step} test and record that key "
        "in the step that has the effect",
    )


def _divided(machine: Machine, breach: Breach, span: list[Row]) -> Flaw:
    first, shared, steps = span[0], machine.model.written, _quoted(span)
    actor, mended = first.actor, " With those rows as one step, the model keeps this invariant."
    seen, later = (first.reads - first.writes) & shared, frozenset().union(*(row.writes for row in span[1:]))
    is_interrupted = any(not step.move.row for step in breach.trace)
    if is_interrupted or not seen:
        event = "can stop" if is_interrupted else "can be seen or overtaken"
        return Flaw(
            "no-commit-point",
            f"{actor} {event} in the middle of {steps}, with part of one change made.{mended}",
            f"{steps} take effect one by one",
            f"commit {steps} as one step: one transaction, in which an outside effect is an outbox entry "
            "that is delivered afterwards",
        )
    names = listing(sorted(seen))
    copied = first.writes - shared
    if any(seen & set(each.names) and each.value.reads & copied for row in span[1:] for each in row.assignments):
        return Flaw(
            "lost-update",
            f"{actor} writes back an old reading of {names}, over what changed during {steps}.{mended}",
            f"{names} is read in one step and written in another",
            f"change {listing(sorted(seen & later))} in one step: an update in place, or a compare-and-swap",
        )
    return Flaw(
        "check-then-act",
        f"{actor} acts on a reading of {names} that can go out of date during {steps}.{mended}",
        f"{names} is tested in one step and relied on in another",
        f"make {steps} one step: a conditional write, a unique key, or one lock over them",
    )


def _unguarded(machine: Machine, breach: Breach) -> Flaw | None:
    """An event fired that does not look at what an earlier one had made final."""
    assert breach.rule
    if len(breach.trace) < 2 or breach.rule.kind != "always" or breach.trace[-1].move.copy:
        return None
    *earlier, last = breach.trace
    event = last.move.row
    assert event
    for step in reversed(earlier):
        ignored = sorted((_changed(machine, step) & breach.rule.reads) - event.reads - event.writes)
        if ignored and step.move.row:
            other, names = _quoted([step.move.row]), listing(ignored)
            return Flaw(
                "unguarded-event",
                f'"{event.name}" can still happen after {other}, because its condition does not look at {names}.',
                f'"{event.name}" and {other} decide from different facts',
                f'let one fact decide both: test {names} in the step that makes "{event.name}" happen',
            )
    return None
