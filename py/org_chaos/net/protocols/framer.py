"""What every protocol is to the proxy."""

from collections.abc import Callable
from typing import ClassVar

from org_chaos.core.message import WORDS, Protocol
from org_chaos.net.exchange import Exchange

Piece = tuple[Exchange, int]
"""Whose the next bytes are, and where they end."""


class Foreign(Exception):
    """The bytes break the rules of the protocol, so nothing more can be known of where messages end."""


class Framer:
    """Follows both directions of one connection, and tells each `Exchange` its words and when its halves have ended.

    A framer only divides: it never changes a byte, and keeps a bounded part of a message however long that is.
    `request` and `reply` take at least one byte of `data[at:]`. They answer None only at the start of a message that
    cannot be named yet, and then get the same bytes again, with more.
    """

    protocol: ClassVar[Protocol] = ""

    def __init__(self, begin: Callable[[], Exchange]) -> None:
        self.begin = begin
        self.early: Exchange | None = None  # The next request, if its first bytes could not wait for its name.
        self.latest: Exchange | None = None  # The request that has begun last.
        self.has_left = False  # Both sides have agreed on another protocol.

    @staticmethod
    def recognises(data: bytes) -> bool | None:
        """Whether a client that begins so speaks it. None if that depends on what follows."""
        raise NotImplementedError

    def request(self, data: bytes, at: int) -> Piece | None:
        raise NotImplementedError

    def reply(self, data: bytes, at: int) -> Piece | None:
        raise NotImplementedError

    @property
    def awaited(self) -> Exchange | None:
        """The oldest request whose reply has not ended."""
        return None

    def _new_request(self) -> Exchange:
        exchange = self.latest = self.early or self.begin()
        self.early, exchange.protocol = None, self.protocol
        return exchange

    def _new_push(self) -> Exchange:
        exchange = self.begin()
        exchange.protocol, exchange.is_push = self.protocol, True
        return exchange


def as_words(data: bytes | bytearray) -> str:
    return data[:WORDS].decode(errors="replace")
