"""`partition`: services cannot reach each other, while commands reach them all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, product
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.effects import Healed, Injected, Missed, Partitioned, Unfelt
from org_chaos.core.errors import Unsupported
from org_chaos.core.history import Start
from org_chaos.core.message import Message
from org_chaos.errors import suggest
from org_chaos.faults.fault import Point
from org_chaos.faults.nemesis import Nemesis
from org_chaos.faults.network.service_fault import ServiceFault
from org_chaos.net.proxy import Cut
from org_chaos.runner.observer import Command, Injector
from org_chaos.spec.keys import FLAG, NAME, Key, several
from org_chaos.words import listing

if TYPE_CHECKING:
    from random import Random

    from org_chaos.core.history import Event
    from org_chaos.faults.recording import Recording
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_GROUPS = several(several(NAME))._replace(wanted='lists of services, such as [["a"], ["b", "c"]]')
_UNFELT = "partition cuts no traffic: while it lasts, no service sends anything to one on its other side"
_PROBED = (
    "{prober} only tries whether {service} accepts a connection, and partition cannot keep one from opening; "
    "let it wait for an answer"
)


class Split(NamedTuple):
    silent: frozenset[tuple[str, str]]  # Each sender, with a service that does not hear it.
    minority: str
    title: str


class Partition(ServiceFault[int]):
    summary = "Each service in turn is cut off from the others, before `run` or at each of its exchanges."
    groups = Key(
        "groups",
        _GROUPS,
        'The sides, as in `[["a"], ["b", "c"]]`. A single side is cut off from the rest. '
        "With several, an unlisted service reaches everyone.",
    )
    one_way = Key(
        "one_way",
        FLAG,
        "Silence one direction only: from earlier `groups` to later ones. Without `groups`, each is tried.",
        False,
    )
    strikes_clients = True

    def objection(self) -> str | None:
        named, written = self.experiment.named, [name for group in self.groups or () for name in group]
        if unknown := next((name for name in written if not named(name)), None):
            known = (service.name for service in self.experiment.services)
            return f'`groups` names "{unknown}", which is no service; {suggest(unknown, known)}'
        members = [member for name in written for member in named(name)]
        if twice := next((member for member in members if members.count(member) > 1), None):
            return f"`groups` names {twice} twice; put each service on one side"
        return "`groups` and `target` each say who is cut off; remove one" if self.groups and self.target else None

    @cached_property
    def _splits(self) -> list[Split]:
        everyone = [service.name for service in self.experiment.services]
        groups = [[member for name in group for member in self.experiment.named(name)] for group in self.groups or ()]
        splits: dict[object, Split] = {}
        for sides in [groups] if groups else [[[name]] for name in self.targets]:
            sides = sides if sides[1:] else [*sides, [name for name in everyone if name not in sides[0]]]
            for ordered in (sides, sides[::-1]) if self.one_way and not groups else (sides,):
                split = self._split(ordered)
                splits.setdefault(split.silent, split)
        return [split for split in splits.values() if split.silent]

    def _split(self, sides: list[list[str]]) -> Split:
        pairs = {pair for earlier, later in combinations(sides, 2) for pair in product(earlier, later)}
        pairs |= set() if self.one_way else {(hearer, sender) for sender, hearer in pairs}
        first, *others = map(listing, sides)
        if self.one_way:
            title = f"nothing from {first} reaches {', nor from there '.join(others)}"
        else:
            title = f"{first} {'are' if sides[0][1:] else 'is'} cut off from {', and from '.join(others)}"
        return Split(frozenset(pairs), listing(sorted(sides, key=len)[0]), title)

    def points(self, recording: Recording) -> Iterator[Point[int]]:
        for event in recording.events:
            is_exchange = isinstance(event.op, Message) and bool(event.op.request) and not event.actor.service
            if event.phase == "run" and (is_exchange or isinstance(event.op, Start)):
                yield Point(event, range(len(self._splits)))

    def require_points(self, runner: Runner, control: Recording) -> None:
        self._require_sides(runner)

    def doubt(self, recording: Recording) -> str:
        return ""  # Only what goes round a cut counts, and each trial looks for that.

    def injector(self, runner: Runner, action: int) -> Injector:
        return _AtPoint(self._splits[action])

    def nemeses(self, runner: Runner, random: Random) -> list[Nemesis]:
        self._require_sides(runner)
        return [_Cutting(split) for split in self._splits]

    def _require_sides(self, runner: Runner) -> None:
        if not self._splits:
            raise self.no_point("it needs services on two sides; to part a command from one, use `down` or `blackhole`")
        if not runner.sandbox.supervisor.may_filter:
            raise Unsupported("partition cannot tell which service makes a connection, as no call can be held here")


class _Cutting(Nemesis):
    def __init__(self, split: Split) -> None:
        self._split, self._has_begun = split, False

    def begin(self, execution: Execution, when: str = "") -> None:
        self._has_begun, (silent, minority, title) = True, self._split
        for caller, service in product(execution.services, repeat=2):
            if any(cut := Cut((caller, service) in silent, (service, caller) in silent)):
                execution.services[service].proxy.cut(caller, cut)
        execution.record(Injected(Partitioned(minority), title + when, (title + when,)))

    def heal(self, execution: Execution) -> None:
        tolls = {name: service.proxy.heal() for name, service in execution.services.items()}
        execution.record(Injected(Healed(), lines=("the partition heals",)))
        bypasses = execution.services.router.between_services() if execution.services.router else []
        if bypass := next((each for each in bypasses if each[:2] in self._split.silent), None):
            execution.record(Missed(bypass.doubt("partition")))
        elif probed := next((name for name, toll in tolls.items() if toll.prober), None):
            execution.record(Missed(_PROBED.format(prober=tolls[probed].prober, service=probed)))
        elif not any(toll.has_held for toll in tolls.values()):
            execution.record(Unfelt(Partitioned, _UNFELT))


class _AtPoint(_Cutting):
    def on_start(self, execution: Execution, command: Command) -> Command:
        if not self._has_begun:
            self.begin(execution)
        return command

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        if not self._has_begun:
            self.begin(execution, f" before {event.op.name.removesuffix(',')}")

    def on_end(self, execution: Execution) -> None:
        if self._has_begun:
            self.heal(execution)
            execution.services.settle()
