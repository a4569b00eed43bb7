"""`retry`: whoever started the program does not know how far it got, and starts it again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from org_chaos.core.effects import Injected, Rerun
from org_chaos.core.history import Event
from org_chaos.faults.disk.crash import Crash, Foresight
from org_chaos.faults.recording import Recording

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Retry(Crash):
    summary = "`run` is killed at each point, or finishes, and is then run again. The check sees both outputs."

    def moments(self, recording: Recording) -> list[Event[object]]:
        return [event for event in super().moments(recording) if event.phase == "run"]

    def require_points(self, runner: Runner, control: Recording) -> None:
        # Its effect may be all in a service, where a second run can double it.
        if not control.trial.run.contacted or self.path or self.target:
            super().require_points(runner, control)

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        talks = bool(recording.trial.run.contacted) and not self.target
        return super().gaps(recording) + ("a retry after `run` is killed at an exchange with a service",) * talks

    def killed(self, event: Event[object]) -> Injected:
        kill = super().killed(event)
        ending = kill.title if kill.on is not None or self.target else "`run` finishes"
        return kill._replace(title=f"{ending}, then a second run", lines=(f"{ending}, and `run` is started again",))

    def consequences(self, recording: Recording, place: int, action: None) -> Foresight:
        return Foresight({}, lambda: [Injected(Rerun())])
