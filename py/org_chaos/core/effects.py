"""What was done to a trial, by kind. Checkers and causes match on these types, never on a fault's name or words."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from org_chaos.core.curve import Curve
from org_chaos.core.state import Entry, State


class Injected(NamedTuple):
    """In a history: a fault has struck, or the workload differs from the control's."""

    effect: object  # One of the records below, or a fault's own.
    title: str = ""  # For "title → result". Empty if it only follows from an earlier one.
    lines: tuple[str, ...] = ()  # Its own lines in a trace.
    on: int | None = None  # The call or message that it struck.
    fate: str = ""  # What became of that, for the end of its line.


class Missed(NamedTuple):
    """In a history: the plan could not be carried out. With a reason, that keeps the experiment from holding."""

    reason: str = ""


class Unfelt(NamedTuple):
    """In a history: a fault has struck, and nothing has met it. If that is so in all its trials, they show nothing."""

    effect: type
    reason: str


class Killed(NamedTuple):
    service: str = ""  # As in the next two: empty if it struck the command.


class Signalled(NamedTuple):
    number: int
    service: str = ""


class Failed(NamedTuple):
    error: str
    service: str = ""
    taken: int | None = None  # The bytes of a short write.


class Lost(NamedTuple):
    """What a power cut took. Numbers are places in the history."""

    service: str = ""
    with_names: State = {}  # noqa: RUF012 - The files if only data had been lost.
    whole: Mapping[str, Entry] = {}  # For each file that lost data, what it should hold.
    data: Mapping[str, int] = {}  # Files that lost data, each with its last write.
    names: tuple[int, ...] = ()  # Calls whose change of a name was undone.
    has_unsynced_data: bool = False
    failed_syncs: Mapping[str, int] = {}  # Of the files that lost data, those whose sync had failed.
    intact: State = {}  # noqa: RUF012 - The files if nothing had been lost.


class Rerun(NamedTuple):
    """`run` is to be started again."""


class HungUp(NamedTuple):
    signal: int | None  # That the terminal sends.
    ends_input: bool


class Damaged(NamedTuple):
    path: str
    entry: Entry | None


class Absent(NamedTuple):
    dependency: str


class Limited(NamedTuple):
    allowance: str


class Unanswered(NamedTuple):
    service: str
    was_killed: bool = False


class Spoiled(NamedTuple):
    """What came back from a service is not its reply."""

    service: str
    how: Literal["lost", "cut", "garbled", "error"]


class Duplicated(NamedTuple):
    service: str


class Slowed(NamedTuple):
    service: str
    in_pieces: bool = False


class Partitioned(NamedTuple):
    service: str  # Or several, in words.


class Healed(NamedTuple):
    """A fault that lasted is over."""


class Jumped(NamedTuple):
    """The wall clock has."""

    seconds: float
    service: str = ""


class Overlapped(NamedTuple):
    is_scheduled: bool


class Paused(NamedTuple):
    copy: int


class Measured(NamedTuple):
    curves: tuple[Curve, ...] = ()
    steep: Curve | None = None  # One that grows faster than it may.
    within: str = ""


class Varied(NamedTuple):
    names: tuple[str, ...]


class Typed(NamedTuple):
    value: str


class Regenerated(NamedTuple):
    changed: tuple[str, ...] = ()
    difference: str = ""  # Between answers that should be the same.


class Upgraded(NamedTuple):
    revision: str
    data: tuple[str, ...]
