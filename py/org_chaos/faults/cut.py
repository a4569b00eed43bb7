"""`cut`: a reply ends early."""

from org_chaos.faults.exchanges import ExchangeFault
from org_chaos.faults.strike import ReplyStrike
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.words import count


def _places(size: int) -> dict[str, int]:
    return {"early": min(1, size - 1), "halfway": size // 2, "late": size - 1}


class _Cutting(ReplyStrike):
    def spoil(self, link: Link, reply: bytes) -> None:
        kept = _places(len(reply))[self.way]
        whose = "arrives; its reply is" if self.exchange.request else "is"
        self.exchange.fate = f"{whose} cut after {kept:,} of {count(len(reply), 'byte')}"
        link.hang_up(reply[:kept])


class Cut(ExchangeFault):
    kind = "cut"
    summary = "At each exchange, the connection closes after the first byte of the reply, halfway, and one byte short."
    strike = _Cutting
    lack = "no reply comes from"

    def ways(self, usual: Exchange) -> list[str]:
        by_size = {kept: place for place, kept in _places(usual.reply_size).items()}  # In a short reply they coincide.
        return list(by_size.values()) if usual.reply else []
