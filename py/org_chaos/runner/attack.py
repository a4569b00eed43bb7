"""What a fault can do to a command while it runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from org_chaos.core.calls import FileCall
    from org_chaos.runner.execution import Execution
    from org_chaos.syscalls.seccomp import Stop

LONG_RUN = 5000  # Steps.


class Attack:
    """This one leaves it alone."""

    taps = False
    sees_reads = False
    snapshots = False  # Whether to record the files at every step.
    tick = 3600.0  # Seconds between two calls of `on_tick`, at most.

    def on_step(self, execution: Execution, stop: Stop, call: FileCall) -> None:
        """Must let the call end somehow, or kill the command. It is `execution.run.steps[-1]`."""
        execution.let_through(stop, call)

    def on_tick(self, execution: Execution) -> None:
        """Called whenever anything has happened."""

    def on_exit(self, execution: Execution) -> None:
        """Called once the command and its children have ended."""

    def on_prompt(self, execution: Execution) -> None:
        assert execution.terminal
        execution.terminal.answer()


class Chore(Attack):
    """For the commands around `run`, which no fault ever meets."""


class Watching(Attack):
    taps = True


class Recording(Attack):
    taps = snapshots = True


class RecordingIfShort(Recording):
    """Only watches the rest of a long run. Snapshots are most of a step's cost, and in vain if it passes the limit."""

    def on_step(self, execution: Execution, stop: Stop, call: FileCall) -> None:
        self.snapshots = len(execution.run.steps) < LONG_RUN
        super().on_step(execution, stop, call)
