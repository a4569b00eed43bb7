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
_TICK = 0.005
# Beyond its longest pause in the control, this silence ends a reply that has not shown its end: one that is shorter
# than in the control, or a stream that waits for the client.
_QUIET, _QUIET_IF_DELIMITED = 0.25, 1.0


class ExchangeToxic(Injector, Toxic):
    """Joins the chain of its service as its exchange begins."""

    link: Link | None = None

    def __init__(self, action: Tamper, seconds: float | None = None) -> None:
        self.way, self.usual, self.seconds = action.way, action.usual, seconds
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
        self.gathered = bytearray()
        self._heard_at = 0.0
        self._is_timing = self.is_gathering = False

    def spoil(self, link: Link, reply: bytes) -> None:
        raise NotImplementedError

    def on_part(self, link: Link) -> None:
        """More of the reply has been gathered, but not all."""

    @property
    def is_whole(self) -> bool:
        if self.usual.is_delimited or self.exchange.reply_ended:
            return self.exchange.reply_ended
        return self.exchange.reply_size >= self.usual.size

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if exchange is self.exchange and exchange.is_interim:  # The client is waiting for it, and for what came before.
            link.client.send(bytes(self.gathered))
            self.gathered.clear()
            return False
        self.is_gathering |= exchange is self.exchange and not self._heard_at
        if not self.is_gathering or link is not self.link:
            return False
        self.gathered += data
        self._heard_at = time.monotonic()
        if not self.is_whole:
            self.on_part(link)
        if self.is_whole and self.exchange.protocol == "TLS":
            self._complete_at_rest(self._heard_at)
        elif self.is_whole or len(self.gathered) > _MAX_GATHERED:
            self.complete()
        elif not self._is_timing:
            self._on_silence()
        return True

    def on_close(self, link: Link, end: End, clean: bool) -> bool:
        if link is self.link and end is link.server:
            self.complete()
        return False

    def release(self) -> None:
        super().release()
        if self.is_gathering and self.link:
            self.is_gathering = False
            self.link.client.send(bytes(self.gathered))

    def _complete_at_rest(self, heard_at: float, earlier: object = None) -> None:
        """Session tickets look like a reply, and may come before the server has so much as read the request."""
        if heard_at != self._heard_at or not self.is_gathering:
            return
        mark = self.service.rest_mark()
        if (mark is not None and mark == earlier) or time.monotonic() - heard_at > _QUIET_IF_DELIMITED:
            self.complete()
        else:
            self.loop.later(_TICK, lambda: self._complete_at_rest(heard_at, mark))

    def _on_silence(self) -> None:
        quiet = self.usual.pause + (_QUIET_IF_DELIMITED if self.usual.is_delimited or self.usual.breaks else _QUIET)
        left = self._heard_at + quiet - time.monotonic()
        self._is_timing = self.is_gathering and left > 0
        if self._is_timing:
            self.loop.later(left, self._on_silence)
        else:
            self.complete()

    def complete(self) -> None:
        if self.is_gathering and self.gathered and self.link:
            self.is_gathering = False
            self.spoil(self.link, bytes(self.gathered))
