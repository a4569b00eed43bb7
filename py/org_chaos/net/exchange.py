"""A request and its reply, while they pass through the proxy."""

import re
import zlib
from collections.abc import Callable
from math import ceil

from org_chaos.core.message import SAMPLE, WORDS, Message, Protocol, ReplyShape

_PAUSE = 0.2  # Seconds of silence that part a reply.
_MAX_BREAKS = 4
_DATE = re.compile(rb"\r\n[Dd]ate: [^\r]*")


class Exchange:
    # The defaults stand here, since a busy connection makes many thousands of exchanges a second.
    protocol: Protocol = ""
    request = reply = b""  # Their first bytes.
    answer = ""
    reply_size = replies_due = connection = chunks_at = 0
    request_ended = reply_ended = has_body = False  # Known only where the protocol is framed.
    is_interim = False  # What the server is saying is no reply yet, as with "100 Continue".
    awaits_continue = False  # The client may keep the rest of its request until the server has spoken.
    is_handshake = False  # A connection can have it only once.
    is_push = is_nameless = is_announced = is_recorded = False
    answered_at: int | None = None  # By `clock`, when the latest bytes of the reply came.
    checksums: list[int] | None = None  # Of the request and of the reply, if somebody keeps a transcript.
    _breaks: tuple[int, ...] = ()
    _heard_at = _longest_pause = 0.0
    _traffic = 0

    def __init__(self, service: str, number: int = 0) -> None:
        self.service, self.number = service, number  # Without a number, it began while nobody was listening.
        self.words: list[str] = []
        self.clock: Callable[[], int] = int

    @property
    def is_framed(self) -> bool:
        return self.protocol in ("HTTP", "RESP", "PostgreSQL")

    @property
    def is_answered(self) -> bool:
        return self.reply_ended if self.is_framed else self.reply_size > 0

    def add_to_answer(self, words: str) -> None:
        if words and len(self.answer) < WORDS:
            self.answer = f"{self.answer} {words}" if self.answer else words

    def add_to_checksum(self, data: bytes, is_reply: bool) -> None:
        if self.checksums:
            data = _DATE.sub(b"", data, 1) if is_reply and not self.reply_size and self.protocol == "HTTP" else data
            self.checksums[is_reply] = zlib.crc32(data, self.checksums[is_reply])

    def add_to_reply(self, data: bytes, now: float, traffic: int) -> None:
        """`traffic` counts the exchanges with the service: a reply that spans another one may have waited for it."""
        if self.reply_size < SAMPLE:
            self.reply += data[: SAMPLE - self.reply_size]
        if self.reply_size and ((pause := now - self._heard_at) > _PAUSE or traffic != self._traffic):
            self._breaks = (*self._breaks[: _MAX_BREAKS - 1], self.reply_size)
            self._longest_pause = max(self._longest_pause, pause * (pause > _PAUSE))
        self.reply_size += len(data)
        self._heard_at, self._traffic = now, traffic

    def message(self, began: float = 0) -> Message:
        """As far as it has come."""
        shape = ReplyShape(self.reply_size, self.reply_ended, self._breaks, ceil(self._longest_pause), self.chunks_at)
        return Message(
            self.service,
            self.number,
            self.request,
            self.reply,
            shape,
            self.protocol,
            self.has_body,
            began,
            tuple(self.words),
            self.answer,
            self.is_push,
            self.is_nameless,
            self.connection,
            self.is_handshake,
        )
