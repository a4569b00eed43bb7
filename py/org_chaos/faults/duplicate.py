"""`duplicate`: a request is delivered twice, as by a gateway that tries again."""

import time
from typing import Any

from org_chaos.faults.exchanges import ExchangeFault
from org_chaos.faults.fault import Fault
from org_chaos.faults.strike import ReplyStrike
from org_chaos.net.conversation import Conversation
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.process.loop import Loop

_QUIET = 0.05  # After this silence, a reply that is as long as the first one has ended.
_PAUSE, _PATIENCE = 0.3, 1.0  # For a shorter reply and for none, beyond twice the time that the first one took.


class _Echo:
    """Sends a copy of a request and swallows its reply, while the client waits for the first one.

    The copy goes over the same connection, which may hold a login. If that closes or is busy, it takes a new one.
    """

    def __init__(self, loop: Loop, link: Link, request: bytes, reply: bytes, seconds: float, is_http: bool) -> None:
        self._loop, self._link, self._request, self._reply = loop, link, request, reply
        self._usual = link.server.on_data, link.server.on_end
        self._due, self._is_answered, self._is_done = 0.0, False, False
        self._slack, self._bytes_due = 2 * seconds, len(reply)
        self._framing = Conversation(lambda: Exchange(""))
        self._copy = [exchange for exchange, _ in self._framing.requests(request)][-1] if is_http else None
        self._server_has_ended = False
        self.side: End | None = None
        link.client.pause()
        if (is_http and link.conversation.unanswered) or link.server.has_ended or not link.server.can_send:
            link.server.pause()
            self._send_anew()
        else:
            link.server.on_data, link.server.on_end = self._swallow, self.on_server_end
            link.server.send(request)
            self._wait(_PATIENCE + self._slack)

    def on_server_end(self, clean: bool) -> None:
        self._server_has_ended = True
        if not self._is_answered and not self.side:
            self._send_anew()
        elif not self.side:
            self._wait(0)

    def _send_anew(self) -> None:
        self.side = side = self._link.dial()
        side.on_data, side.on_end = self._swallow, lambda clean: self._wait(0)
        side.send(self._request)
        if self._link.client.has_ended:
            side.finish()
        self._wait(_PATIENCE + self._slack)

    def _swallow(self, data: bytes) -> None:
        self._is_answered, self._bytes_due = True, self._bytes_due - len(data)
        if self._copy:
            list(self._framing.replies(data))
            self._wait(0 if self._copy.reply_ended else _PATIENCE + self._slack)
        else:
            self._wait(_QUIET if self._bytes_due <= 0 else _PAUSE + self._slack)

    def _wait(self, seconds: float) -> None:
        due = self._due = time.monotonic() + seconds
        self._loop.later(seconds, lambda: self.finish() if due == self._due else None)

    def finish(self) -> None:
        link = self._link
        if self.side and (self._is_answered or self.side.has_ended):
            self.side.close()
        if not self._is_done:
            self._is_done = True
            link.server.on_data, link.server.on_end = self._usual
            link.client.send(self._reply)
            link.client.pause(False)
            link.server.pause(False)
            if self._server_has_ended:
                link.hang_up()

    def hold(self, data: bytes) -> bool:
        """Keep a later reply behind the first one, unless that has gone out."""
        self._reply += b"" if self._is_done else data
        return not self._is_done

    @property
    def is_waiting(self) -> bool:
        return not self._is_done


class _Doubling(ReplyStrike):
    def __init__(self, fault: Fault, usual: Exchange, way: Any) -> None:
        super().__init__(fault, usual, way)
        self._request = bytearray()
        self._asked_at = 0.0
        self._echo: _Echo | None = None

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> None:
        link.server.send(data)
        if self.aims_at(exchange):
            self._asked_at = time.monotonic()
            self._request += data
            if not self.usual.reply and self.meets(link, exchange):  # No reply will say when it is whole.
                self.loop.later(_QUIET, self._repeat_unanswered)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        if not (link is self.link and self._echo and self._echo.hold(data)):
            super().on_reply(link, exchange, data)

    def on_end(self, link: Link, end: End, clean: bool) -> None:
        if link is self.link and end is link.server:
            self.complete()
        elif link is self.link and not self.usual.reply:
            self._repeat_unanswered()
        if link is self.link and end is link.server and self._echo and self._echo.is_waiting:
            self._echo.on_server_end(clean)
        else:
            super().on_end(link, end, clean)

    def spoil(self, link: Link, reply: bytes) -> None:
        self.exchange.fate = "arrives twice"
        seconds = time.monotonic() - self._asked_at
        self._echo = _Echo(self.loop, link, bytes(self._request), reply, seconds, self.exchange.is_http)

    def _repeat_unanswered(self) -> None:
        if self.link and not self.exchange.fate:
            self.exchange.fate = "arrives twice"
            self.link.server.send(bytes(self._request))

    def release(self) -> None:
        super().release()
        if self._echo:
            self._echo.finish()
        elif not self.usual.reply:
            self._repeat_unanswered()


class Duplicate(ExchangeFault):
    kind = "duplicate"
    summary = "At each exchange, the request arrives twice. The client gets the first reply, once both are answered."
    strike = _Doubling
    lack = "no request goes to"

    def ways(self, usual: Exchange) -> list[None]:
        return [None] * bool(usual.request)
