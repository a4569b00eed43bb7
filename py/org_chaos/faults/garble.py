"""`garble`: a reply is nonsense."""

from org_chaos.faults.exchanges import ExchangeFault
from org_chaos.faults.strike import ReplyStrike
from org_chaos.net import http
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link

# Line ends stay, so that a reader of lines gets its line. Every other byte changes, to one that is still text.
_NONSENSE = bytes(byte if byte in b"\r\n" else b"~?^&".replace(bytes([byte]), b"")[byte % 3] for byte in range(256))


class _Garbling(ReplyStrike):
    def spoil(self, link: Link, reply: bytes) -> None:
        head, body = http.split(reply)
        if self.way == "body" and self.exchange.is_http:
            self.exchange.fate = "arrives; the body of its reply is garbled"
            link.hang_up(http.with_body(head, body.translate(_NONSENSE)))
        else:
            self.exchange.fate = "arrives; its reply is garbled" if self.exchange.request else "is garbled"
            link.hang_up(reply.translate(_NONSENSE))


class Garble(ExchangeFault):
    kind = "garble"
    summary = "At each exchange, the reply is nonsense, and the connection closes. For HTTP, also only the body."
    strike = _Garbling
    lack = "no reply comes from"

    def ways(self, usual: Exchange) -> list[str]:
        return ["body"] * usual.has_body + ["whole"] * bool(usual.reply)
