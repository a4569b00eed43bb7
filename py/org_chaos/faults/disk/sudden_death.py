"""The nemesis of `crash` and `power-loss`: a kill just before one of the victim's next changes."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Generic

from org_chaos.core.calls import FileCall
from org_chaos.core.effects import Injected, Killed, Unfelt
from org_chaos.core.state import matches, shown
from org_chaos.faults.fault import A
from org_chaos.faults.nemesis import Nemesis
from org_chaos.faults.recording import Recording

if TYPE_CHECKING:
    from random import Random

    from org_chaos.core.history import Event
    from org_chaos.faults.disk.crash import KillFault
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.syscalls.seccomp import Stop

_MOST_SPARED = 6  # Changes that it lets pass first.
_PATIENCE = 0.3  # Seconds. Then it strikes wherever the victim is.


class SuddenDeath(Nemesis, Generic[A]):
    """Without a `target`, all clients die together."""

    ends_work, has_struck = True, False

    def __init__(self, fault: KillFault[A], runner: Runner, random: Random) -> None:
        self._fault, self._runner, self._chance = fault, runner, random.random()
        self._spared = random.randrange(_MOST_SPARED)

    def begin(self, execution: Execution) -> None:
        self._deadline = time.monotonic() + _PATIENCE

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        if self.has_struck or not self._concerns(event):
            return False
        if self._spared:
            self._spared, self._deadline = self._spared - 1, time.monotonic() + _PATIENCE
            return False
        execution.prevent(event)
        self._strike(execution, f" before {'it' if self._fault.target else 'one'} can {event.op}")
        return True

    def on_tick(self, execution: Execution) -> None:
        if not self.has_struck and time.monotonic() > self._deadline:
            self._strike(execution, "")

    def on_end(self, execution: Execution) -> None:
        fault, history, disk = self._fault, execution.history, execution.sandbox.disk
        if not self.has_struck:
            return
        if fault.target:
            execution.services[fault.target].halt()
        recording = Recording(self._runner.trial, disk, bool(execution.services))
        ways = fault.ways(recording, history[len(history) - 1])
        # Half of the time it takes all that it can, or a flaw would need luck twice.
        way = ways[min(1, len(ways) - 1) if self._chance < 0.5 else int((self._chance * 2 - 1) * len(ways))]
        files, aftermath = fault.consequences(recording, len(history) - 1, way)
        if files:
            disk.impose(files)
        for injected in aftermath():
            execution.record(injected)
        if not any(map(self._concerns, history.of(FileCall))) and (fault.path or not self._is_in_use(execution)):
            which = f" that matches {fault.path}" if fault.path else ""
            execution.record(
                Unfelt(Killed, f"{fault.kind} takes nothing: {fault.target or 'a client'} changes no file{which}")
            )

    def _is_in_use(self, execution: Execution) -> bool:
        """A service has its memory to lose, and a client the rest of its exchanges."""
        return any(service.proxy.was_contacted or not service.has_port for service in execution.services.values())

    def _concerns(self, event: Event[FileCall]) -> bool:
        fault = self._fault
        is_named = not fault.path or any(matches(shown(path), fault.path) for path in event.op.paths)
        return event.actor.service == fault.victim and fault.concerns(event.op) and is_named

    def _strike(self, execution: Execution, when: str) -> None:
        self.has_struck, victim = True, self._fault.victim
        title = f"{self._fault.blow} of {victim or 'the clients'}"
        execution.record(Injected(Killed(victim), title, (title + when,)))
        if victim:
            execution.services[victim].halt()
        else:
            execution.sandbox.supervisor.end()
