"""Finding whether commands take any notice of certain files: open, execute, look for, list or replace them."""

import os
import time

from org_chaos.lab.bench import Bench
from org_chaos.lab.calls import CHANGES, Call
from org_chaos.lab.errors import Unsupported
from org_chaos.lab.execute import outcome_of
from org_chaos.lab.opening import Openings
from org_chaos.lab.race_calls import RACE_RULES, decode_for_race
from org_chaos.lab.record import Run
from org_chaos.lab.state import is_within

# These are frequent, and name no path.
_SPARED = frozenset({"read", "pread64", "readv", "write", "pwrite64", "writev", "close", "exit_group", "fcntl"})
_RULES = tuple(rule for rule in RACE_RULES if rule.call not in _SPARED)
_PATIENCE = 10.0  # Seconds for a command.


def run_unless_it_notices(bench: Bench, paths: frozenset[str], command: str, env: dict[str, str]) -> Run | None:
    """None if it takes notice of a path, or might: there is no tap, it takes too long, or it leaves a process."""
    try:
        with Openings(bench.disk.root, paths) as openings:  # The kernel opens a program without a call.
            run = _run_tapped(bench, paths, command, env)
    except Unsupported:
        return None
    finally:
        bench.supervisor.end()
    return None if openings.seen else run


def _run_tapped(bench: Bench, paths: frozenset[str], command: str, env: dict[str, str]) -> Run | None:
    deadline, process = time.monotonic() + _PATIENCE, bench.supervisor.spawn(command, env, _RULES)
    while process.status is None:
        if (left := deadline - time.monotonic()) <= 0:
            return None
        bench.supervisor.wait(left)
        while process.stops:
            call = decode_for_race(bench.rig.decoder, stop := process.stops.popleft(), set())
            if call and _concerns(bench, call, paths):
                return None
            if call and call.operation == "sync":
                stop.answer()
            else:
                stop.proceed()
    process.drain()
    return None if bench.supervisor.has_commands() else outcome_of(process, Run())


def _concerns(bench: Bench, call: Call, paths: frozenset[str]) -> bool:
    if call.operation == "list":
        return any(os.path.dirname(path) == call.path for path in paths)
    if call.operation in CHANGES and any(is_within(path, named) for named in call.paths for path in paths):
        return True
    targets = (bench.rig.decoder.inside(os.path.realpath(f"{bench.disk.root}/{named}")) for named in call.paths)
    return not paths.isdisjoint(targets)
