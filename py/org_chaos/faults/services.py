"""The services of an experiment, together."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from org_chaos.runner.execution import Execution
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import ServiceSpec

if TYPE_CHECKING:
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Toxic
    from org_chaos.runner.service import Service, Trouble

MAX_EXCHANGES = 10_000  # Later ones pass through, but are not recorded.
_SIGNALLED = 128  # From this status on, a signal has ended it, and that may be a command's doing.
_ORDERED = 200  # So many exchanges are placed exactly among what `run` prints.
_SETTLE_PATIENCE, _SETTLE_QUIET = 1.0, 0.002


class Services(dict[str, "Service"]):
    """By name, in the order in which they start."""

    def __init__(self, sandbox: Sandbox, specs: tuple[ServiceSpec, ...]) -> None:
        self._supervisor = sandbox.supervisor
        for index, spec in enumerate(specs):
            from org_chaos.runner.service import Service

            self[spec.name] = Service(sandbox.rig, spec.name, spec.start, spec.ready, sandbox.ports, index)

    @property
    def variables(self) -> dict[str, str]:
        return {service.variable: str(service.ports.proxy) for service in self.values()}

    def as_shown(self, text: str) -> str:
        """`text` with the ports, which may differ from run to run, as the user knows them."""
        for service in self.values():
            text = re.sub(rf"(?<![\w.]){service.ports.proxy}\b", f"${service.variable}", text)
            text = re.sub(rf"(?<![\w.]){service.ports.service}\b", "$PORT", text)
        return text

    @contextmanager
    def overheard(self, execution: Execution, toxics: Mapping[str, Toxic]) -> Iterator[None]:
        """Add the exchanges to the execution's run. On leaving, the faults are over."""
        exchanges, start = execution.run.exchanges, time.monotonic()

        def record(exchange: Exchange) -> None:
            if len(exchanges) < _ORDERED:
                execution.process.drain()
            if len(exchanges) < MAX_EXCHANGES:
                exchange.printed, exchange.began = len(execution.process.stdout), time.monotonic() - start
                exchanges.append(exchange)

        for name, service in self.items():
            service.proxy.arm(toxics.get(name), record)
        try:
            yield
        finally:
            execution.run.contacted = frozenset(name for name, service in self.items() if service.proxy.was_contacted)
            for service in self.values():
                service.proxy.disarm()

    def settle(self) -> None:
        """Let them finish what they were asked before."""
        deadline = time.monotonic() + _SETTLE_PATIENCE
        while self and time.monotonic() < deadline:
            if not self._supervisor.wait(_SETTLE_QUIET) and all(service.is_resting() for service in self.values()):
                return

    def dead(self) -> Trouble | None:
        return next((service.death() for service in self.values() if not service.is_alive), None)

    def relapse(self) -> Trouble | None:
        """One that was started again and seemed ready, but has failed by itself since."""
        restarted = (service for service in self.values() if service.boot_seconds is not None)
        return next((service.death() for service in restarted if 0 < (service.process.status or 0) < _SIGNALLED), None)

    def revive(self, limit: float) -> Trouble | None:
        return next(filter(None, (service.revive(limit) for service in self.values())), None)

    @property
    def reboot_seconds(self) -> float | None:
        """How long those that had died in this trial took to be ready again."""
        times = [service.boot_seconds for service in self.values() if service.boot_seconds is not None]
        return sum(times) if times else None
