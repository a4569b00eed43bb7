"""What one command did."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.state import State, is_noise

if TYPE_CHECKING:
    from org_chaos.net.exchange import Exchange

KILLED = 137


class Step(NamedTuple):
    """The moment just before a call."""

    call: FileCall
    printed: tuple[int, int]  # Bytes of output and of errors so far.
    status: int | None = None  # Set once the command has exited and only its children go on.
    copy: int = 0  # In a race, whose step it is.
    result: str = ""  # What a fault made of the call.
    heard: int = 0  # Exchanges with services that had begun by then.


class Run:
    def __init__(self, status: int = 0, seconds: float = 0, hung: bool = False) -> None:
        self.status, self.seconds, self.hung = status, seconds, hung
        self.stdout = self.stderr = b""
        self.signalled = False
        self.survivors: tuple[str, ...] = ()  # Command lines of processes that stayed behind.
        self.answered = 0  # Prompts of a dialogue.
        self.steps: list[Step] = []
        self.changes: list[State] = []  # Seen on arriving at each step, and last at the end.
        self.foreign: set[tuple[int, str]] = set()  # Steps, each with a path that somebody else changed after it.
        self.copies: tuple[Run, ...] = ()
        self.cut_off: Step | None = None  # The one before which a service was killed, while the command went on.
        self.exchanges: list[Exchange] = []
        self.contacted: frozenset[str] = frozenset()  # The services that got a connection or a request.

    def copy(self) -> Run:
        """Its lists are shared, so replace one, and do not change it."""
        twin = Run()
        vars(twin).update(vars(self))
        return twin

    @property
    def output(self) -> str:
        return (self.stdout + self.stderr).decode(errors="replace")

    def until(self, index: int) -> Run:
        """This run, had it been killed before step `index`. An index past the last step means after its exit."""
        if index >= len(self.steps):
            return self
        step, killed = self.steps[index], self.copy()
        killed.status, killed.signalled = KILLED if step.status is None else step.status, step.status is None
        killed.stdout, killed.stderr = self.stdout[: step.printed[0]], self.stderr[: step.printed[1]]
        killed.steps, killed.changes, killed.survivors = self.steps[:index], self.changes[: index + 1], ()
        return killed

    def followed_by(self, second: Run) -> Run:
        """Both runs as one, which ends as the second does."""
        out, err, heard = len(self.stdout), len(self.stderr), len(self.exchanges)
        both = second.copy()
        both.stdout, both.stderr = self.stdout + second.stdout, self.stderr + second.stderr
        both.steps = self.steps + [
            step._replace(printed=(out + step.printed[0], err + step.printed[1]), heard=heard + step.heard)
            for step in second.steps
        ]
        both.exchanges = self.exchanges + [exchange.after_printing(out) for exchange in second.exchanges]
        both.changes, both.cut_off = [], None
        return both

    def moment(self, index: int) -> tuple[int, ...]:
        """All that a check can learn about a kill before step `index`, apart from the files."""
        if index >= len(self.steps):
            return len(self.stdout), len(self.stderr), self.status, len(self.exchanges)
        step = self.steps[index]
        return *step.printed, KILLED if step.status is None else step.status, step.heard


class Timeline:
    """The state at any step of a recorded run. Going forward costs only the changes on the way."""

    def __init__(self, run: Run) -> None:
        self._changes = run.changes
        self._state: State = {}
        self._applied = 0

    def at(self, index: int) -> State:
        if index + 1 < self._applied:
            self._state, self._applied = {}, 0
        for changes in self._changes[self._applied : index + 1]:
            self._state.update(changes)
        self._applied = index + 1
        return dict(self._state)


def fingerprints(run: Run, before: State) -> Iterator[int]:
    """A number for the state at each step, and at the end. Equal states get equal numbers."""
    state, total, touches = dict(before), 0, 0
    for index, changes in enumerate(run.changes):
        for path, entry in changes.items():
            if not is_noise(path):
                old, state[path] = state[path], entry
                total += hash((path, entry and entry.essence)) - hash((path, old and old.essence))
        # Times count only where the program sets them on purpose.
        touches += bool(index and changes and run.steps[index - 1].call.operation == "touch")
        yield hash((total, touches))
