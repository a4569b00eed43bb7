"""The points of a service fault, and striking at one exchange."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.services import MAX_EXCHANGES
from org_chaos.lab.attack import Watching
from org_chaos.lab.errors import NoPoint
from org_chaos.lab.loop import Loop
from org_chaos.lab.proxy.end import End
from org_chaos.lab.proxy.exchange import Exchange, without_ids
from org_chaos.lab.proxy.link import Link, Meddler
from org_chaos.lab.record import Run
from org_chaos.plan.keys import NAME, Key

TARGET = Key("target", NAME, "The service to hit. Left out, each is hit in turn.")
EXCHANGE_KEYS = (
    TARGET,
    Key("request", NAME, 'Only requests that begin so: an HTTP method and path such as "POST /pay", or a first word.'),
)

_MAX_GATHERED = 64 * 2**20
_QUIET = 0.25  # A reply that is shorter than in the control has ended after this silence.


class Aim(NamedTuple):
    service: str
    number: int = 0  # Of the exchange in the control.
    way: Any = None
    request: str = ""  # Its verb, and its place among the points that this selects: they survive other traffic.
    at: int = 0


class Strike(Meddler):
    """Does something as one exchange begins."""

    def __init__(self, loop: Loop, usual: Exchange) -> None:
        self.loop, self.usual = loop, usual
        self.link: Link | None = None
        self.exchange = Exchange(usual.service)
        self.is_over = False
        self.earlier_alike: int | None = None  # Requests of its kind to let pass first. None goes by its number.
        self._is_aim: dict[Exchange, bool] = {}

    def aims_at(self, exchange: Exchange) -> bool:
        if self.earlier_alike is None or not exchange.number:
            return exchange.number == self.usual.number
        if exchange not in self._is_aim and self.earlier_alike >= 0:
            is_alike = exchange.verb == self.usual.verb
            self._is_aim[exchange] = is_alike and not self.earlier_alike
            self.earlier_alike -= is_alike
        return self._is_aim.get(exchange, False)

    def meets(self, link: Link, exchange: Exchange) -> bool:
        """True once, at the first bytes of the exchange."""
        if self.link or not self.aims_at(exchange):
            return False
        self.link, self.exchange = link, exchange
        self.begin(link)
        return True

    def begin(self, link: Link) -> None:
        """Strike, before any byte of the exchange has been passed on."""

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> None:
        self.meets(link, exchange)
        link.server.send(data)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        self.meets(link, exchange)
        link.client.send(data)

    def release(self) -> None:
        self.is_over = True


class ReplyStrike(Strike):
    """Lets the request arrive, and holds the reply back until it is whole."""

    def __init__(self, loop: Loop, usual: Exchange) -> None:
        super().__init__(loop, usual)
        self._reply = bytearray()
        self._heard_at = 0.0
        self.is_gathering = False

    def spoil(self, link: Link, reply: bytes) -> None:
        raise NotImplementedError

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> None:
        self.aims_at(exchange)  # They are counted in the order of their requests.
        link.server.send(data)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        if not exchange.is_interim and self.meets(link, exchange):
            self.is_gathering = True
            self.loop.later(_QUIET, self._on_silence)
        if not self.is_gathering or link is not self.link:
            link.client.send(data)
            return
        self._reply += data
        self._heard_at = time.monotonic()
        is_whole = self.exchange.reply_ended if self.exchange.is_http else len(self._reply) >= self.usual.reply_size
        if is_whole or len(self._reply) > _MAX_GATHERED:
            self.complete()

    def on_end(self, link: Link, end: End, clean: bool) -> None:
        if link is self.link and end is link.server:
            self.complete()
        super().on_end(link, end, clean)

    def release(self) -> None:
        super().release()
        if self.is_gathering and self.link:
            self.is_gathering = False
            self.link.client.send(bytes(self._reply))

    def _on_silence(self) -> None:
        # HTTP says when a reply has ended, unless it is a stream that does not end.
        left = self._heard_at + _QUIET * (4 if self.exchange.is_http else 1) - time.monotonic()
        if left <= 0:
            self.complete()
        elif self.is_gathering:
            self.loop.later(left, self._on_silence)

    def complete(self) -> None:
        if self.is_gathering and self.link:
            self.is_gathering = False
            self.spoil(self.link, bytes(self._reply))


class ServiceFault(Fault):
    """`run` is tapped where it can be, so that a trace shows what it then does to its files."""

    keys: ClassVar[tuple[Key, ...]] = (TARGET,)
    needs_service = True
    control_kind = "recorded if possible"

    def undisturbed(self) -> Run:
        return self.recorded_if_possible()

    def targets(self) -> list[str]:
        if not self.stage.services:
            raise NoPoint(f"{self.kind} has no point to fire at, because there is no service; add a [service.NAME]")
        return [name for name in self.stage.services if self.settings["target"] in (None, name)]

    def no_point(self, lack: str = "nothing talks to") -> NoPoint:
        ports = " or ".join(f"${self.stage.services[name].variable}" for name in self.targets())
        return NoPoint(f"{self.kind} has no point to fire at, because {lack} {ports} during `run`")

    def each_of(self, services: list[str]) -> Sweep:
        """For a fault to which a whole service is one point."""
        if not services:
            raise self.no_point()
        return Sweep([Case(point, variant=Aim(name)) for point, name in enumerate(services, 1)], len(services))

    def run_with(self, control: Run, service: str, meddler: Meddler) -> Run:
        return self.stage.run(Watching() if control.changes else None, meddlers={service: meddler})


class ExchangeFault(ServiceFault):
    """Each exchange of the control is a point."""

    keys: ClassVar[tuple[Key, ...]] = EXCHANGE_KEYS
    lack: ClassVar[str] = "nothing talks to"

    def ways(self, usual: Exchange) -> Sequence[Any]:
        """The variants to try at an exchange; none if the fault cannot fire at it."""
        return [None]

    def strike(self, usual: Exchange, way: Any) -> Strike:
        raise NotImplementedError

    def sweep(self, control: Run) -> Sweep:
        targets, wanted = self.targets(), without_ids(self.settings["request"] or "")
        heard = [usual for usual in control.exchanges if usual.service in targets and self.ways(usual)]
        if not (points := [usual for usual in heard if usual.verb.startswith(wanted)]):
            lack = self.lack if control.contacted.intersection(targets) else ExchangeFault.lack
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
            strike = self.strike(usual, aim.way)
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
