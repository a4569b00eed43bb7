"""Version 3 of PostgreSQL's protocol, simple and extended.

A request is a Query, or the messages up to a Sync or a Flush, with the data of any COPY that it starts. Each message of
the client is settled by one of the server, in order; a reply has ended when all of its request are settled.
"""

import re
import struct
from collections import deque
from collections.abc import Callable

from org_chaos.core.message import WORDS
from org_chaos.net.exchange import Exchange
from org_chaos.net.protocols.framer import Foreign, Framer, Piece, as_words
from org_chaos.net.protocols.sql import statements

_KEPT = 2**20  # Of a message that holds SQL.
_FIRST_MESSAGE = re.compile(rb"\0\0(?:\0[\x08-\xff]|[\x01-\x27].)(?:\x04\xd2\x16[\x2e-\x30]|\0\x03\0.)", re.DOTALL)
_SOME_FIRST_MESSAGES = (b"\0\0\0\x08\x04\xd2\x16\x2f", b"\0\0\0\x08\0\x03\0\0")
_CANCEL, _OFFERS = b"\x04\xd2\x16\x2e", {b"\x04\xd2\x16\x2f": "SSLRequest", b"\x04\xd2\x16\x30": "GSSENCRequest"}

# The messages of the client. The first two have no tag on the wire.
_OFFER, _STARTUP, _PASSWORD, _TERMINATE = "offer", "startup", "p", "X"
_QUERY, _CALL, _PARSE, _BIND, _DESCRIBE, _EXECUTE, _CLOSE, _FLUSH, _SYNC = "Q", "F", "P", "B", "D", "E", "C", "H", "S"
_COPY_DATA, _COPY_DONE, _COPY_FAIL = "d", "c", "f"
_COPY = (_COPY_DATA, _COPY_DONE, _COPY_FAIL)
# Those of the server.
_ERROR, _NOTIFICATION, _AUTHENTICATION, _READY, _COPY_IN, _COPY_BOTH = "E", "A", "R", "Z", "G", "W"
_ROW, _COMPLETE = "D", "C"

_EXTENDED = {_PARSE: "1", _BIND: "2", _CLOSE: "3", _DESCRIBE: "Tn", _EXECUTE: "CIs"}
_SETTLED_BY = _EXTENDED | dict.fromkeys((_QUERY, _CALL, _SYNC), _READY) | dict.fromkeys((_STARTUP, _PASSWORD), "ZE")
_NAMES = {
    _PASSWORD: "PasswordMessage",
    _TERMINATE: "Terminate",
    _CALL: "FunctionCall",
    _DESCRIBE: "Describe",
    _CLOSE: "Close",
    _FLUSH: "Flush",
    _SYNC: "Sync",
}
_NO_CHALLENGE = (b"\0\0\0\0", b"\0\0\0\x0c")  # AuthenticationOk and AuthenticationSASLFinal.


class Postgres(Framer):
    protocol = "PostgreSQL"

    def __init__(self, begin: Callable[[], Exchange]) -> None:
        super().__init__(begin)
        self._due: deque[tuple[Exchange, str]] = deque()  # The messages of the client that are not settled.
        self._request: _Message | None = None
        self._reply: _Message | None = None
        self._push: Exchange | None = None
        self._has_started = False
        self._is_extended = False  # Whether the latest request is, so that only a Sync or a Flush can end it.
        self._is_executing = False  # Whether that request runs a statement, which then names it.
        self._is_skipping = False  # After an error, the server ignores all up to a Sync.
        self._is_copying = False  # While it takes data, it ignores a Sync.
        self._prepared: dict[bytes, tuple[str, ...]] = {}
        self._portals: dict[bytes, tuple[str, ...]] = {}

    @staticmethod
    def recognises(data: bytes) -> bool | None:
        if _FIRST_MESSAGE.match(data):
            return True
        return None if any(_FIRST_MESSAGE.match(data + some[len(data) :]) for some in _SOME_FIRST_MESSAGES) else False

    @property
    def awaited(self) -> Exchange | None:
        return self._due[0][0] if self._due else None

    def request(self, data: bytes, at: int) -> Piece | None:
        piece = self._one_request_message(data, at)
        while piece and piece[1] < len(data) and not piece[0].request_ended:  # A later one may give the name.
            piece = self._one_request_message(data, piece[1])
        return piece

    def _one_request_message(self, data: bytes, at: int) -> Piece | None:
        exchange = self.latest
        if not self._request:
            tag = chr(data[at]) if self._has_started else _STARTUP
            if tag not in _SETTLED_BY and tag not in _NAMES and tag not in _COPY:
                raise Foreign
            if not exchange or (exchange.request_ended and tag not in _COPY):
                if (is_named := _shows_name(data, at, self._has_started)) is None:
                    return None
                exchange = self._new_request()
                exchange.is_nameless |= not is_named
                self._is_extended = self._is_executing = False
            self._request = _Message(tag, _KEPT if tag in (_QUERY, _PARSE) else WORDS)
        assert exchange
        message = self._request
        exchange.request_ended = False
        end = message.feed(data, at)
        if message.is_whole:
            self._request = None
            self._name(exchange, message)
            self._await_reply(exchange, message, is_followed=end < len(data))
        return exchange, end

    def _name(self, exchange: Exchange, message: "_Message") -> None:
        first, second, *_ = (*bytes(message.body).split(b"\0", 2), b"")
        running: tuple[str, ...] = ()
        if message.tag == _QUERY:
            running = statements(first.decode(errors="replace"))
        elif message.tag == _EXECUTE:
            running = self._portals.get(first) or ("Execute",)
        elif message.tag == _BIND:
            self._portals[first] = self._prepared.get(second, ())
        elif message.tag == _CLOSE:
            (self._prepared if first[:1] == b"S" else self._portals).pop(first[1:], None)
        elif message.tag == _PARSE:
            self._prepared[first] = statements(second.decode(errors="replace"))
            exchange.words = exchange.words or [" ".join(("PREPARE", *self._prepared[first]))]
        elif message.tag == _STARTUP:
            code, exchange.is_handshake = bytes(message.body[:4]), True
            parameters = as_words(b" ".join(message.body[4:].split(b"\0")).strip())
            exchange.words = [_OFFERS.get(code) or ("CancelRequest" if code == _CANCEL else f"Startup {parameters}")]
        if running:
            exchange.words, self._is_executing = exchange.words if self._is_executing else [], True
            exchange.words += running
        elif not exchange.words and message.tag in _NAMES:
            exchange.words, exchange.is_handshake = [_NAMES[message.tag]], message.tag == _PASSWORD

    def _await_reply(self, exchange: Exchange, message: "_Message", is_followed: bool) -> None:
        tag = message.tag
        if tag == _STARTUP:
            code = bytes(message.body[:4])
            tag = _OFFER if code in _OFFERS else _TERMINATE if code == _CANCEL else _STARTUP
            self._has_started = tag == _STARTUP
        self._is_extended |= tag in _EXTENDED
        self._is_skipping &= tag != _SYNC
        if tag in (_COPY_DONE, _COPY_FAIL):
            if self._due and not self._is_copying:  # It is ahead of the server, and shows which Sync will count.
                self._due.append((exchange, _COPY_DONE))
            self._is_copying, exchange.request_ended = False, not self._is_extended
        elif tag == _FLUSH:
            exchange.request_ended = not is_followed and not self._is_copying
        elif not self._is_copying:
            exchange.request_ended = tag not in _EXTENDED and tag != _COPY_DATA
            if (tag in _SETTLED_BY or tag == _OFFER) and not self._is_skipping:
                self._due.append((exchange, tag))
                exchange.replies_due += 1

    def reply(self, data: bytes, at: int) -> Piece | None:
        if not self._reply:
            tag, awaited = chr(data[at]), self.awaited
            if awaited and self._due[0][1] == _OFFER:
                return self._answer_to_offer(awaited, tag), at + 1
            if not tag.isascii() or not tag.isalnum():
                raise Foreign
            is_push = not awaited or (tag == _NOTIFICATION and not awaited.reply_size)
            self._reply, self._push = _Message(tag, WORDS), self._new_push() if is_push else None
        message, exchange = self._reply, self._push or self._due[0][0]
        exchange.is_interim = message.tag == _COPY_IN
        end = message.feed(data, at)
        if message.is_whole:
            self._reply = None
            if len(exchange.answer) < WORDS:
                exchange.add_to_answer(_answer(message))
            if self._push:
                exchange.reply_ended = True
            else:
                self._settle(exchange, message)
        return exchange, end

    def _answer_to_offer(self, exchange: Exchange, answer: str) -> Exchange:
        if answer not in "NSG":
            raise Foreign
        self._pop()
        exchange.answer, self.has_left = answer, answer != "N"
        return exchange

    def _settle(self, exchange: Exchange, message: "_Message") -> None:
        tag, asked = message.tag, self._due[0][1]
        if tag == _COPY_BOTH:  # Replication has no requests and replies.
            self.has_left = True
        elif tag == _COPY_IN:
            self._begin_copy(exchange)
        elif tag == _ERROR and asked in _EXTENDED:
            self._is_copying = False
            while self._due and self._due[0][1] != _SYNC:
                self._pop()
            self._is_skipping = not self._due
        elif tag in _SETTLED_BY[asked] or (tag == _AUTHENTICATION and message.body[:4] not in _NO_CHALLENGE):
            self._is_copying = False
            self._pop()

    def _begin_copy(self, exchange: Exchange) -> None:
        """The request goes on until the data has ended, and a Sync before that is not answered."""
        running = self._due.popleft()
        while self._due and self._due[0] == (exchange, _SYNC):
            self._due.popleft()
            exchange.replies_due -= 1
        if self._due and self._due[0][1] == _COPY_DONE:
            self._due.popleft()
        elif exchange is self.latest:
            self._is_copying, exchange.request_ended = True, False
        self._due.appendleft(running)

    def _pop(self) -> None:
        exchange, _ = self._due.popleft()
        exchange.replies_due -= 1
        is_last = exchange.request_ended or not self._is_extended
        exchange.reply_ended = is_last and not exchange.replies_due
        while self._due and self._due[0][1] == _COPY_DONE:
            self._due.popleft()


def _shows_name(data: bytes, at: int, has_tags: bool) -> bool | None:
    """Whether the bytes reach to the message that says what a request does. None if they may do so with more."""
    limit = at + _KEPT
    while (start := at + has_tags) + 4 <= len(data):
        tag, length = chr(data[at]), int.from_bytes(data[start : start + 4])
        if (at := start + length) > limit or length < 4:
            return False
        if at <= len(data) and (not has_tags or tag == _EXECUTE or tag not in _EXTENDED):
            return True
    return None


def _answer(message: "_Message") -> str:
    body = bytes(message.body)
    if message.tag == _ERROR:
        fields = {field[:1]: field[1:] for field in body.split(b"\0")}
        return as_words(b" ".join(fields.get(code, b"") for code in (b"S", b"C", b"M")))
    if message.tag == _NOTIFICATION:
        return as_words(b"NOTIFY " + body[4:].replace(b"\0", b" ").strip())
    if message.tag == _ROW:
        return as_words(b"|".join(_columns(body)))
    if message.tag == _AUTHENTICATION:
        return "AuthenticationOk" if body[:4] == bytes(4) else "" if body[:4] in _NO_CHALLENGE else "Authentication"
    return as_words(body.rstrip(b"\0")) if message.tag == _COMPLETE else ""


def _columns(row: bytes) -> list[bytes]:
    columns, at = [], 2
    while at + 4 <= len(row):
        length = max(struct.unpack_from("!i", row, at)[0], 0)  # NULL has the length -1.
        columns.append(row[at + 4 : at + 4 + length])
        at += 4 + length
    return columns


class _Message:
    """One message as it passes in pieces. Only the start of its body is kept."""

    def __init__(self, tag: str, kept: int) -> None:
        self.tag, self.body, self.is_whole = tag, bytearray(), False
        self._kept, self._header, self._left = kept, b"", 0
        self._header_size = 4 if tag == _STARTUP else 5

    def feed(self, data: bytes, at: int) -> int:
        """Where the message ends in `data`, or else where that does."""
        if missing := self._header_size - len(self._header):
            self._header, at = self._header + data[at : at + missing], min(at + missing, len(data))
            if len(self._header) < self._header_size:
                return at
            self._left = int.from_bytes(self._header[-4:]) - 4
            if not 0 <= self._left < 2**31:
                raise Foreign
        taken = min(self._left, len(data) - at)
        self.body += data[at : at + min(taken, self._kept - len(self.body))]
        self._left -= taken
        self.is_whole = not self._left
        return at + taken
