"""Running commands all at once, with nobody to order them."""

import time

from org_chaos.process.supervisor import Supervisor
from org_chaos.runner.execution import IDLE_GRACE, outcome_of
from org_chaos.runner.record import Run


def run_at_once(supervisor: Supervisor, commands: list[tuple[str, dict[str, str]]], limit: float) -> list[Run]:
    try:
        processes = [supervisor.spawn(command, env) for command, env in commands]
        deadline = time.monotonic() + limit
        while any(process.status is None for process in processes) and (left := deadline - time.monotonic()) > 0:
            supervisor.wait(left)
        deadline = min(deadline, time.monotonic() + IDLE_GRACE)
        while supervisor.has_commands() and time.monotonic() < deadline:
            supervisor.wait(0.02)
        for process in processes:
            process.drain()
        return [outcome_of(process, Run(hung=process.status is None)) for process in processes]
    finally:
        supervisor.end()
