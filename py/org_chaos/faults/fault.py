"""What every fault is: it reads a history, and proposes where to strike and how. It never runs a trial of its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

from org_chaos.core.errors import NoPoint
from org_chaos.core.plan import Action, Moment
from org_chaos.core.trial import Tap
from org_chaos.runner.observer import Injector
from org_chaos.spec.experiment import Kind

if TYPE_CHECKING:
    from random import Random

    from org_chaos.core.cases import Pin
    from org_chaos.core.history import Event
    from org_chaos.faults.nemesis import Nemesis
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.runner import Runner

A = TypeVar("A", bound=Action)

COMMAND_TAP = Tap(frozenset({""}))


class Point(NamedTuple, Generic[A]):
    event: Event[object]  # A `Start`, `FileCall`, `Message`, `Prompt`, `Reading` or `Result`.
    actions: Iterable[A]  # One trial each.
    pin: Pin | None = None  # If there is a better way to name it in a replay block than by `at`.
    moment: Moment | None = None


class Vacuity(NamedTuple):
    doubt: str = ""  # Why no trial can tell anything.
    gaps: tuple[str, ...] = ()  # Or which of them cannot.


class Fault(Kind, Generic[A]):
    runs_again: ClassVar[bool] = False  # Whether `run` is started again on what it leaves.

    @property
    def sees_unsynced(self) -> bool:
        """Whether, to it, equal files are not yet an equal state."""
        return False

    @property
    def tap(self) -> Tap:
        """What it needs to see."""
        return Tap()

    @property
    def tap_among_clients(self) -> Tap:
        """What its nemeses need to see."""
        return Tap()

    @property
    def victim(self) -> str:
        """The service whose calls it strikes. Empty for the command."""
        return ""

    @property
    def spared_services(self) -> tuple[str, ...]:
        """For "Not tried", if it strikes only the command though there are services."""
        is_sparing = self.experiment.services and not self.needs_service and not self.victim
        return (f"{self.kind} of a service, which takes a `target`",) if is_sparing else ()

    def points(self, recording: Recording) -> Iterable[Point[A]]:
        """Among `recording.events`, in their order."""
        raise NotImplementedError

    def pins(self, points: Sequence[Point[A]], first: int) -> list[Pin]:
        """How a replay block names each."""
        return [point.pin or {"at": number} for number, point in enumerate(points, first)]

    def pinned(self, pins: Sequence[Pin], first: int) -> int | None:
        """The number of the one point to try, if the block names one."""
        return self.at

    def twin(self, action: A) -> A | None:
        """Another of its actions, which strikes alike and differs only in what it does to later calls."""
        return None

    def injector(self, runner: Runner, action: A) -> Injector:
        raise NotImplementedError

    def injector_at(self, runner: Runner, action: A, moment: Moment | None) -> Injector:
        """For a fault whose points have moments."""
        return self.injector(runner, action)

    def nemeses(self, runner: Runner, random: Random) -> Sequence[Nemesis]:
        """If it `strikes_clients`: a new one for each of its victims and ways, always in the same order."""
        raise NotImplementedError

    def require_points(self, runner: Runner, control: Recording) -> None:
        """Raise `no_point`, to say more exactly why the control gives it nothing to fire at."""

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        """What its points do not cover, for the report's "Not tried"."""
        return ()

    def doubt(self, recording: Recording) -> str:
        """What it should have reached and cannot, which keeps the experiment from holding."""
        return ""

    def vacuity(self, runner: Runner, control: Recording) -> Vacuity:
        """Whether it strikes what nothing depends on. Its trials are made all the same. This may make some too."""
        return Vacuity()

    def no_point(self, because: str) -> NoPoint:
        return NoPoint(f"{self.kind} has no point to fire at, because {because}")
