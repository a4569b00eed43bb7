"""`reset`: a connection is torn down."""

from org_chaos.faults.exchanges import ExchangeFault
from org_chaos.faults.strike import Strike
from org_chaos.net.link import Link


class _Resetting(Strike):
    def begin(self, link: Link) -> None:
        self.exchange.fate = "never arrives: the connection is reset"
        link.reset()


class Reset(ExchangeFault):
    kind = "reset"
    summary = "At each exchange, the connection is reset before the request arrives."
    strike = _Resetting
