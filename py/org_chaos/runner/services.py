"""The services of an experiment, together."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from org_chaos.core.history import Actor, Outage
from org_chaos.process.family import COMMANDS
from org_chaos.process.process import Process
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import ServiceSpec
from org_chaos.syscalls import proc

if TYPE_CHECKING:
    from org_chaos.net.link import Link
    from org_chaos.runner.router import Router
    from org_chaos.runner.service import Service

_SIGNALLED = 128  # From this status on, a signal has ended it, and that may be a command's doing.
_SETTLE_PATIENCE, _SETTLE_QUIET = 1.0, 0.002


class Services(dict[str, "Service"]):
    """By name, in the order in which they start."""

    def __init__(self, sandbox: Sandbox, specs: tuple[ServiceSpec, ...] | None = None) -> None:
        """Without `specs`, it stands for none, beside whatever services there are."""
        super().__init__()
        self._supervisor = sandbox.supervisor
        self.router: Router | None = None
        if specs or (specs is not None and sandbox.layout.network):  # A worker with neither is spared these imports.
            from org_chaos.runner import router, service

            self.update((spec.name, service.Service(sandbox, spec, index)) for index, spec in enumerate(specs))
            self.router = router.Router(self._supervisor, self, sandbox.layout.network)

    @property
    def variables(self) -> dict[str, str]:
        return {service.variable: str(service.ports.proxy) for service in self.values()}

    def family(self, victim: str) -> int:
        """Of a service, or with no name of the commands."""
        return self[victim].family if victim else COMMANDS

    def as_shown(self, text: str) -> str:
        """`text` with the ports, which may differ from run to run, as the user knows them."""
        for service in self.values():
            text = re.sub(rf"(?<![\w.]){service.ports.proxy}\b", f"${service.variable}", text)
            text = re.sub(rf"(?<![\w.]){service.ports.service}\b", "$PORT", text)
        return text

    def caller(self, link: "Link", commands: Mapping[Actor, Process]) -> Actor:
        """Who has connected. Finding out takes a millisecond, which one command with one service is spared."""
        if len(commands) + len(self) <= 2:
            return next(iter(commands), Actor())
        if link.origin:
            return Actor(link.origin)
        if not (process := self.process_behind(link)):
            return Actor()
        family = self._supervisor.family_of(process)
        leaders = {process.id: actor for actor, process in commands.items()}
        with contextlib.suppress(ProcessLookupError):
            service = next((Actor(name) for name, service in self.items() if service.family == family), None)
            return service or leaders.get(os.getsid(process), Actor())
        return Actor()

    def process_behind(self, link: "Link") -> int | None:
        """None if it has closed the connection already."""
        from org_chaos.net.caller import caller_of

        return caller_of(link.client, link.process, proc.descendants)

    def settle(self) -> None:
        """Let them finish what they were asked before."""
        deadline = time.monotonic() + _SETTLE_PATIENCE
        while self and time.monotonic() < deadline:
            if not self._supervisor.wait(_SETTLE_QUIET) and all(service.is_resting() for service in self.values()):
                return

    def dead(self) -> Outage | None:
        return next((service.death() for service in self.values() if not service.is_alive), None)

    def relapse(self) -> Outage | None:
        """One that was started again and seemed ready, but has failed by itself since."""
        restarted = (service for service in self.values() if service.boot_seconds is not None)
        return next((service.death() for service in restarted if 0 < (service.process.status or 0) < _SIGNALLED), None)

    def revive(self, limit: float, wait: Callable[[float], object] | None = None) -> Outage | None:
        wait = wait or self._supervisor.wait
        for service in self.values():  # One node may be ready only with the others.
            if service.node and not service.is_alive and not service.is_booting:
                service.restart()
        return next(filter(None, (service.revive(limit, wait) for service in self.values())), None)

    @property
    def reboot_seconds(self) -> float | None:
        """How long those that had died in this trial took to be ready again."""
        times = [service.boot_seconds for service in self.values() if service.boot_seconds is not None]
        return sum(times) if times else None
