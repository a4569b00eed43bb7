"""One plan, carried out, and what is found in it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from org_chaos.core.calls import FileCall
from org_chaos.core.effects import HungUp, Injected, Killed, Missed, Signalled, Unfelt
from org_chaos.core.history import Event, History, Phase, Result, Start
from org_chaos.core.plan import Plan
from org_chaos.core.state import State

T = TypeVar("T")


class Tap(NamedTuple):
    """What a trial records of file operations."""

    victims: frozenset[str] = frozenset()  # Services whose calls are seen, and "" for the command.
    reads: bool = False
    snapshots: int = 0  # The files are recorded at up to this many calls.
    is_optional: bool = True  # It only adds to a trace, so a system without it will do.
    closes: bool = False
    orders: bool = False  # The victims' looks, locks and sleeps are held too.
    clocks: frozenset[str] = frozenset()  # Those whose wall clock can be moved, named as the victims are.

    @staticmethod
    def of_all(taps: "Sequence[Tap]") -> "Tap":
        """One that sees what any of them does."""
        return Tap(
            victims=frozenset(victim for tap in taps for victim in tap.victims),
            reads=any(tap.reads for tap in taps),
            snapshots=max((tap.snapshots for tap in taps), default=0),
            is_optional=all(tap.is_optional for tap in taps),
            closes=any(tap.closes for tap in taps),
            clocks=frozenset(victim for tap in taps for victim in tap.clocks),
        )


class Trial:
    def __init__(self, plan: Plan, history: History, floor: State, success: tuple[int, ...] = (0,)) -> None:
        self.plan, self.history, self.success = plan, history, success
        self.floor = floor  # The files after `setup`.
        self.tap = Tap()
        self.variables: Mapping[str, str] = {}  # What its workload adds to the environment.
        self.left: State = {}  # On top of those, as the last fault left them.
        self.left_at = 0  # The length of the history then.
        self.recovered: State = {}  # And as `recover` then left them, in the control.
        self.portless: frozenset[str] = frozenset()  # Services whose use no proxy sees.
        self.mapped: frozenset[str] = frozenset()  # Files that can change without a call.

    def until(self, stop: int, plan: Plan | None = None) -> "Trial":
        """A trial that goes on from the first events of this one."""
        other = Trial(plan or self.plan, self.history.until(stop), self.floor, self.success)
        other.tap, other.left, other.left_at = self.tap, self.left, stop
        other.portless, other.mapped, other.variables = self.portless, self.mapped, self.variables
        return other

    @property
    def strikes(self) -> list[Event[Injected]]:
        """Where each fault began."""
        return [event for event in self.history.of(Injected) if event.op.title]

    @property
    def has_calls_after_strikes(self) -> bool:
        return any(isinstance(event.op, FileCall) for event in self.history.between(self.strikes[-1].invoked))

    @property
    def struck(self) -> int:
        """How many of the plan's injections have."""
        return max(len(self.strikes) - self.plan.is_scheduled, 0)

    @property
    def fired(self) -> bool:
        return self.struck >= len(self.plan.injections) and not self.history.count(Missed)

    @property
    def unfelt(self) -> str:
        """Why a fault has touched nothing whenever it struck, if so. One that follows another need not."""
        records = [event.op for event in self.history.of(Unfelt)] if self.plan.depth <= 1 else []
        idle = (one for one in records if records.count(one) >= len(self.effects(one.effect)))
        return next((one.reason for one in idle), "")

    @property
    def title(self) -> str:
        titles = [event.op.title for event in self.strikes][-max(self.plan.depth, 1) :]
        return ", then ".join(titles) or "an undisturbed run"

    def effects(self, kind: type[T], since: int = 0) -> list[T]:
        effects = (event.op.effect for event in self.history.of(Injected) if event.invoked >= since)
        return [effect for effect in effects if isinstance(effect, kind)]

    def results(self, phase: Phase) -> list[Result]:
        return [event.op for event in self.history.of(Result, phase)]

    @property
    def copies(self) -> dict[int, Result]:
        """By their numbers. None if `run` ran alone."""
        return {event.actor.copy: event.op for event in self.history.of(Result, "run") if event.actor.copy}

    @property
    def run(self) -> Result:
        """All its attempts or copies as one. It ends as the last attempt does, or the first copy that fails."""
        parts = (copies := list(self.copies.values())) or self.results("run") or [Result()]
        if len(parts) == 1:
            return parts[0]
        ending = next((copy for copy in copies if copy.status not in self.success), copies[0]) if copies else parts[-1]
        return ending._replace(
            stdout=b"".join(part.stdout for part in parts),
            stderr=b"".join(part.stderr for part in parts),
            seconds=sum(part.seconds for part in parts),
            hung_after=max(part.hung_after for part in parts),
            contacted=frozenset(name for part in parts for name in part.contacted),
        )

    @property
    def succeeded(self) -> bool:
        return self.run.status in self.success

    @property
    def has_ever_succeeded(self) -> bool:
        """What one attempt has promised, a later one that fails cannot take back."""
        return self.succeeded or (not self.copies and any(run.status in self.success for run in self.results("run")))

    def started(self, phase: Phase) -> int:
        """Where that command last began."""
        return starts[-1].invoked if (starts := self.history.of(Start, phase)) else 0

    def in_last_run(self, kind: type[T]) -> list[T]:
        """The effects on the last attempt of `run`."""
        events = (event for event in self.history.of(Injected, "run") if event.invoked >= self.started("run"))
        return [event.op.effect for event in events if isinstance(event.op.effect, kind)]

    @property
    def cut_short(self) -> bool:
        """Whether a fault kept `run` from an exit of its own."""
        signals: list[int | None] = [None for kill in self.in_last_run(Killed) if not kill.service]
        signals += [sent.number for sent in self.in_last_run(Signalled) if not sent.service]
        signals += [left.signal for left in self.in_last_run(HungUp)]
        run = self.run
        return any(run.signalled or (number and run.status == 128 + number) for number in signals)


class Baseline(NamedTuple):
    """The control, which every other trial is held against."""

    trial: Trial
    expectations: tuple[object, ...] = ()  # What checkers have learnt from it.

    def expected(self, kind: type[T]) -> T | None:
        return next((found for found in self.expectations if isinstance(found, kind)), None)


Harm = Literal[
    "state", "files", "recover", "restart", "hang", "failure", "workload", "secret", "leak", "blame", "history"
]
"""What sort of thing is wrong.

`state`: a command finds the data wrong. `files`: named files are. `recover`, `restart`: there is no way back.
`failure`: `run` fails without an excuse. `workload`: the invariant that a workload brings is broken.
`history`: what clients were told fits no single copy of a value.
"""


class Valid(NamedTuple):
    pass


class Violation(NamedTuple):
    harm: Harm
    subject: str  # The command, file or variable at fault. It tells two violations of unknown cause apart.
    summary: str
    printed: str = ""
    files: tuple[str, ...] = ()  # As they are shown.


class Unknown(NamedTuple):
    reason: str


Judgement = Valid | Violation | Unknown
