"""The nemeses that take a whole service away for a while."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING

from org_chaos.core.effects import Healed, Injected, Unanswered, Unfelt
from org_chaos.faults.nemesis import Nemesis

if TYPE_CHECKING:
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.service import Service


class Absence(Nemesis):
    went, came, kills = "", "", False

    def __init__(self, service: Service) -> None:
        self.service = service

    def leave(self) -> None:
        raise NotImplementedError

    def come_back(self) -> None:
        raise NotImplementedError

    def begin(self, execution: Execution) -> None:
        title = f"{self.service.name} {self.went}"
        execution.record(Injected(Unanswered(self.service.name, self.kills), title, (title,)))
        self.leave()

    def heal(self, execution: Execution) -> None:
        self.come_back()
        execution.record(Injected(Healed(), lines=(f"{self.service.name} {self.came}",)))

    def on_end(self, execution: Execution) -> None:
        if not any(service.proxy.was_contacted or not service.has_port for service in execution.services.values()):
            execution.record(Unfelt(Unanswered, "the clients talk to no service, so none is missed"))


class Frozen(Absence):
    went, came = "is frozen", "goes on"

    def leave(self) -> None:
        self.service.freeze()

    def come_back(self) -> None:
        self.service.send(signal.SIGCONT)


class Restarted(Absence):
    went, came, kills = "is killed", "is started again", True

    def leave(self) -> None:
        self.service.kill()

    def come_back(self) -> None:
        self.service.restart()


class Unreachable(Absence):
    went, came = "is down", "is back"

    def leave(self) -> None:
        self.service.proxy.close()

    def come_back(self) -> None:
        if self.service.is_alive:
            self.service.proxy.open()
