"""`duplicate`: a request is delivered twice, as by a gateway that tries again."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Duplicated,
)
from org_chaos.core.message import SEALED, Message
from org_chaos.faults.network.service_fault import ExchangeFault, Tamper
from org_chaos.faults.network.toxics import ReplyToxic
from org_chaos.net.conversation import Conversation
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.process.loop import Loop
from org_chaos.runner.observer import Injector

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner

_QUIET = 0.05  # After this silence, a reply that is as long as the first one has ended.
_PAUSE, _PATIENCE = 0.3, 1.0  # For a shorter reply and for none, beyond twice the time that the first one took.


class _Echo:
    """Sends a copy of a request and swallows its reply, while the client waits for the first one.

    The copy goes over the same connection, which may hold a login. If that closes or is busy, it takes a new one.
    """

    def __init__(self, loop: Loop, link: Link, first: Exchange, request: bytes, reply: bytes, seconds: float) -> None:
        self._loop, self._link, self._request, self._reply = loop, link, request, reply
        self._due, self._is_answered, self._is_done = 0.0, False, False
        self._slack, self._bytes_due, self._is_delimited = 2 * seconds, len(reply), first.reply_ended
        self._server_has_ended = False
        self._copy: Exchange | None = None
        self.side: End | None = None
        link.hold()
        is_busy = link.conversation.awaited or (first.reply_ended and not first.request_ended)
        if is_busy or first.is_handshake or link.server.has_ended or not link.server.can_send:
            link.server.pause()
            self._send_anew()
        else:
            self._copy = link.repeat(request)
            self._wait(_PATIENCE + self._slack)

    def on_server_end(self, clean: bool) -> None:
        self._server_has_ended = True
        if not self._is_answered and not self.side:
            self._send_anew()
        elif not self.side:
            self._wait(0)

    def on_reply(self, exchange: Exchange, data: bytes) -> bool:
        """Keep all else that the server says behind the first reply, unless that has gone out."""
        if exchange is self._copy and (self._is_delimited or not self._is_done):
            self._swallow(exchange, data)
            return True
        self._reply += b"" if self._is_done else data
        return not self._is_done

    def _send_anew(self) -> None:
        talk = Conversation(lambda: Exchange(""))
        talk.requests.add(self._request)
        while talk.next_request():
            pass

        def on_data(data: bytes) -> None:
            talk.replies.add(data)
            while framed := talk.next_reply():
                self._swallow(*framed)

        self.side = side = self._link.dial()
        side.on_data, side.on_end = on_data, lambda clean: self._wait(0)
        side.send(self._request)
        if self._link.client.has_ended:
            side.finish()
        self._wait(_PATIENCE + self._slack)

    def _swallow(self, copy: Exchange, data: bytes) -> None:
        self._is_answered, self._bytes_due = True, self._bytes_due - len(data)
        if self._is_delimited:
            self._wait(0 if copy.reply_ended else _PATIENCE + self._slack)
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
            link.client.send(self._reply)
            link.server.pause(False)
            if self._server_has_ended:
                link.hang_up()
            link.resume()

    @property
    def is_waiting(self) -> bool:
        return not self._is_done


class _Doubling(ReplyToxic):
    """Where the protocol shows the end of the request, those that are pipelined after it wait for its copy."""

    def __init__(self, action: Tamper) -> None:
        super().__init__(action)
        self._request = bytearray()
        self._asked_at = 0.0
        self._echo: _Echo | None = None
        self._unawaited_copy: Exchange | None = None

    def begin(self, link: Link) -> None:
        if not self.usual.size and not self.exchange.words:  # Neither a reply nor the protocol says when it is whole.
            self.loop.later(_QUIET, self._repeat_unanswered)

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if exchange is not self.exchange or self.has_struck:
            return False
        self._asked_at = time.monotonic()
        self._request += data
        if exchange.request_ended and self.usual.is_delimited:
            link.hold()
        elif exchange.request_ended and not self.usual.size:
            link.server.send(data)
            self.strike(Duplicated(self.service.name), "arrives twice")
            self._unawaited_copy = link.repeat(bytes(self._request))
            return True
        return False

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if link is self.link and self._echo:
            return self._echo.on_reply(exchange, data)
        if exchange is self.exchange and exchange.is_interim and not exchange.request_ended:
            link.resume()  # The server asks for more of it.
        return exchange is self._unawaited_copy or (bool(self.usual.size) and super().on_reply(link, exchange, data))

    def on_close(self, link: Link, end: End, clean: bool) -> bool:
        if link is self.link and end is link.server:
            self.complete()
            if self._echo and self._echo.is_waiting:
                self._echo.on_server_end(clean)
                return True
            link.resume()
        elif link is self.link and not self.usual.size:
            self._repeat_unanswered()
        return False

    def spoil(self, link: Link, reply: bytes) -> None:
        self.strike(Duplicated(self.service.name), "arrives twice")
        seconds = time.monotonic() - self._asked_at
        self._echo = _Echo(self.loop, link, self.exchange, bytes(self._request), reply, seconds)

    def _repeat_unanswered(self) -> None:
        if self.link and not self.has_struck:
            self.strike(Duplicated(self.service.name), "arrives twice")
            self.link.server.send(bytes(self._request))

    def release(self) -> None:
        super().release()
        if self._echo:
            self._echo.finish()
        elif not self.usual.size:
            self._repeat_unanswered()
        if self.link:
            self.link.resume()


class Duplicate(ExchangeFault):
    summary = "At each exchange, the request arrives twice. The client gets the first reply, once both are answered."
    lack = "no request goes to"
    needs_plain_requests = True

    def ways(self, usual: Message) -> list[None]:
        return [None] * bool(usual.request and usual.protocol not in SEALED)

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Doubling(action)
