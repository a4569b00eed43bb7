"""`freeze`: a service stands still, as in a long pause for garbage collection."""

import signal

from org_chaos.faults.exchanges import EXCHANGE_KEYS, ExchangeFault
from org_chaos.faults.strike import Strike
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.spec.keys import SECONDS, Key
from org_chaos.words import duration


class _Freezing(Strike):
    _greeting = b""  # It has left the service before the freeze, so it is held back here.

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        if self.meets(link, exchange):
            self._greeting = data
            link.server.pause()
        else:
            link.client.send(data)

    def begin(self, link: Link) -> None:
        self.service.freeze()
        self.exchange.fate = f"finds {self.service.name} frozen"
        if seconds := self.settings["seconds"]:
            self.exchange.fate += f" for {duration(seconds)}"
            self.loop.later(seconds, self.release)

    def release(self) -> None:
        if self.link and not self.is_over:
            self.service.send(signal.SIGCONT)
            self.link.client.send(self._greeting)
            self.link.server.pause(False)
        super().release()


class Freeze(ExchangeFault):
    kind = "freeze"
    summary = "At each exchange, all processes of the service are stopped just before the request arrives."
    keys = (*EXCHANGE_KEYS, Key("seconds", SECONDS, "When they go on. Left out, once `run` has ended."))
    strike = _Freezing
