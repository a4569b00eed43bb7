"""One `chaos` block, understood."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from org_chaos.spec.model import Model


class FaultSpec(NamedTuple):
    kind: str
    settings: dict[str, Any]  # Every parameter of the fault, with the defaults filled in.
    written: dict[str, Any]


class ServiceSpec(NamedTuple):
    name: str
    start: str
    init: str | None = None
    ready: str | None = None


class Experiment(NamedTuple):
    run: str
    faults: tuple[FaultSpec, ...]
    written: dict[str, Any]  # The keys as typed, with those from `use`.
    line: int = 0
    services: tuple[ServiceSpec, ...] = ()
    setup: str | None = None
    recover: str | None = None
    check: str | None = None
    atomic: tuple[str, ...] = ()
    blame: str | None = None
    secret: tuple[str, ...] = ()
    timeout: float | None = None
    success: tuple[int, ...] = (0,)
    dialogue: tuple[tuple[str, str], ...] = ()
    sample: int | None = None
    env: Mapping[str, str] = {}
    writable: tuple[str, ...] = ()
    network: bool = False
    trust_check: bool = False
    model: Model | None = None  # With one, there are no commands.

    @property
    def placeless(self) -> Experiment:
        """To compare with one that may stand at another line."""
        return self._replace(line=0)

    @property
    def is_gauntlet(self) -> bool:
        return "fault" not in self.written

    @property
    def states_an_invariant(self) -> bool:
        return bool(self.check or self.atomic or self.blame or self.secret or self.timeout)

    @property
    def commands(self) -> dict[str, str]:
        others: dict[str, str | None] = {}
        for place, fault in enumerate(self.faults):
            own = {"with": fault.settings.get("with")}
            own |= {f"same {number}": command for number, command in enumerate(fault.settings.get("same", ()), 1)}
            others |= {f"{key} of fault {place + 1}" if place else key: command for key, command in own.items()}
        named = {
            f"{key} of {service.name}": getattr(service, key)
            for service in self.services
            for key in ("init", "start", "ready")
        }
        named |= {"setup": self.setup, "run": self.run, **others, "recover": self.recover, "check": self.check}
        return {name: command for name, command in named.items() if command}
