"""`restart`: a service is killed, and comes back."""

from org_chaos.faults.exchanges import EXCHANGE_KEYS, ExchangeFault
from org_chaos.faults.strike import Strike
from org_chaos.net.link import Link
from org_chaos.spec.keys import SECONDS, Key


class _Restarting(Strike):
    def begin(self, link: Link) -> None:
        self.exchange.fate = f"never arrives: {self.service.name} is killed, and started again"
        self.service.kill()
        link.reset()
        self.loop.later(self.settings["seconds"], lambda: None if self.is_over else self.service.restart())


class Restart(ExchangeFault):
    kind = "restart"
    summary = "At each exchange, the service gets `kill -9` just before the request arrives, and is started again."
    keys = (*EXCHANGE_KEYS, Key("seconds", SECONDS, "How long it stays away, or until `run` has ended.", 0))
    strike = _Restarting
