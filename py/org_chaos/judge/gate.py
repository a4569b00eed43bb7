"""The project's own tests, which must pass before any sabotage."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from org_chaos.runner.pool import WorkerPool
from org_chaos.sandbox.redirect import redirect_variables

if TYPE_CHECKING:
    from org_chaos.runner.record import Run
    from org_chaos.sandbox.sandbox import Sandbox

LIMIT = 3600.0


def run_tests(pool: WorkerPool, command: str) -> Run:
    """They get the user's environment and rights, but a copy of the project."""
    with pool.free_worker() as worker:
        return worker.install(_itself).call(_test, command, redirect_variables(worker.layout, dict(os.environ)))


def _itself(sandbox: Sandbox) -> Sandbox:
    return sandbox


def _test(sandbox: Sandbox, command: str, env: dict[str, str]) -> Run:
    return sandbox.run(command, env | {"PWD": sandbox.layout.working_folder}, LIMIT)
