"""Telling the exchanges of one connection apart.

The client's first bytes choose the framer. Whatever no framer knows, or breaks the rules of the one that was chosen, is
told apart by turns. Invariant: the pieces of each direction, joined, are the bytes that were added, in their order.
"""

import time
from collections.abc import Callable

from org_chaos.core.message import SAMPLE
from org_chaos.net.exchange import Exchange
from org_chaos.net.protocols.framer import Foreign, Framer, Piece
from org_chaos.net.protocols.http import Http
from org_chaos.net.protocols.postgres import Postgres
from org_chaos.net.protocols.resp import Resp
from org_chaos.net.protocols.turns import Turns

FRAMERS: tuple[type[Framer], ...] = (Http, Resp, Postgres)


class _Undecided(Framer):
    """Before the client has said enough."""


class Stream:
    """The bytes of one direction that are in no piece yet."""

    def __init__(self) -> None:
        self.data, self.at = b"", 0
        self.passed = 0  # Beyond `at`, if bytes had to go on before they could be framed.

    def add(self, data: bytes) -> None:
        self.data, self.at, self.passed = self.data[self.at :] + data, 0, self.passed - self.at

    @property
    def is_waiting(self) -> bool:
        return self.passed < len(self.data)

    def take(self, end: int) -> bytes:
        piece, self.at, self.passed = self.data[self.passed : end], end, max(self.passed, end)
        return piece


class Conversation:
    def __init__(self, begin: Callable[[], Exchange], traffic: Callable[[], int] = int) -> None:
        self._begin, self._traffic = begin, traffic
        self._framer: Framer = _Undecided(begin)
        self.requests, self.replies = Stream(), Stream()

    @property
    def is_framed(self) -> bool:
        return bool(self._framer.protocol)

    @property
    def awaited(self) -> Exchange | None:
        """The oldest request whose reply has not ended, as far as the protocol tells."""
        return self._framer.awaited

    def next_request(self, stream: Stream | None = None) -> tuple[Exchange, bytes] | None:
        """None if no bytes are left, or too few to name the request that they begin."""
        stream = stream or self.requests
        if not stream.is_waiting or not (framed := self._frame_request(stream.data, stream.at)):
            return None
        exchange, piece = framed[0], stream.take(framed[1])
        if exchange.checksums:
            exchange.add_to_checksum(piece, is_reply=False)
        if len(exchange.request) < SAMPLE:
            exchange.request += piece[: SAMPLE - len(exchange.request)]
        return exchange, piece

    def hurry_request(self) -> tuple[Exchange, bytes]:
        """The bytes that wait for a name. They are framed with the rest, if more comes."""
        stream, exchange = self.requests, self._framer.early or self._begin()
        self._framer.early, exchange.is_nameless = exchange, True
        piece, stream.passed = stream.data[stream.passed :], len(stream.data)
        exchange.add_to_checksum(piece, is_reply=False)
        exchange.request = (exchange.request + piece[:SAMPLE])[:SAMPLE]
        return exchange, piece

    def next_reply(self) -> tuple[Exchange, bytes] | None:
        """None if no bytes are left, or too few to tell whose they are."""
        stream = self.replies
        if not stream.is_waiting:
            return None
        if self._framer.has_left or isinstance(self._framer, _Undecided):
            self.give_up()
        try:
            if not (framed := self._framer.reply(stream.data, stream.at)):
                return None
        except Foreign:
            self.give_up()
            return self.next_reply()
        exchange, piece = framed[0], stream.take(framed[1])
        if exchange.checksums:
            exchange.add_to_checksum(piece, is_reply=True)
        if not exchange.is_interim:
            exchange.add_to_reply(piece, time.monotonic(), self._traffic())
        return exchange, piece

    def give_up(self) -> None:
        """From here on, tell exchanges apart by turns."""
        before, self._framer = self._framer, Turns(self._begin)
        self._framer.latest = before.early or before.awaited or before.latest
        self.requests.at = self.requests.passed

    def _frame_request(self, data: bytes, at: int) -> Piece | None:
        if isinstance(self._framer, _Undecided) and not self._choose(data):
            return None
        if self._framer.has_left:
            self.give_up()
        try:
            return self._framer.request(data, at)
        except Foreign:
            self.give_up()
            return self._framer.request(data, at)

    def _choose(self, data: bytes) -> bool:
        answers = [framer.recognises(data) for framer in FRAMERS]
        if True not in answers and None in answers:
            return False
        early = self._framer.early
        self._framer = (FRAMERS[answers.index(True)] if True in answers else Turns)(self._begin)
        self._framer.early = early
        return True
