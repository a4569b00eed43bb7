"""The points of a service fault: whole services, or the exchanges of the control."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from org_chaos.core.errors import NoPoint
from org_chaos.faults.fault import Case, Sweep, TracedFault, Trial
from org_chaos.faults.services import MAX_EXCHANGES
from org_chaos.faults.strike import Strike
from org_chaos.net.exchange import Exchange, without_ids
from org_chaos.net.link import Toxic
from org_chaos.runner.attack import Watching
from org_chaos.runner.record import Run
from org_chaos.spec.keys import NAME, Key

TARGET = Key("target", NAME, "The service to hit. Left out, each is hit in turn.")
EXCHANGE_KEYS = (
    TARGET,
    Key("request", NAME, 'Only requests that begin so: an HTTP method and path such as "POST /pay", or a first word.'),
)

_UNUSED = "nothing talks to"


class Aim(NamedTuple):
    service: str
    number: int = 0  # Of the exchange in the control.
    way: Any = None
    request: str = ""  # Its verb, and its place among the points that this selects: they survive other traffic.
    at: int = 0


class ServiceFault(TracedFault):
    keys: ClassVar[tuple[Key, ...]] = (TARGET,)
    needs_service = True

    def targets(self) -> list[str]:
        if not self.stage.services:
            raise NoPoint(f"{self.kind} has no point to fire at, because there is no service; add a [service.NAME]")
        return [name for name in self.stage.services if self.settings["target"] in (None, name)]

    def no_point(self, lack: str = _UNUSED) -> NoPoint:
        ports = " or ".join(f"${self.stage.services[name].variable}" for name in self.targets())
        return NoPoint(f"{self.kind} has no point to fire at, because {lack} {ports} during `run`")

    def each_of(self, services: list[str]) -> Sweep:
        """For a fault to which a whole service is one point."""
        if not services:
            raise self.no_point()
        return Sweep([Case(point, variant=Aim(name)) for point, name in enumerate(services, 1)], len(services))

    def run_with(self, control: Run, service: str, toxic: Toxic) -> Run:
        return self.stage.run(Watching() if control.changes else None, toxics={service: toxic})


class ExchangeFault(ServiceFault):
    """Each exchange of the control is a point."""

    keys: ClassVar[tuple[Key, ...]] = EXCHANGE_KEYS
    strike: ClassVar[type[Strike]]
    lack: ClassVar[str] = _UNUSED  # Why a service that is talked to may still give no point.

    def ways(self, usual: Exchange) -> Sequence[Any]:
        """The variants to try at an exchange; none if the fault cannot fire at it."""
        return [None]

    def sweep(self, control: Run) -> Sweep:
        targets, wanted = self.targets(), without_ids(self.settings["request"] or "")
        heard = [usual for usual in control.exchanges if usual.service in targets and self.ways(usual)]
        if not (points := [usual for usual in heard if usual.verb.startswith(wanted)]):
            lack = self.lack if control.contacted.intersection(targets) else _UNUSED
            raise self.no_point(f'no request "{wanted}" goes to' if heard else lack)
        cases, seen = [], Counter[tuple[str, str]]()
        for point, usual in enumerate(points, 1):
            service, verb = usual.service, usual.verb
            seen[service, verb] += 1
            at = sum(count for (name, other), count in seen.items() if name == service and other.startswith(verb))
            cases += [Case(point, variant=Aim(service, usual.number, way, verb, at)) for way in self.ways(usual)]
        gaps = (f"exchanges after the first {MAX_EXCHANGES:,}",) if len(control.exchanges) == MAX_EXCHANGES else ()
        return Sweep(cases, len(points), gaps)

    def provoke(self, control: Run, case: Case) -> Trial:
        aim: Aim = case.variant
        usual = next(usual for usual in control.exchanges if (usual.service, usual.number) == aim[:2])
        earlier = (other for other in control.exchanges if other.service == aim.service and other.number < aim.number)
        # By its number only if no request of its kind comes again, as when each begins with a random word.
        for alike in (sum(other.verb == aim.request for other in earlier), None):
            self.stage.reset()
            strike = self.strike(self, usual, aim.way)
            strike.earlier_alike = alike
            run = self.run_with(control, aim.service, strike)
            if strike.exchange.fate or any(other.verb == aim.request for other in run.exchanges):
                break
        return Trial(run, str(strike.exchange), fired=bool(strike.exchange.fate), detail=strike.exchange)

    def pin(self, case: Case) -> dict[str, Any]:
        aim: Aim = case.variant
        if not aim.request:
            return super().pin(case)
        return {"target": aim.service, "request": aim.request, "at": aim.at}
