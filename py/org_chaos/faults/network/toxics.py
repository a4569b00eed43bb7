"""What a fault does to the bytes of one exchange."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Injected,
)
from org_chaos.core.message import Message
from org_chaos.faults.network.service_fault import Tamper
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link, Toxic
from org_chaos.runner.observer import Injector

if TYPE_CHECKING:
    from org_chaos.core.history import Event
    from org_chaos.runner.execution import Execution

_MAX_GATHERED = 64 * 2**20
# A reply that is shorter than in the control has ended after this silence.
# HTTP says when a reply has ended, unless it is a stream that does not end.
_QUIET, _QUIET_OF_HTTP = 0.25, 1.0


class ExchangeToxic(Injector, Toxic):
    """Joins the chain of its service as its exchange begins."""

    link: Link | None = None

    def __init__(self, action: Tamper, seconds: float | None = None) -> None:
        self.way, self.usual_size, self.seconds = action.way, action.reply_size, seconds
        self.has_struck = self.is_over = False

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        if not self.link:
            self.link, self.exchange, self._execution, self._place = link, exchange, execution, event.invoked
            self.loop, self.service = execution.sandbox.supervisor, execution.services[exchange.service]
            self.service.proxy.toxics.insert(0, self)
            self.begin(link)

    def begin(self, link: Link) -> None:
        """No byte of the exchange has been passed on yet."""

    def strike(self, effect: object, fate: str) -> None:
        self.has_struck, title = True, f"{self.exchange.message().name} {fate}"
        self._execution.record(Injected(effect, title, on=self._place, fate=fate))

    def release(self) -> None:
        self.is_over = True


class ReplyToxic(ExchangeToxic):
    """Lets the request arrive, and holds the reply back until it is whole."""

    def __init__(self, action: Tamper) -> None:
        super().__init__(action)
        self._reply = bytearray()
        self._heard_at = 0.0
        self.is_gathering = False

    def spoil(self, link: Link, reply: bytes) -> None:
        raise NotImplementedError

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if exchange is self.exchange and not exchange.is_interim and not self._heard_at:
            self.is_gathering = True
            self.loop.later(_QUIET, self._on_silence)
        if not self.is_gathering or link is not self.link:
            return False
        self._reply += data
        self._heard_at = time.monotonic()
        is_whole = self.exchange.reply_ended if self.exchange.is_http else len(self._reply) >= self.usual_size
        if is_whole or len(self._reply) > _MAX_GATHERED:
            self.complete()
        return True

    def on_close(self, link: Link, end: End, clean: bool) -> bool:
        if link is self.link and end is link.server:
            self.complete()
        return False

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
