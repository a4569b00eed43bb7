"""`restart`: a service is killed, and comes back."""

from typing import Any

from org_chaos.faults.exchanges import EXCHANGE_KEYS, ExchangeFault, Strike
from org_chaos.lab.loop import Loop
from org_chaos.lab.proxy.exchange import Exchange
from org_chaos.lab.proxy.link import Link
from org_chaos.lab.service import Service
from org_chaos.plan.keys import SECONDS, Key


class _Restarting(Strike):
    def __init__(self, loop: Loop, usual: Exchange, service: Service, seconds: float) -> None:
        super().__init__(loop, usual)
        self._service, self._seconds = service, seconds

    def begin(self, link: Link) -> None:
        self.exchange.fate = f"never arrives: {self._service.name} is killed, and started again"
        self._service.kill()
        link.reset()
        self.loop.later(self._seconds, lambda: None if self.is_over else self._service.restart())


class Restart(ExchangeFault):
    kind = "restart"
    summary = "At each exchange, the service gets `kill -9` just before the request arrives, and is started again."
    keys = (*EXCHANGE_KEYS, Key("seconds", SECONDS, "How long it stays away, or until `run` has ended.", 0))

    def strike(self, usual: Exchange, way: Any) -> Strike:
        stage = self.stage
        return _Restarting(stage.bench.supervisor, usual, stage.services[usual.service], self.settings["seconds"])
