"""The project's own tests, which must pass before any sabotage."""

import os

from org_chaos.core.history import Result
from org_chaos.runner.execution import run_alone
from org_chaos.runner.pool import WorkerPool
from org_chaos.sandbox.redirect import redirect_variables
from org_chaos.sandbox.sandbox import Sandbox

LIMIT = 3600.0


def run_tests(pool: WorkerPool, command: str, shields_links: bool = False) -> tuple[Result, list[str]]:
    """They get the user's environment and rights, but a copy of the project.

    The answer also has the data outside it that they could only read.
    """
    with pool.free_worker(shields_links) as worker:
        layout = worker.layout
        env = redirect_variables(layout, dict(os.environ))
        if read_only := [path for path, copy in layout.shielded if not copy]:
            env["TMPDIR"] = f"{layout.tree}/tmp"  # The usual one may be among them, or hold one.
        data = [path for path in read_only if os.path.isdir(path) or not os.access(path, os.X_OK)]
        return worker.install(_itself).call(_test, command, env), data


def _itself(sandbox: Sandbox) -> Sandbox:
    return sandbox


def _test(sandbox: Sandbox, command: str, env: dict[str, str]) -> Result:
    return run_alone(sandbox, command, env | {"PWD": sandbox.layout.working_folder}, LIMIT)
