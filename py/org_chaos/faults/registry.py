"""Every fault, by the name that a `chaos` block gives it."""

from org_chaos.faults.blackhole import Blackhole
from org_chaos.faults.crash import Crash
from org_chaos.faults.cut import Cut
from org_chaos.faults.damage import Damage
from org_chaos.faults.down import Down
from org_chaos.faults.drift import Drift
from org_chaos.faults.duplicate import Duplicate
from org_chaos.faults.fault import Fault
from org_chaos.faults.freeze import Freeze
from org_chaos.faults.garble import Garble
from org_chaos.faults.growth import Growth
from org_chaos.faults.hangup import Hangup
from org_chaos.faults.http_status import HttpStatus
from org_chaos.faults.input import Input
from org_chaos.faults.interrupt import Interrupt
from org_chaos.faults.io_error import IoError
from org_chaos.faults.limit import Limit
from org_chaos.faults.load import Load
from org_chaos.faults.lost_reply import LostReply
from org_chaos.faults.matrix import Matrix
from org_chaos.faults.missing import Missing
from org_chaos.faults.none import NoFault
from org_chaos.faults.power_loss import PowerLoss
from org_chaos.faults.race import Race
from org_chaos.faults.reset import Reset
from org_chaos.faults.restart import Restart
from org_chaos.faults.retry import Retry
from org_chaos.faults.slow import Slow
from org_chaos.faults.upgrade import Upgrade

_OF_THE_PROGRAM = (NoFault, Crash, PowerLoss, IoError, Interrupt, Retry, Race, Load, Hangup, Damage, Missing, Limit)
_OF_SERVICES = (Down, Freeze, Restart, Reset, Cut, Blackhole, LostReply, Duplicate, Garble, HttpStatus, Slow)
_OF_CIRCUMSTANCES = (Growth, Matrix, Input, Drift, Upgrade)

FAULTS: dict[str, type[Fault]] = {fault.kind: fault for fault in (*_OF_THE_PROGRAM, *_OF_SERVICES, *_OF_CIRCUMSTANCES)}
GAUNTLET = ("crash", "io-error", "interrupt", "down", "reset", "cut")
