"""Every checker that needs no particular workload."""

from org_chaos.checkers.checker import Checker
from org_chaos.core.registry import Registry

# Within a phase the first violation counts, so harm to the data comes before a poor message.
CHECKERS = Registry[type[Checker]](
    {
        "secret": "checkers.secret:Secret",
        "linearizable": "checkers.linearizable:Linearizable",
        "hang": "checkers.commands:NoHang",
        "restart": "checkers.commands:ServicesRestart",
        "recover": "checkers.commands:RecoverSucceeds",
        "atomic": "checkers.atomic:Atomic",
        "emptied": "checkers.emptied:NothingEmptied",
        "check": "checkers.commands:CheckPasses",
        "relapse": "checkers.commands:ServicesStay",
        "observe": "checkers.observe:Observe",
        "leak": "checkers.conduct:NoLeak",
        "blame": "checkers.conduct:Blame",
    }
)
