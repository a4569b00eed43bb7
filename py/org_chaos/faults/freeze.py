"""`freeze`: a service stands still, as in a long pause for garbage collection."""

import signal
from typing import Any

from org_chaos.faults.exchanges import EXCHANGE_KEYS, ExchangeFault, Strike
from org_chaos.lab.loop import Loop
from org_chaos.lab.proxy.exchange import Exchange
from org_chaos.lab.proxy.link import Link
from org_chaos.lab.service import Service
from org_chaos.plan.keys import SECONDS, Key
from org_chaos.words import duration


class _Freezing(Strike):
    def __init__(self, loop: Loop, usual: Exchange, service: Service, seconds: float | None) -> None:
        super().__init__(loop, usual)
        self._service, self._seconds = service, seconds
        self._greeting = b""

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        if self.meets(link, exchange):
            self._greeting = data
            link.server.pause()
        else:
            link.client.send(data)

    def begin(self, link: Link) -> None:
        self._service.freeze()
        self.exchange.fate = f"finds {self._service.name} frozen"
        if self._seconds:
            self.exchange.fate += f" for {duration(self._seconds)}"
            self.loop.later(self._seconds, self.release)

    def release(self) -> None:
        if self.link and not self.is_over:
            self._service.send(signal.SIGCONT)
            self.link.client.send(self._greeting)
            self.link.server.pause(False)
        super().release()


class Freeze(ExchangeFault):
    kind = "freeze"
    summary = "At each exchange, all processes of the service are stopped just before the request arrives."
    keys = (*EXCHANGE_KEYS, Key("seconds", SECONDS, "When they go on. Left out, once `run` has ended."))

    def strike(self, usual: Exchange, way: Any) -> Strike:
        stage = self.stage
        return _Freezing(stage.bench.supervisor, usual, stage.services[usual.service], self.settings["seconds"])
