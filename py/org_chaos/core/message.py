"""One request to a service, with its reply."""

import re
from typing import NamedTuple

from org_chaos.words import clip, count, ordinal

SAMPLE = 200  # Bytes that are kept of each side, to name it by.

_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3}[^\r\n]*)")
_REDIS_LENGTHS = re.compile(rb"[*$]\d+\r\n")
_TAG_AND_LENGTH = re.compile(rb"\A[A-Z]?\0\0..", re.DOTALL)
_FIRST_WORD = re.compile(rb"(?:[*$]\d+\r\n|[A-Z]\0\0..)*([A-Za-z][\w-]+)[ \r\n]", re.DOTALL)
_READABLE = re.compile(r"[^\x00-\x1f\x7f\ufffd]{3,}")


class Message(NamedTuple):
    service: str
    number: int = 0  # Among that service's exchanges during one command, from 1.
    request: bytes = b""  # Empty if the server speaks first.
    reply: bytes = b""
    reply_size: int = 0
    is_http: bool = False
    has_body: bool = False
    began: float = 0  # Seconds into the command.

    @property
    def subject(self) -> str:
        if self.is_http:
            return clip(" ".join(self.request.decode(errors="replace").split()[:2]), 60)
        return _gist(self.request)

    @property
    def verb(self) -> str:
        """What requests of one kind have in common, such as "POST /orders/#"; nothing in a binary protocol."""
        if self.is_http:
            return without_ids(self.subject.partition("?")[0])
        word = _FIRST_WORD.match(self.request)
        return without_ids(word[1].decode()) if word else ""

    @property
    def name(self) -> str:
        if not self.request:
            return f"the greeting of {self.service}"
        return f"{ordinal(self.number)} request to {self.service}, {self.subject},"

    def __str__(self) -> str:
        if not self.reply:
            return f"{self.name} gets no reply"
        status = _STATUS.match(self.reply) if self.is_http else None
        said = clip(status[1].decode(errors="replace"), 40) if status else _gist(self.reply)
        return f"{self.name} {'is answered with' if self.request else 'is'} {said}"


def without_ids(text: str) -> str:
    return re.sub(r"[\w-]*\d[\w-]*", "#", text)


def _gist(data: bytes) -> str:
    """The readable part of a message in any protocol."""
    framing = _REDIS_LENGTHS if _REDIS_LENGTHS.match(data) else _TAG_AND_LENGTH
    text = framing.sub(b"", data).decode(errors="replace").strip()
    words = text if " ".join(text.split()).isprintable() and "\ufffd" not in text else " ".join(_READABLE.findall(text))
    return f'"{clip(words, 50)}"' if words else count(len(data), "byte") + " or more" * (len(data) == SAMPLE)
