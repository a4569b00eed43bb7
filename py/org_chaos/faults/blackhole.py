"""`blackhole`: a connection goes silent, and nobody is told."""

from org_chaos.faults.exchanges import ExchangeFault
from org_chaos.faults.strike import Strike
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link


class _Swallowing(Strike):
    def begin(self, link: Link) -> None:
        self.exchange.fate = "never arrives: the connection goes silent"
        link.client.pause()
        link.server.close()  # Or one that serves a connection at a time would be silent to all.

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> None:
        if not self.meets(link, exchange) and link is not self.link:
            link.server.send(data)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        if not self.meets(link, exchange) and link is not self.link:
            link.client.send(data)

    def release(self) -> None:
        if self.link:
            self.link.reset()


class Blackhole(ExchangeFault):
    kind = "blackhole"
    summary = "At each exchange, the client's connection goes silent, and stays open. New ones work."
    strike = _Swallowing
