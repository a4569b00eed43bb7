"""One `chaos` block, understood."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from org_chaos.plan.model import Model


class FaultSpec(NamedTuple):
    kind: str
    settings: dict[str, Any]  # Every parameter of the fault, with the defaults filled in.
    written: dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    run: str
    faults: tuple[FaultSpec, ...]
    written: dict[str, Any]  # The keys as typed, with those from `use`.
    line: int = field(default=0, compare=False)
    setup: str | None = None
    recover: str | None = None
    check: str | None = None
    atomic: tuple[str, ...] = ()
    blame: str | None = None
    timeout: float | None = None
    success: tuple[int, ...] = (0,)
    dialogue: tuple[tuple[str, str], ...] = ()
    sample: int | None = None
    env: dict[str, str] = field(default_factory=dict)
    writable: tuple[str, ...] = ()
    network: bool = False
    trust_check: bool = False
    model: Model | None = None  # With one, there are no commands.

    @property
    def is_gauntlet(self) -> bool:
        return "fault" not in self.written

    @property
    def states_an_invariant(self) -> bool:
        return bool(self.check or self.atomic or self.blame or self.timeout)

    @property
    def commands(self) -> dict[str, str]:
        others = {key: fault.settings[key] for fault in self.faults for key in ("with",) if fault.settings.get(key)}
        named = {"setup": self.setup, "run": self.run, **others, "recover": self.recover, "check": self.check}
        return {name: command for name, command in named.items() if command}
