"""One `chaos` block, understood."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from org_chaos.spec.keys import AT, Configured, Toml

if TYPE_CHECKING:
    from org_chaos.spec.model import Model

IN_TEST = "ORG_CHAOS_IN_TEST"  # Set for a project's tests, so that a pytest there does not collect the criteria again.


class FaultSpec(NamedTuple):
    kind: str
    settings: Toml  # Converted.
    written: Toml


class ServiceSpec(NamedTuple):
    name: str
    start: str
    init: str | None = None
    ready: str | None = None
    cluster: str = ""  # With `count`, the name of its table.
    node: int = 0  # And its number there, from 1.


def port_variable(service: str) -> str:
    return f"{service.upper().replace('-', '_')}_PORT"


class Experiment(NamedTuple):
    run: str  # Or the command of `suite`, or the `write` of `linearizable`.
    faults: tuple[FaultSpec, ...]
    written: Toml  # The keys as typed, with those from `use`.
    line: int = 0
    services: tuple[ServiceSpec, ...] = ()
    depth: int = 1
    setup: str | None = None
    recover: str | None = None
    check: str | None = None
    invariants: Mapping[str, object] = {}  # The keys that checkers declare, converted.
    more_commands: Mapping[str, str] = {}  # Those among the keys of faults and checkers.
    timeout: float | None = None
    success: tuple[int, ...] = (0,)
    dialogue: tuple[tuple[str, str], ...] = ()
    sample: int | None = None
    env: Mapping[str, str] = {}
    writable: tuple[str, ...] = ()
    network: bool = False
    trust_check: bool = False
    test: tuple[str, ...] = ()
    model: Model | None = None  # With one, there are no commands.

    @property
    def placeless(self) -> Experiment:
        """To compare with one that may stand at another line."""
        return self._replace(line=0)

    @property
    def is_suite(self) -> bool:
        return "suite" in self.written

    @property
    def has_clients(self) -> bool:
        return "linearizable" in self.written

    def named(self, name: str) -> list[str]:
        """The service of that name, or the nodes of a table with `count`."""
        return [service.name for service in self.services if name in (service.name, service.cluster)]

    @property
    def is_gauntlet(self) -> bool:
        return "fault" not in self.written

    @property
    def is_sequence(self) -> bool:
        """Whether its faults are one pinned plan, to be struck in their order, as in a replay block."""
        are_pinned = all("at" in fault.settings or "turns" in fault.settings for fault in self.faults)
        return self.depth == len(self.faults) > 1 and are_pinned

    @property
    def states_an_invariant(self) -> bool:
        return bool(self.check or self.timeout or self.invariants or self.is_suite)

    @property
    def commands(self) -> dict[str, str]:
        named = {
            f"{key} of {service.cluster or service.name}": command
            for service in self.services
            for key, command in (("init", service.init), ("start", service.start), ("ready", service.ready))
        }
        work = {} if self.has_clients else {"suite" if self.is_suite else "run": self.run}
        named |= {"setup": self.setup, **work, **self.more_commands}
        named |= {"recover": self.recover, "check": self.check}
        return {name: command for name, command in named.items() if command}


class Kind(Configured):
    """What a block can name under `fault`: a `Fault`, which is injected, or a `Variation` of the workload."""

    summary: ClassVar[str]
    own_invariant: ClassVar[str] = ""  # In words, if it brings one.
    needs_invariant: ClassVar[bool] = True  # Without one that the experiment states, surviving it shows little.
    needs_service: ClassVar[bool] = False
    strikes_suites: ClassVar[bool] = False  # It can strike inside one episode of a test.
    strikes_clients: ClassVar[bool] = False  # It can begin and heal while the clients of `linearizable` are at work.
    is_its_own_control: ClassVar[bool] = False  # A control that fails is then a fracture.
    at = AT

    def __init__(self, experiment: Experiment, spec: FaultSpec) -> None:
        self.experiment, self.kind, self.settings = experiment, spec.kind, spec.settings

    def pinned_by(self, setting: str) -> str:
        return (
            f"`{setting}` pins {self.kind} to one point, which says nothing about the others; "
            "only the experiment without pins can tell a fix from a flaw that has moved"
        )

    def objection(self) -> str | None:
        """Why its settings and the experiment's keys make no sense together, if they do not."""
        return None
