"""`lost-reply`: the work is done, and the client never hears of it."""

from org_chaos.faults.exchanges import ExchangeFault
from org_chaos.faults.strike import ReplyStrike
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link


class _Losing(ReplyStrike):
    def spoil(self, link: Link, reply: bytes) -> None:
        self.exchange.fate = "arrives; its reply is lost"
        link.hang_up()


class LostReply(ExchangeFault):
    kind = "lost-reply"
    summary = "At each exchange, the request arrives and is answered, but the connection closes without the reply."
    strike = _Losing
    lack = "no request is answered by"

    def ways(self, usual: Exchange) -> list[None]:
        return [None] * bool(usual.request and usual.reply)
