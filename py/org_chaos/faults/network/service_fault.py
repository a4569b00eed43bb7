"""The points of a service fault: whole services, or their exchanges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from org_chaos.core.limits import MAX_EXCHANGES
from org_chaos.core.message import Message, without_ids
from org_chaos.core.trial import Tap
from org_chaos.faults.fault import COMMAND_TAP, A, Fault, Point
from org_chaos.spec.experiment import port_variable
from org_chaos.spec.keys import NAME, Key

if TYPE_CHECKING:
    from org_chaos.core.history import Event
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.runner import Runner

_UNUSED = "nothing talks to"


class ServiceFault(Fault[A]):
    needs_service = True
    target = Key("target", NAME, "The service to hit. Left out, each is hit in turn.")

    @property
    def tap(self) -> Tap:
        return COMMAND_TAP

    @property
    def targets(self) -> list[str]:
        return [service.name for service in self.experiment.services if self.target in (None, service.name)]

    def require_points(self, runner: Runner, control: Recording) -> None:
        if not self.experiment.services:
            raise self.no_point("there is no service; add a [service.NAME]")
        if not any(self.points(control)):
            ports = " or ".join(f"${port_variable(name)}" for name in self.targets)
            raise self.no_point(f"{self.what_lacks(control)} {ports} during `run`")

    def what_lacks(self, control: Recording) -> str:
        return _UNUSED


class Tamper(NamedTuple):
    way: str | int | None
    reply_size: int  # As it was without this fault.


class ExchangeFault(ServiceFault[Tamper]):
    """Each exchange is a point."""

    request = Key(
        "request", NAME, 'Only requests that begin so: an HTTP method and path such as "POST /pay", or a first word.'
    )
    lack: ClassVar[str] = _UNUSED  # Why a service that is talked to may still give no point.

    def ways(self, usual: Message) -> Sequence[str | int | None]:
        """The variants to try at an exchange; none if the fault cannot fire at it."""
        return [None]

    def points(self, recording: Recording) -> Iterator[Point[Tamper]]:
        """A point is pinned by its verb, and its place among those that this selects: they survive other traffic."""
        wanted, seen = without_ids(self.request or ""), Counter[tuple[str, str]]()
        for event, usual in self._heard(recording):
            if (verb := usual.verb).startswith(wanted):
                seen[usual.service, verb] += 1
                at = sum(n for (name, other), n in seen.items() if name == usual.service and other.startswith(verb))
                pin = {"target": usual.service, "request": verb, "at": at} if verb else None
                yield Point(event, [Tamper(way, usual.reply_size) for way in self.ways(usual)], pin)

    def what_lacks(self, control: Recording) -> str:
        if any(self._heard(control)):
            return f'no request "{self.request and without_ids(self.request)}" goes to'
        return self.lack if control.trial.run.contacted.intersection(self.targets) else _UNUSED

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        is_cut = recording.history.count(Message) >= MAX_EXCHANGES
        return (f"exchanges after the first {MAX_EXCHANGES:,}",) * is_cut

    def _heard(self, recording: Recording) -> Iterator[tuple[Event[object], Message]]:
        targets = self.targets
        for event in recording.events:
            if isinstance(usual := event.op, Message) and usual.service in targets and self.ways(usual):
                yield event, usual
