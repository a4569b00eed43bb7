"""TLS, of which only the frames of the client's records can be read.

A client sends the end of its handshake and its first request with no reply in between. By turns alone they would be one
exchange or two, as chance has it. Here they are always two.
"""

_HEADER = 5
_CHANGE_CIPHER_SPEC, _HANDSHAKE, _DATA = 20, 22, 23
_FINISHED = (53, 69)  # The lengths of that message in TLS 1.3, where it looks like data.
_LONGEST_FINISHED, _MOST_BEFORE_IT = 100, 2  # In TLS 1.2; and the records of a client's certificate.


class Handshake:
    def __init__(self) -> None:
        self.has_ended = False
        self._header, self._left = b"", 0
        self._has_changed_cipher = False
        self._sealed = 0

    def feed(self, data: bytes, at: int) -> int:
        """Where the handshake ends in `data`, or else where that does."""
        while at < len(data) and not self.has_ended:
            if missing := _HEADER - len(self._header):
                self._header, at = self._header + data[at : at + missing], min(at + missing, len(data))
                self._left = int.from_bytes(self._header[3:])
            if len(self._header) == _HEADER:
                taken = min(self._left, len(data) - at)
                at, self._left = at + taken, self._left - taken
                if not self._left:
                    self._take(self._header[0], int.from_bytes(self._header[3:]))
        return at

    def _take(self, kind: int, length: int) -> None:
        self._header = b""
        self._has_changed_cipher |= kind == _CHANGE_CIPHER_SPEC
        self._sealed += kind == _DATA
        if kind == _DATA:
            self.has_ended = length in _FINISHED or self._sealed > _MOST_BEFORE_IT
        else:
            self.has_ended = kind == _HANDSHAKE and self._has_changed_cipher and length <= _LONGEST_FINISHED
