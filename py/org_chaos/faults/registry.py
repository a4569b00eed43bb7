"""Every fault, by the name that a `chaos` block gives it."""

from org_chaos.faults.crash import Crash
from org_chaos.faults.damage import Damage
from org_chaos.faults.fault import Fault
from org_chaos.faults.hangup import Hangup
from org_chaos.faults.interrupt import Interrupt
from org_chaos.faults.io_error import IoError
from org_chaos.faults.limit import Limit
from org_chaos.faults.missing import Missing
from org_chaos.faults.none import NoFault
from org_chaos.faults.power_loss import PowerLoss
from org_chaos.faults.race import Race
from org_chaos.faults.retry import Retry

FAULTS: dict[str, type[Fault]] = {
    fault.kind: fault
    for fault in (NoFault, Crash, PowerLoss, IoError, Interrupt, Retry, Race, Hangup, Damage, Missing, Limit)
}
GAUNTLET = ("crash", "io-error", "interrupt")
