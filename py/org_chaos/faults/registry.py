"""All that a block can name under `fault`."""

from org_chaos.core.registry import Registry
from org_chaos.spec.experiment import Kind

FAULTS = Registry[type[Kind]](
    {
        "none": "workloads.none:NoFault",
        "crash": "faults.disk.crash:Crash",
        "power-loss": "faults.disk.power_loss:PowerLoss",
        "io-error": "faults.disk.io_error:IoError",
        "interrupt": "faults.process.interrupt:Interrupt",
        "retry": "faults.process.retry:Retry",
        "race": "workloads.race:Race",
        "load": "workloads.load:Load",
        "pause": "workloads.pause:Pause",
        "clock": "faults.clock:Clock",
        "partition": "faults.network.partition:Partition",
        "hangup": "faults.process.hangup:Hangup",
        "damage": "faults.disk.damage:Damage",
        "missing": "faults.process.missing:Missing",
        "limit": "faults.process.limit:Limit",
        "down": "faults.network.down:Down",
        "freeze": "faults.network.outages:Freeze",
        "restart": "faults.network.outages:Restart",
        "reset": "faults.network.outages:Reset",
        "cut": "faults.network.replies:Cut",
        "blackhole": "faults.network.outages:Blackhole",
        "lost-reply": "faults.network.replies:LostReply",
        "duplicate": "faults.network.duplicate:Duplicate",
        "garble": "faults.network.replies:Garble",
        "http-status": "faults.network.replies:HttpStatus",
        "slow": "faults.network.slow:Slow",
        "growth": "workloads.growth:Growth",
        "matrix": "workloads.matrix:Matrix",
        "input": "workloads.input:Input",
        "drift": "workloads.drift:Drift",
        "upgrade": "workloads.upgrade:Upgrade",
    }
)

GAUNTLET = ("crash", "io-error", "interrupt", "down", "reset", "cut")
