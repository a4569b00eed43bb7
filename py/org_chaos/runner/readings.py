"""Readings of the wall clock as points."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from org_chaos.core.history import Reading
from org_chaos.core.limits import MAX_READINGS
from org_chaos.process.family import COMMANDS
from org_chaos.runner.observer import Command, Observer

if TYPE_CHECKING:
    from org_chaos.core.calls import FileCall
    from org_chaos.core.history import Event
    from org_chaos.core.message import Message
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link
    from org_chaos.runner.execution import Execution
    from org_chaos.syscalls.seccomp import Stop


class Readings(Observer):
    """Records a reading only if no call or exchange lies between it and the one before."""

    def __init__(self) -> None:
        self._count, self._follows_one = 0, False

    def on_start(self, execution: Execution, command: Command) -> Command:
        execution.sandbox.supervisor.clocks[COMMANDS].before_reading = partial(self._before_reading, execution)
        return command

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        self._follows_one = False
        return False

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        self._follows_one = False

    def on_exit(self, execution: Execution) -> None:
        execution.sandbox.supervisor.clocks[COMMANDS].before_reading = None

    on_end = on_exit  # One that is killed has no exit.

    def _before_reading(self, execution: Execution) -> None:
        if self._follows_one and self._count < MAX_READINGS:
            self._count += 1
            execution.reach(Reading())
            for observer in execution.observers:
                observer.on_reading(execution)
        self._follows_one = True
