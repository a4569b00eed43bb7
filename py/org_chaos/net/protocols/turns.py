"""Any protocol that has no framer of its own: an exchange begins when the client speaks after the server."""

from org_chaos.core.message import Protocol
from org_chaos.net.protocols.framer import Framer, Piece
from org_chaos.net.protocols.tls import Handshake

_SEALED: dict[bytes, Protocol] = {b"\x16\x03": "TLS", b"PRI * HTTP/2.0\r\n": "HTTP/2"}


class Turns(Framer):
    _known: Protocol | None = None
    _handshake: Handshake | None = None

    def request(self, data: bytes, at: int) -> Piece:
        if self._known is None:
            self._known = next((name for start, name in _SEALED.items() if data.startswith(start, at)), "")
            self._handshake = Handshake() if self._known == "TLS" else None
        exchange = self.latest
        if self.early or not exchange or exchange.reply_size or exchange.request_ended:
            exchange = self._new_request()
            exchange.protocol = self._known
        if not self._handshake or self._handshake.has_ended:
            return exchange, len(data)
        end = self._handshake.feed(data, at)
        exchange.is_handshake, exchange.request_ended = True, self._handshake.has_ended
        return exchange, end

    def reply(self, data: bytes, at: int) -> Piece:
        if not self.latest:
            self.latest = self.begin()
        elif self.latest.reply_ended:  # In the protocol that the connection has left.
            self.latest = self._new_push()
        self.latest.is_interim = False
        return self.latest, len(data)
