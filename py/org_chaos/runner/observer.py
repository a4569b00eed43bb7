"""The ways to take part in a command while it runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from org_chaos.core.calls import FileCall
    from org_chaos.core.history import Event
    from org_chaos.core.message import Message
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link
    from org_chaos.process.terminal import Terminal
    from org_chaos.runner.execution import Execution
    from org_chaos.syscalls.seccomp import Stop


class Command(NamedTuple):
    text: str
    env: Mapping[str, str]
    copy: int = 0
    slowdown: float = 1  # It may take this many times its limit.


class Observer:
    """Observers chain, and injectors come last. One that answers True has dealt with the event."""

    tick = 3600.0  # Seconds between two calls of `on_tick`, at most.

    def on_start(self, execution: Execution, command: Command) -> Command:
        return command

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        """The call waits at `stop`. To deal with it is to end it there, as `execution.fail` does."""
        return False

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        """None of its bytes has been passed on yet."""

    def on_prompt(self, execution: Execution, terminal: Terminal) -> bool:
        return False

    def on_reading(self, execution: Execution) -> None:
        """The command is about to get the time, at a `Reading`."""

    def on_tick(self, execution: Execution) -> None:
        """Whenever anything has happened."""

    def on_exit(self, execution: Execution) -> None:
        """The command and its children have just ended."""

    def on_end(self, execution: Execution) -> None:
        """Its `Result` is in the history, and the services have come to rest."""


class Injector(Observer):
    """Carries out one injection. It joins the observers at its trigger, and stays until that command has ended.

    So the first event that it sees is the one to strike. It has fired once it has recorded an `Injected` with a title.
    """
