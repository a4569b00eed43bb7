"""HTTP/1, framed by RFC 9112. It is as lenient as a server may be, and keeps no more of a message than its head."""

import re
from collections import deque
from collections.abc import Callable

from org_chaos.net.exchange import Exchange
from org_chaos.net.protocols.framer import Foreign, Framer, Piece, as_words

_MAX_HEAD, _STRIDE = 2**20, 2**12
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_EMPTY_LINES = re.compile(rb"[\r\n]*")
_REQUEST_LINE = re.compile(rb"[\r\n]*([\w!#$%&'*+.^`|~-]+)[ \t]+(\S+)[ \t]+HTTP/1\.\d\r?\n")
_START_OF_REQUEST_LINE = re.compile(rb"[\r\n]*(?:[A-Z][A-Z_-]*(?: \S*(?: [HTP/.01]{0,8}\r?)?)?)?")
_STATUS_LINE = re.compile(rb"HTTP/1\.\d +((\d{3})[^\r\n]*)")
_SOME_STATUS = b"HTTP/1.1 200"
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELD = re.compile(rb"\n(content-length|transfer-encoding|expect)[ \t]*:([^\n]*)")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+")
_UNTIL_CLOSED = 2**63


class Http(Framer):
    protocol = "HTTP"

    def __init__(self, begin: Callable[[], Exchange]) -> None:
        super().__init__(begin)
        self._unanswered: deque[tuple[Exchange, bytes]] = deque()  # With their methods.
        self._request: _Message | None = None
        self._reply: _Message | None = None

    @staticmethod
    def recognises(data: bytes) -> bool | None:
        return bool(_REQUEST_LINE.match(data)) or _might_be_request(data, 0)

    @property
    def awaited(self) -> Exchange | None:
        return self._unanswered[0][0] if self._unanswered else None

    def request(self, data: bytes, at: int) -> Piece | None:
        if not self._request:
            if self.latest and not self.early and (blank := _EMPTY_LINES.match(data, at)) and blank[0]:
                return self.latest, blank.end()  # Some clients end a body with a line end that is no part of it.
            if not (line := _REQUEST_LINE.match(data, at)):
                if _might_be_request(data, at) is None:
                    return None
                raise Foreign
            self._request = _Message(self._new_request())
            self._request.exchange.words.append(as_words(b" ".join(line.groups())))
            self._unanswered.append((self._request.exchange, line[1]))
            at = line.start(1)
        message, exchange = self._request, self._request.exchange
        end = message.feed(data, at)
        exchange.awaits_continue = b"100-continue" in message.fields.get(b"expect", ())
        if message.is_whole:
            self._request, exchange.request_ended = None, True
        return exchange, end

    def reply(self, data: bytes, at: int) -> Piece | None:
        if not self._reply:
            if not (line := _STATUS_LINE.match(data, at)):
                start = data[at : at + len(_SOME_STATUS)]
                if _STATUS_LINE.match(start + _SOME_STATUS[len(start) :]):
                    return None
                raise Foreign
            if not self._unanswered:  # Such as the 408 with which a server closes an idle connection.
                self._unanswered.append((self._new_push(), b""))
            self._reply = _Message(*self._unanswered[0], int(line[2]))
        message, exchange = self._reply, self._reply.exchange
        end = message.feed(data, at)
        exchange.chunks_at = message.chunks_at
        exchange.is_interim, exchange.has_body = message.is_interim, message.has_body
        exchange.answer = exchange.answer if message.is_interim else message.status_words
        if message.is_whole:
            self._reply, self.has_left = None, message.leaves_http
            if not message.is_interim:
                self._unanswered.popleft()[0].reply_ended = True
        return exchange, end


def _might_be_request(data: bytes, at: int) -> bool | None:
    return None if len(data) - at < _MAX_HEAD and _START_OF_REQUEST_LINE.fullmatch(data, at) else False


class _Message:
    """One request, or with a `status` the reply to one of that `method`, as it passes in pieces."""

    def __init__(self, exchange: Exchange, method: bytes = b"", status: int | None = None) -> None:
        self.exchange, self._is_reply, status = exchange, status is not None, status or 0
        self.leaves_http = status == 101 or (method == b"CONNECT" and status // 100 == 2)
        self.is_interim = status // 100 == 1 and not self.leaves_http
        self._is_bare = self.leaves_http or self.is_interim or status in (204, 304) or method == b"HEAD"
        self.fields: dict[bytes, list[bytes]] = {}  # Those that bear on framing, as lists in lower case.
        self.status_words, self.has_body, self.chunks_at = "", False, 0
        self._pending = bytearray()
        self._skip = 0
        self._expected: Callable[[bytes, int], int] | None = self._head

    @property
    def is_whole(self) -> bool:
        return not self._skip and not self._expected

    def feed(self, data: bytes, at: int) -> int:
        """Where the message ends in `data`, or else where that does."""
        while at < len(data):
            if self._skip:
                taken = min(self._skip, len(data) - at)
                at, self._skip = at + taken, self._skip - taken
            elif self._expected:
                at = self._expected(data, at)
                if len(self._pending) > _MAX_HEAD:
                    raise Foreign
            else:
                break
        return at

    def _head(self, data: bytes, at: int) -> int:
        known = len(self._pending)
        self._pending += data[at : at + _STRIDE]
        if not (end := _END_OF_HEAD.search(self._pending, max(known - 2, 0))):
            return min(at + _STRIDE, len(data))
        head, self._pending = bytes(self._pending[: end.end()]), bytearray()
        self.status_words = as_words(line[1]) if (line := _STATUS_LINE.match(head)) else ""
        for name, value in _FIELD.findall(_FOLD.sub(b" ", head).lower()):
            self.fields.setdefault(name, []).extend(filter(None, map(bytes.strip, value.split(b","))))
        self._expected = None
        if not self._is_bare:
            self._plan_body()
            self.chunks_at = len(head) * (self._expected == self._chunk)
        return at + len(head) - known

    def _plan_body(self) -> None:
        """By the order of RFC 9112, section 6.3."""
        codings = [coding for coding in self.fields.get(b"transfer-encoding", ()) if coding != b"identity"]
        lengths = self.fields.get(b"content-length", [])
        if codings[-1:] == [b"chunked"]:
            self._expected = self._chunk
        elif self._is_reply and (codings or not lengths):
            self._skip = _UNTIL_CLOSED
        elif codings or len(set(lengths)) > 1 or not all(length.isdigit() and len(length) < 99 for length in lengths):
            raise Foreign
        elif lengths:
            self._skip = int(lengths[0])
        self.has_body = not self.is_whole

    def _line(self, data: bytes, at: int) -> tuple[bytes | None, int]:
        end = data.find(b"\n", at) + 1
        self._pending += data[at : end or None]
        if not end:
            return None, len(data)
        line, self._pending = bytes(self._pending), bytearray()
        return line, end

    def _chunk(self, data: bytes, at: int) -> int:
        line, at = self._line(data, at)
        if line and line.strip():  # An empty one ends the chunk before.
            if not (size := _CHUNK_SIZE.match(line)):
                raise Foreign
            self._skip = int(size[0], 16)
            self._expected = self._chunk if self._skip else self._trailer
        return at

    def _trailer(self, data: bytes, at: int) -> int:
        line, at = self._line(data, at)
        if line and not line.strip():
            self._expected = None
        return at


def split(message: bytes) -> tuple[bytes, bytes]:
    """Its head, with the empty line, and the rest."""
    end = _END_OF_HEAD.search(message)
    return (message[: end.end()], message[end.end() :]) if end else (message, b"")


def with_body(head: bytes, body: bytes) -> bytes:
    """A last message on its connection, with this head but for the lines that frame the body."""
    framing = (b"content-length:", b"transfer-encoding:", b"connection:", b"keep-alive:")
    lines = [line for line in head.splitlines() if line and not line.lower().startswith(framing)]
    return b"\r\n".join([*lines, b"Content-Length: %d" % len(body), b"Connection: close", b"", body])
