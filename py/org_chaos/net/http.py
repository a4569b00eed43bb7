"""Where an HTTP/1 message ends. No more than its head is ever kept."""

import re
from collections.abc import Callable

_MAX_HEAD = 2**20
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REQUEST_LINE = re.compile(rb"(?:\r?\n)*([A-Z][A-Z_-]*) \S+ HTTP/1\.[01]\r?\n")
_START_OF_REQUEST_LINE = re.compile(rb"[\r\n]*(?:[A-Z][A-Z_-]*(?: \S*(?: [HTP/.01]{0,8}\r?)?)?)?")
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,18})[ \t]*\r?\n", re.IGNORECASE)
_CHUNKED = re.compile(rb"\ntransfer-encoding:[^\n]*chunked", re.IGNORECASE)
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{1,15}")
_UNTIL_CLOSED = 2**63


class NotHttp(Exception):
    """The bytes are of some other protocol, or have turned into one."""


class Framer:
    """One request, or with `answers` the reply to one, as it passes in pieces."""

    def __init__(self, answers: "Framer | None" = None) -> None:
        self._answers = answers
        self.method, self.status, self.has_body = b"", 0, False
        self._pending = bytearray()
        self._skip = 0
        self._expected: Callable[[bytes, int], int] | None = self._head

    @property
    def is_interim(self) -> bool:
        return 100 <= self.status < 200 and not self.leaves_http

    @property
    def leaves_http(self) -> bool:
        tunnels = self._answers is not None and self._answers.method == b"CONNECT" and self.status // 100 == 2
        return self.status == 101 or tunnels

    def feed(self, data: bytes) -> int | None:
        """How much of `data` ends the message; None if more must come."""
        at = 0
        while True:
            taken = min(self._skip, len(data) - at)
            at, self._skip = at + taken, self._skip - taken
            if not self._skip and not self._expected:
                return at
            if at == len(data):
                return None
            assert self._expected
            at = self._expected(data, at)
            if len(self._pending) > _MAX_HEAD:
                raise NotHttp

    def _head(self, data: bytes, at: int) -> int:
        known = len(self._pending)
        self._pending += data[at:]
        if not self._answers and not self.method:
            if line := _REQUEST_LINE.match(self._pending):
                self.method = bytes(line[1])
            elif not _START_OF_REQUEST_LINE.fullmatch(self._pending):
                raise NotHttp
        if self._answers and not self._pending.startswith(b"HTTP/1."[: len(self._pending)]):
            raise NotHttp
        if not (end := _END_OF_HEAD.search(self._pending, max(known - 2, 0))):
            return len(data)
        head, self._pending = bytes(self._pending[: end.end()]), bytearray()
        self._plan_body(head)
        return at + len(head) - known

    def _plan_body(self, head: bytes) -> None:
        self._expected = None
        if self._answers:
            if not (line := _STATUS_LINE.match(head)):
                raise NotHttp
            self.status = int(line[1])
            if self.status < 200 or self.status in (204, 304) or self._answers.method == b"HEAD" or self.leaves_http:
                return
        if _CHUNKED.search(head):
            self._expected = self._chunk
        elif length := _LENGTH.search(head):
            self._skip = int(length[1])
        elif self._answers:
            self._skip = _UNTIL_CLOSED
        self.has_body = bool(self._skip or self._expected)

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
                raise NotHttp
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
