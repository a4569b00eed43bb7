"""The points of a service fault: whole services, or their exchanges."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from org_chaos.core.errors import NoPoint
from org_chaos.core.limits import MAX_EXCHANGES
from org_chaos.core.message import SEALED, Bypass, Message, ReplyShape, without_ids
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
            if doubt := self.doubt(control):
                raise NoPoint(doubt)
            ports = " or ".join(f"${port_variable(name)}" for name in self.targets)
            raise self.no_point(f"{self.what_lacks(control)} {ports} during `run`")

    def doubt(self, recording: Recording) -> str:
        bypasses = (event.op for event in recording.history.of(Bypass))
        return next((bypass.doubt(self.kind) for bypass in bypasses if bypass.service in self.targets), "")

    def what_lacks(self, control: Recording) -> str:
        return _UNUSED


class Tamper(NamedTuple):
    way: str | int | None
    usual: ReplyShape  # As it was without this fault.


class ExchangeFault(ServiceFault[Tamper]):
    """Each exchange is a point."""

    request = Key(
        "request",
        NAME,
        'Only requests that begin with this text, such as "POST /pay", "INCR" or "INSERT INTO orders".',
    )
    lack: ClassVar[str] = _UNUSED  # Why a service that is talked to may still give no point.
    needs_plain_requests: ClassVar[bool] = False

    def ways(self, usual: Message) -> Sequence[str | int | None]:
        """The variants to try at an exchange; none if the fault cannot fire at it."""
        return [None]

    def points(self, recording: Recording) -> Iterator[Point[Tamper]]:
        """A point is pinned by its verb, and its place among those that this selects: they survive other traffic."""
        seen: defaultdict[str, Counter[str]] = defaultdict(Counter)  # How many exchanges each verb selects so far.
        heard = list(self._heard(recording))
        verbs = dict.fromkeys(usual.verb for _, usual in heard)
        selecting: dict[tuple[str, ...], set[str]] = {}
        for event, usual in heard:
            if (kind := (usual.protocol, *usual.verbs)) not in selecting:
                selecting[kind] = usual.selected_by(verbs)
            seen[usual.service].update(selecting[kind])
            if not self.request or usual.begins_with(self.request):
                at = seen[usual.service][usual.verb]
                pin = {"target": usual.service, "request": usual.verb, "at": at} if usual.verb else None
                yield Point(event, [Tamper(way, usual.shape) for way in self.ways(usual)], pin)

    def doubt(self, recording: Recording) -> str:
        if self.request or self.needs_plain_requests:
            for usual in (event.op for event in recording.history.of(Message)):
                if usual.protocol in SEALED and usual.service in self.targets:
                    return (
                        f"{self.kind} cannot read the requests that go to {usual.service} in {usual.protocol}; "
                        f"turn {usual.protocol} off for the trial, or name another `target`"
                    )
        return super().doubt(recording)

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
