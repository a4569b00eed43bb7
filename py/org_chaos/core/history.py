"""The one record of a trial: who did what, in which phase, in one order."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar, cast

from org_chaos.core.state import State

Op = TypeVar("Op")
Op_co = TypeVar("Op_co", covariant=True)

KILLED = 137

Phase = str
"""The key of the command that is running: `setup`, `run`, `recover`, `check`, or a checker's own, such as `observe`."""

RESTART: Phase = "restart"
"""What a service does as it is started again. It is recorded, but no fault strikes it."""


class Actor(NamedTuple):
    service: str = ""  # Empty for a command.
    copy: int = 0  # From 1, if there are several.
    thread: int = 0


class Event(NamedTuple, Generic[Op_co]):
    """Time is logical: `invoked` is the event's place in its history.

    `op` is a `FileCall`, a `Message`, an `Injected`, one of the records below, or what a checker has read.
    """

    actor: Actor
    phase: Phase
    op: Op_co
    invoked: int
    completed: int | None  # None if it never took effect, or got no answer.
    changes: State | None = None  # The files that changed between the last snapshot and this event.


class Start(NamedTuple):
    attempt: int = 1  # Among the starts of this phase's command.


class Output(NamedTuple):
    stdout: bytes = b""
    stderr: bytes = b""


class Prompt(NamedTuple):
    text: str


class Reading(NamedTuple):
    """The command reads the wall clock again, and has made no other point since it last did."""


class Exit(NamedTuple):
    """The command's own process has ended. Its children may go on."""

    status: int


class Result(NamedTuple):
    """A command and its children have ended."""

    status: int = 0
    stdout: bytes = b""
    stderr: bytes = b""
    seconds: float = 0
    signalled: bool = False
    killed: bool = False  # By a fault.
    hung_after: float = 0  # The time limit that it passed, if it did.
    survivors: tuple[str, ...] = ()  # Command lines of processes that stayed behind.
    contacted: frozenset[str] = frozenset()  # The services that got a connection or a request.

    @property
    def hung(self) -> bool:
        return bool(self.hung_after)

    @property
    def output(self) -> str:
        return (self.stdout + self.stderr).decode(errors="replace")


class Outage(NamedTuple):
    """A service is not there."""

    summary: str
    log: str = ""
    is_hang: bool = False


class History:
    """Events in their order, with an index by the type of `op`, so that no question has to pass over all of them."""

    def __init__(self, events: Iterable[Event[object]] = ()) -> None:
        self._events = list(events)
        self._places: dict[type, list[int]] = {}
        for event in self._events:
            self._places.setdefault(type(event.op), []).append(event.invoked)

    def __len__(self) -> int:
        return len(self._events)

    def __iter__(self) -> Iterator[Event[object]]:
        return iter(self._events)

    def __getitem__(self, place: int) -> Event[object]:
        return self._events[place]

    def record(self, phase: Phase, op: Op, actor: Actor = Actor(), changes: State | None = None) -> Event[Op]:
        now = len(self._events)
        self._events.append(event := Event(actor, phase, op, now, now, changes))
        self._places.setdefault(type(op), []).append(now)
        return event

    def amend(self, event: Event[object]) -> None:
        """Put a later version of an event in its place."""
        self._events[event.invoked] = event

    def drop_last(self) -> None:
        self._places[type(self._events.pop().op)].pop()

    def of(self, kind: type[Op], phase: Phase | None = None) -> list[Event[Op]]:
        events = (self._events[place] for place in self._places.get(kind, ()))
        return cast("list[Event[Op]]", [event for event in events if phase in (None, event.phase)])

    def last(self, kind: type[Op], phase: Phase | None = None) -> Op | None:
        return events[-1].op if (events := self.of(kind, phase)) else None

    def count(self, kind: type) -> int:
        return len(self._places.get(kind, ()))

    def between(self, start: int, stop: int | None = None) -> list[Event[object]]:
        return self._events[start:stop]

    def until(self, stop: int) -> "History":
        """A new history with the events before that place."""
        earlier = History()
        earlier._events = self._events[:stop]
        earlier._places = {kind: places[: bisect_left(places, stop)] for kind, places in self._places.items()}
        return earlier
