"""The project's own tests, which must pass before any sabotage."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from org_chaos.lab.lab import Lab
from org_chaos.lab.redirect import redirect_variables

if TYPE_CHECKING:
    from org_chaos.lab.bench import Bench
    from org_chaos.lab.record import Run

LIMIT = 3600.0


def run_tests(lab: Lab, command: str) -> Run:
    """They get the user's environment and rights, but a copy of the project."""
    with lab.free_worker() as worker:
        worker.install(_itself)
        return worker.call(_test, command, redirect_variables(worker.site, dict(os.environ)))


def _itself(bench: Bench) -> Bench:
    return bench


def _test(bench: Bench, command: str, env: dict[str, str]) -> Run:
    return bench.run(command, env | {"PWD": bench.site.working_folder}, LIMIT)
