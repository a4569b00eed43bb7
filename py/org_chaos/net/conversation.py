"""Telling the exchanges of one connection apart.

HTTP says where its messages end. In any other protocol, an exchange begins when the client speaks after the server.
"""

from collections import deque
from collections.abc import Callable, Iterator

from org_chaos.core.message import SAMPLE
from org_chaos.net.exchange import Exchange
from org_chaos.net.http import Framer, NotHttp

Pieces = Iterator[tuple[Exchange, bytes]]


class Conversation:
    def __init__(self, begin: Callable[[], Exchange]) -> None:
        self._begin = begin
        self._latest: Exchange | None = None
        self.may_be_http = True
        self.unanswered: deque[tuple[Exchange, Framer]] = deque()
        self._request: Framer | None = None
        self._reply: Framer | None = None

    def request(self, data: bytes) -> Exchange:
        """The exchange that the client's bytes belong to, in a protocol other than HTTP."""
        exchange = self._latest
        if not exchange or exchange.reply_size:
            exchange = self._latest = self._begin()
        if len(exchange.request) < SAMPLE:
            exchange.request = (exchange.request + data[:SAMPLE])[:SAMPLE]
        return exchange

    def reply(self, data: bytes, exchange: Exchange | None = None) -> Exchange:
        if not (exchange := exchange or self._latest):
            exchange = self._latest = self._begin()
        if exchange.reply_size < SAMPLE:
            exchange.reply = (exchange.reply + data[:SAMPLE])[:SAMPLE]
        exchange.reply_size += len(data)
        return exchange

    def requests(self, data: bytes) -> Pieces:
        """The client's bytes, cut where HTTP requests end."""
        while data and self.may_be_http:
            if not self._request:
                self._request, self._latest = Framer(), self._begin()
                self.unanswered.append((self._latest, self._request))
            exchange, message = self._latest, self._request
            assert exchange
            try:
                end = message.feed(data)
            except NotHttp:
                self.may_be_http = False
                break
            piece, data = data[:end], data[end:] if end else b""
            exchange.request = (exchange.request + piece[:SAMPLE])[:SAMPLE]
            exchange.is_http, exchange.request_ended = bool(message.method), end is not None
            self._request = None if exchange.request_ended else message
            yield exchange, piece
        if data:
            yield self.request(data), data

    def replies(self, data: bytes) -> Pieces:
        while data and self.may_be_http and self.unanswered and self.unanswered[0][0].is_http:
            exchange, request = self.unanswered[0]
            message = self._reply = self._reply or Framer(answers=request)
            try:
                end = message.feed(data)
            except NotHttp:
                break
            piece, data = data[:end], data[end:] if end else b""
            exchange.is_interim, exchange.has_body = message.is_interim, message.has_body
            if end is not None:
                self._reply, self.may_be_http = None, not message.leaves_http
                if not message.is_interim:
                    self.unanswered.popleft()[0].reply_ended = True
            yield exchange if message.is_interim else self.reply(piece, exchange), piece
        if data:
            self.may_be_http = False
            yield self.reply(data), data
