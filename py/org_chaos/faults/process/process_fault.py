"""The points of a fault that strikes a process: at its file operations, and at the exchanges that it makes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from org_chaos.core.access import is_store
from org_chaos.core.errors import NoPoint
from org_chaos.core.limits import MAX_EXCHANGES
from org_chaos.core.message import Bypass, Message
from org_chaos.core.plan import Moment
from org_chaos.faults.disk.file_fault import FileFault
from org_chaos.faults.fault import A
from org_chaos.runner.observer import Injector

if TYPE_CHECKING:
    from org_chaos.core.history import Event
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner


class Blow(Injector):
    """An injector that can also strike at an exchange."""

    def strike_at(self, execution: Execution, event: Event[Message], process: int | None, when: str, fate: str) -> bool:
        """Whether that ends `process`, which has made the request, at once. `when` is for the title."""
        raise NotImplementedError


class ProcessFault(FileFault[A]):
    def injector(self, runner: Runner, action: A) -> Blow:
        raise NotImplementedError

    def injector_at(self, runner: Runner, action: A, moment: Moment | None) -> Injector:
        if not moment:
            return self.injector(runner, action)
        from org_chaos.faults.process.at_exchange import AtExchange  # It loads the proxy.

        return AtExchange(self.injector(runner, action), self.victim, moment)

    def exchanges(self, recording: Recording) -> Iterator[tuple[Event[Message], Moment]]:
        """A store finishes a request whether its client lives or not, so there the wait is no moment of its own."""
        for event in recording.events if not self.path else ():
            if (
                isinstance(made := event.op, Message)
                and made.request
                and not made.is_handshake
                and event.actor.service == self.victim
            ):
                moments: tuple[Moment, ...] = ("before", "after") if is_store(made) else ("before", "during", "after")
                request = cast("Event[Message]", event)
                yield from ((request, moment) for moment in moments if made.reply or moment != "after")

    def require_points(self, runner: Runner, control: Recording) -> None:
        if not any(self.exchanges(control)):
            if doubt := self.doubt(control):
                raise NoPoint(doubt)
            super().require_points(runner, control)

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        is_cut = recording.history.count(Message) >= MAX_EXCHANGES and not self.path
        return (f"exchanges after the first {MAX_EXCHANGES:,}",) * is_cut

    def doubt(self, recording: Recording) -> str:
        bypasses = (event.op for event in recording.history.of(Bypass) if not self.path)
        return next((bypass.doubt(self.kind) for bypass in bypasses if bypass.caller == self.victim), "")
