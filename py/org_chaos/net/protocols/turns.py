"""Any protocol that has no framer of its own: an exchange begins when the client speaks after the server."""

from org_chaos.core.message import Protocol
from org_chaos.net.protocols.framer import Framer, Piece

_SEALED: dict[bytes, Protocol] = {b"\x16\x03": "TLS", b"PRI * HTTP/2.0\r\n": "HTTP/2"}


class Turns(Framer):
    _known: Protocol | None = None

    def request(self, data: bytes, at: int) -> Piece:
        if self._known is None:
            self._known = next((name for start, name in _SEALED.items() if data.startswith(start, at)), "")
        exchange = self.latest
        if self.early or not exchange or exchange.reply_size or exchange.request_ended:
            exchange = self._new_request()
            exchange.protocol = self._known
        return exchange, len(data)

    def reply(self, data: bytes, at: int) -> Piece:
        if not self.latest:
            self.latest = self.begin()
        elif self.latest.reply_ended:  # In the protocol that the connection has left.
            self.latest = self._new_push()
        self.latest.is_interim = False
        return self.latest, len(data)
