"""Every fault, by the name that a `chaos` block gives it."""

from org_chaos.faults.crash import Crash
from org_chaos.faults.fault import Fault
from org_chaos.faults.missing import Missing
from org_chaos.faults.none import NoFault

FAULTS: dict[str, type[Fault]] = {fault.kind: fault for fault in (NoFault, Crash, Missing)}
GAUNTLET = ("crash",)
