"""The project's own tests, which must pass before any sabotage."""

import os

from org_chaos.core.history import Result
from org_chaos.runner.execution import run_alone
from org_chaos.runner.pool import WorkerPool
from org_chaos.sandbox.redirect import redirect_variables
from org_chaos.sandbox.sandbox import Sandbox

LIMIT = 3600.0


def run_tests(pool: WorkerPool, command: str) -> Result:
    """They get the user's environment and rights, but a copy of the project."""
    with pool.free_worker() as worker:
        return worker.install(_itself).call(_test, command, redirect_variables(worker.layout, dict(os.environ)))


def _itself(sandbox: Sandbox) -> Sandbox:
    return sandbox


def _test(sandbox: Sandbox, command: str, env: dict[str, str]) -> Result:
    return run_alone(sandbox, command, env | {"PWD": sandbox.layout.working_folder}, LIMIT)
