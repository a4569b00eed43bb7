"""What a fault does to the bytes of one exchange, in one trial."""

import time
from typing import Any

from org_chaos.faults.fault import Fault
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link, Toxic

_MAX_GATHERED = 64 * 2**20
# A reply that is shorter than in the control has ended after this silence.
# HTTP says when a reply has ended, unless it is a stream that does not end.
_QUIET, _QUIET_OF_HTTP = 0.25, 1.0


class Strike(Toxic):
    """Does something as one exchange begins."""

    def __init__(self, fault: Fault, usual: Exchange, way: Any) -> None:
        """`usual` is the exchange as the control had it, and `way` is one of the fault's `ways` at it."""
        self.usual, self.way, self.settings = usual, way, fault.settings
        self.loop, self.service = fault.stage.sandbox.supervisor, fault.stage.services[usual.service]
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

    def __init__(self, fault: Fault, usual: Exchange, way: Any) -> None:
        super().__init__(fault, usual, way)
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
        left = self._heard_at + (_QUIET_OF_HTTP if self.exchange.is_http else _QUIET) - time.monotonic()
        if left <= 0:
            self.complete()
        elif self.is_gathering:
            self.loop.later(left, self._on_silence)

    def complete(self) -> None:
        if self.is_gathering and self.link:
            self.is_gathering = False
            self.spoil(self.link, bytes(self._reply))
