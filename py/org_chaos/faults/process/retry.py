"""`retry`: whoever started the program does not know how far it got, and starts it again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from org_chaos.core.effects import Injected, Rerun
from org_chaos.core.history import Event
from org_chaos.core.message import Message
from org_chaos.core.plan import Moment
from org_chaos.faults.disk.crash import Crash, Foresight
from org_chaos.faults.recording import Recording

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Retry(Crash):
    summary = "`run` is killed at each point, or finishes, and is then run again. The check sees both outputs."
    runs_again, strikes_clients = True, False

    def moments(self, recording: Recording) -> list[Event[object]]:
        return [event for event in super().moments(recording) if event.phase == "run"]

    def exchanges(self, recording: Recording) -> Iterator[tuple[Event[Message], Moment]]:
        return ((event, moment) for event, moment in super().exchanges(recording) if event.phase == "run")

    def require_points(self, runner: Runner, control: Recording) -> None:
        # A bare connection may have an effect in a service, where a second run can double it.
        if not control.trial.run.contacted or self.path or self.target:
            super().require_points(runner, control)

    def killed(self, event: Event[object], when: str = "", fate: str = "") -> Injected:
        kill = super().killed(event, when, fate)
        ending = kill.title if kill.on is not None or self.target else "`run` finishes"
        return kill._replace(
            title=f"{ending}, then a second run",
            lines=(f"{kill.lines[0] if when else ending}, and `run` is started again",),
        )

    def consequences(self, recording: Recording, place: int, action: None) -> Foresight:
        return Foresight({}, lambda: [Injected(Rerun())])
