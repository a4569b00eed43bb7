"""One request to a service, with its reply."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from org_chaos.words import clip, count, ordinal

SAMPLE = 200  # Bytes that are kept of each side, to name it by where its protocol is not framed.
WORDS = 1000  # Characters that are kept of a command, a statement or an answer.

Protocol = Literal["", "HTTP", "RESP", "PostgreSQL", "TLS", "HTTP/2"]
SEALED = ("TLS", "HTTP/2")  # Their requests cannot be read, nor be sent again.
PUSH = "push"

_REDIS_LENGTHS = re.compile(rb"[*$]\d+\r\n")
_TAG_AND_LENGTH = re.compile(rb"\A[A-Z]?\0\0..", re.DOTALL)
_FIRST_WORD = re.compile(rb"(?:[*$]\d+\r\n|[A-Z]\0\0..)*([A-Za-z][\w-]+)[ \r\n]", re.DOTALL)
_DECORATION = {"RESP": re.compile(r"\A[:+](?=\S*\Z)"), "PostgreSQL": re.compile(r" ?\bSELECT \d+\Z")}
_NOTHING = re.compile(r"\A")
_KEYWORD = re.compile(r"[\w.-]+")
_READABLE = re.compile(r"[^\x00-\x1f\x7f\ufffd]{3,}")


class ReplyShape(NamedTuple):
    size: int = 0
    is_delimited: bool = False  # Its protocol has said that it is whole.
    breaks: tuple[int, ...] = ()  # After so many bytes it stood still: the first few such places, and the last.
    pause: int = 0  # The longest of those waits, in seconds, rounded up.
    chunks_at: int = 0  # Where its body begins, if that comes in chunks.


class Message(NamedTuple):
    service: str
    number: int = 0  # Among that service's exchanges during one command, from 1.
    request: bytes = b""  # Empty if the server speaks unasked.
    reply: bytes = b""
    shape: ReplyShape = ReplyShape()
    protocol: Protocol = ""
    has_body: bool = False
    began: float = 0  # Seconds into the command.
    words: tuple[str, ...] = ()  # Of a framed request: its method and target, its commands, or its statements of SQL.
    answer: str = ""  # Of a framed reply: its status, its values, or its rows and outcomes.
    is_push: bool = False
    is_nameless: bool = False  # Its first bytes went on before its verb was known.
    connection: int = 0  # The same for those that share one.
    is_handshake: bool = False

    @property
    def reply_size(self) -> int:
        return self.shape.size

    @property
    def is_http(self) -> bool:
        return self.protocol == "HTTP"

    @property
    def subject(self) -> str:
        if self.protocol == "TLS":
            return "the handshake of an encrypted connection" if self.is_handshake else "which is encrypted"
        if not self.words:
            return _gist(self.request)
        return clip(self.words[0], 60) if self.is_http else _quoted("; ".join(self.words)) or _gist(self.request)

    @property
    def verbs(self) -> tuple[str, ...]:
        """What requests of one kind have in common, such as "POST /orders/#"; one for each command or statement."""
        if self.is_push:
            return (PUSH,)
        if self.is_http:
            return tuple(without_ids(clip(words, 60).partition("?")[0]) for words in self.words)
        if self.words:
            return tuple(without_ids(word[0].upper()) for word in map(_KEYWORD.search, self.words) if word)
        word = _FIRST_WORD.match(self.request)
        return (without_ids(word[1].decode()),) if word else ()

    @property
    def verb(self) -> str:
        """Nothing in a binary protocol."""
        return next(iter(self.verbs), "")

    def selected_by(self, starts: Collection[str]) -> set[str]:
        """Those with which one of its verbs begins."""
        verbs, is_caseless = set(self.verbs), self._is_caseless
        return {start for verb in verbs for start in starts if verb.startswith(start.upper() if is_caseless else start)}

    def begins_with(self, start: str) -> bool:
        """Whether any of its commands or statements does, whatever its ids."""
        wanted, texts = without_ids(start), (*self.verbs, *map(without_ids, self.words))
        if self._is_caseless:
            wanted, texts = " ".join(wanted.upper().split()), tuple(map(str.upper, texts))
        return any(text.startswith(wanted) for text in texts)

    @property
    def _is_caseless(self) -> bool:
        return bool(self.words) and not self.is_http

    @property
    def name(self) -> str:
        if self.is_push:
            return f"{ordinal(self.number)} exchange with {self.service}, a message that it pushes,"
        if not self.request:
            return f"the greeting of {self.service}"
        return f"{ordinal(self.number)} request to {self.service}, {self.subject},"

    @property
    def in_own_words(self) -> str:
        """Such as `GET hits → nil`. Nothing where the protocol is not framed."""
        said = _quoted("; ".join(self.words), 120)[1:-1]
        answer = _DECORATION.get(self.protocol, _NOTHING).sub("", self.answer) or "no rows" * bool(self.answer)
        return said and f"{said} → {_quoted(answer, 80)[1:-1] or ('…' if self.reply else 'no reply')}"

    def __str__(self) -> str:
        if self.protocol == "TLS":
            return f"{self.name} {'is answered' if self.reply else 'gets no reply'}"
        if not self.reply:
            return f"{self.name} gets no reply"
        said = (clip(self.answer, 40) if self.is_http else _quoted(self.answer)) or _gist(self.reply)
        return f"{self.name} {'is answered with' if self.request else 'is'} {said}"


class Bypass(NamedTuple):
    """In a history: traffic that went round the proxies."""

    caller: str  # A service, or nothing for a command.
    service: str  # Nothing if it left the trial.
    destination: str

    def doubt(self, kind: str) -> str:
        return f"{self.caller or '`run`'} talks to {self.destination}; no proxy carries that, so {kind} cannot reach it"


def without_ids(text: str) -> str:
    return re.sub(r"[\w-]*\d[\w-]*", "#", text)


def _gist(data: bytes) -> str:
    """The readable part of a message in any protocol."""
    framing = _REDIS_LENGTHS if _REDIS_LENGTHS.match(data) else _TAG_AND_LENGTH
    text = framing.sub(b"", data).decode(errors="replace")
    return _quoted(text) or count(len(data), "byte") + " or more" * (len(data) == SAMPLE)


def _quoted(text: str, most: int = 50) -> str:
    words = text if " ".join(text.split()).isprintable() and "\ufffd" not in text else " ".join(_READABLE.findall(text))
    return f'"{clip(words, most)}"' if words.strip() else ""
