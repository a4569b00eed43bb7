"""What to try in one trial. A plan is plain JSON, and means the same in every worker and on every run."""

from collections import Counter
from typing import Literal, NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.history import Actor, History, Phase, Prompt, Reading, Result, Start
from org_chaos.core.message import Message

Action = str | int | float | tuple["Action", ...] | None
"""Which of a fault's variants: one of these, or a `NamedTuple` of them."""

Choice = tuple[int, int]
"""A turn, counted from 0, and the lane that is made to move then."""

Moment = Literal["before", "during", "after"]
"""Of an exchange, for the one who makes it."""

ANY = "\0"
"""In a subject, the part of a name that is made up."""


def fits(subject: str | None, shape: str) -> bool:
    start, _, end = shape.partition(ANY)
    return subject is not None and subject.startswith(start) and subject[len(start) :].endswith(end)


class Trigger(NamedTuple):
    """An event by its meaning, such as the first write to x, so that it is found in a run that takes another order."""

    phase: Phase
    attempt: int
    service: str  # That makes the call, or is asked.
    operation: str
    subject: str | None  # A path, or the verb of a request. None is any, for a name that differs from run to run.
    nth: int  # Among those with this operation and subject, or with its shape if it has an `ANY`.
    place: int  # Among those with this operation.

    def matches(self, seen: "Trigger") -> bool:
        return self[:4] == seen[:4] and (self.place == seen.place if self.subject is None else self[4:6] == seen[4:6])


class Injection(NamedTuple):
    fault: int  # Its place among the experiment's faults.
    trigger: Trigger
    action: Action = None
    moment: Moment | None = None


class Plan(NamedTuple):
    """The empty plan is the control."""

    params: tuple[tuple[str, str], ...] = ()  # How the workload differs from the control's.
    injections: tuple[Injection, ...] = ()  # In the order in which they strike.
    schedule: tuple[Choice, ...] | None = None  # None leaves the order to the machine.

    def then(self, injection: Injection) -> "Plan":
        return self._replace(injections=(*self.injections, injection))

    @property
    def is_scheduled(self) -> bool:
        return self.schedule is not None

    @property
    def depth(self) -> int:
        """How many faults it holds. A schedule counts as the first."""
        return self.is_scheduled + len(self.injections)

    @property
    def parent(self) -> "Plan":
        """Without the last fault."""
        return self._replace(injections=self.injections[:-1])


class Namer:
    """Gives the events of one command their triggers, as they come."""

    def __init__(self, phase: Phase, attempt: int) -> None:
        self._command = phase, attempt
        self._counts: Counter[tuple[str, ...]] = Counter()

    def name(self, actor: Actor, op: object) -> Trigger | None:
        if isinstance(op, FileCall):  # The new name of a rename is less often made up than the old.
            meaning = actor.service, str(op.operation), op.to or op.path
        elif isinstance(op, Message):
            # Services talk among themselves at their own pace, which must not shift the count of another's requests.
            operation = f"request from {actor.service}" if actor.service and not actor.copy else "request"
            meaning = op.service, operation, "" if op.is_nameless else op.verb
        elif moment := _MOMENTS.get(type(op)):
            meaning = "", moment, ""
        else:
            return None
        counts = self._counts
        counts[meaning] += 1
        counts[meaning[:2]] += 1
        return Trigger(*self._command, *meaning, counts[meaning], counts[meaning[:2]])

    def has_reached(self, trigger: Trigger, seen: Trigger) -> bool:
        """`seen` is the latest that it has named."""
        if not (shape := trigger.subject) or ANY not in shape:
            return trigger.matches(seen)
        if trigger[:4] != seen[:4] or seen.place < trigger.nth or not fits(seen.subject, shape):
            return False
        alike = (n for key, n in self._counts.items() if key[:2] == seen[2:4] and key[2:] and fits(key[2], shape))
        return sum(alike) == trigger.nth


_MOMENTS: dict[type, str] = {Start: "start", Prompt: "prompt", Reading: "reading", Result: "end"}


def triggers(history: History) -> dict[int, Trigger]:
    """For each event that a fault can wait for, by its place."""
    found, namer = {}, Namer("", 0)
    for event in history:
        if isinstance(event.op, Start):
            namer = Namer(event.phase, event.op.attempt)
        if trigger := namer.name(event.actor, event.op):
            found[event.invoked] = trigger
    return found
