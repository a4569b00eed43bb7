"""`cut`: a reply ends early."""

from typing import Any

from org_chaos.faults.exchanges import ExchangeFault, ReplyStrike, Strike
from org_chaos.lab.loop import Loop
from org_chaos.lab.proxy.exchange import Exchange
from org_chaos.lab.proxy.link import Link
from org_chaos.words import count


def _places(size: int) -> dict[str, int]:
    return {"early": min(1, size - 1), "halfway": size // 2, "late": size - 1}


class _Cutting(ReplyStrike):
    def __init__(self, loop: Loop, usual: Exchange, place: str) -> None:
        super().__init__(loop, usual)
        self._place = place

    def spoil(self, link: Link, reply: bytes) -> None:
        kept = _places(len(reply))[self._place]
        whose = "arrives; its reply is" if self.exchange.request else "is"
        self.exchange.fate = f"{whose} cut after {kept:,} of {count(len(reply), 'byte')}"
        link.hang_up(reply[:kept])


class Cut(ExchangeFault):
    kind = "cut"
    summary = "At each exchange, the connection closes after the first byte of the reply, halfway, and one byte short."
    lack = "no reply comes from"

    def ways(self, usual: Exchange) -> list[str]:
        return list({kept: place for place, kept in _places(usual.reply_size).items()}.values()) * bool(usual.reply)

    def strike(self, usual: Exchange, way: Any) -> Strike:
        return _Cutting(self.stage.bench.supervisor, usual, way)
