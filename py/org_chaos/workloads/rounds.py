"""The work of `linearizable`: rounds in which clients use one value, while faults begin and heal.

All choices in a round come from its number, so the seed only picks the numbers, and `at` names a round for good.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import count
from random import Random
from typing import TYPE_CHECKING

from org_chaos.core.cases import Case, Pin, Sweep
from org_chaos.core.errors import NoEvidence
from org_chaos.core.plan import Action, Plan
from org_chaos.core.register import Operation
from org_chaos.core.trial import Tap, Trial
from org_chaos.faults.fault import Fault
from org_chaos.faults.nemesis import Nemesis
from org_chaos.faults.registry import FAULTS
from org_chaos.spec.clients import ClientSpec
from org_chaos.workloads.bout import Bout, Stretch
from org_chaos.workloads.clients import Clients
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner
    from org_chaos.spec.experiment import Experiment

_ROUNDS, _TRIES = 3, 4  # At least so many for each fault, and so many runs of one that is pinned.
_LONG = 0.7  # The share of a round that its last bout lasts.
_KILLS, _WITH_NO_FAULT = 3, 20  # For each second of a round: kills of the clients, or operations of each.
_UNDER_A_FAULT, _LONGER = 8, 3  # Operations of each client in that bout, and the seconds that it may take for them.
_FAULTS = ("faults", "")

_Course = tuple[list[Nemesis], Stretch, Stretch]
"""Of a bout: its faults, the calm before them, and how long they last."""


class Rounds(Variation):
    rests_on_timing = True

    def __init__(self, experiment: Experiment, number: int) -> None:
        """With a `depth`, the faults after that one strike together with it."""
        super().__init__(experiment, spec := experiment.faults[number])
        self._written, self._spec = spec.written, ClientSpec.of(experiment.invariants)
        specs = experiment.faults
        self._numbers = [(number + step) % len(specs) for step in range(min(experiment.depth, len(specs)))]
        kinds = (FAULTS[specs[each].kind](experiment, specs[each]) for each in self._numbers)
        self._faults: list[Fault[Action]] = [kind for kind in kinds if isinstance(kind, Fault)]

    @property
    def tap(self) -> Tap:
        return Tap.of_all([fault.tap_among_clients for fault in self._faults])

    def faults_in(self, plan: Plan) -> tuple[int, ...]:
        return tuple(self._numbers if _FAULTS in plan.params else self._numbers[:1])

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        for fault in self._faults:
            if fault.needs_service and not self.experiment.services:
                raise fault.no_point("there is no service; add a [service.NAME]")
        calls = [event.op for event in control.history.of(Operation)]
        for kind in self._spec.kinds:
            if not any(op.is_sure for op in calls if op.kind == kind):
                ending = next((op.printed for op in reversed(calls) if op.kind == kind and op.printed), "never ends")
                lack = "no value was ever replaced" if kind == "cas" else "no written value was ever read"
                raise NoEvidence(f"{lack}: with no fault at all, `{kind}` {ending}")
        rounds = max([_ROUNDS, *(len(fault.nemeses(runner, Random(0))) for fault in self._faults)])
        first = 1 + Random(seed).randrange(10_000)
        tries = [(self.at, n) for n in range(_TRIES)] if self.at else [(first + n, 0) for n in range(rounds)]
        plans = ((number, _plan(number, attempt, bool(self._faults))) for number, attempt in tries)
        cases = [Case(plan, number, ({"at": number},) * len(self.faults_in(plan))) for number, plan in plans]
        spared = (gap for fault in self._faults for gap in fault.spared_services)
        gaps = ("histories other than those that the clients happened to make", *spared, *_unread(calls))
        return Sweep(cases, 1 if self.at else rounds, gaps, is_sample=True)

    def pin(self, plan: Plan) -> Pin | None:
        """The one simpler plan is the same round with no fault."""
        if plan != _plan(number := _number(plan), 0, has_faults=False):
            return None
        return dict.fromkeys(self._written) | {"kind": "none", "at": number}

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        number, seconds = _number(plan), self._spec.seconds if plan.params else 0
        clients = Clients(runner, self._spec, Random(number))
        for nemeses, calm, length in self._bouts(runner, number, seconds) if _FAULTS in plan.params else _calm(seconds):
            if not Bout(runner, clients, nemeses, calm, length).fight():
                break
        runner.record(clients.result)

    def _bouts(self, runner: Runner, number: int, seconds: float) -> Iterator[_Course]:
        """Brief ones on anybody, then a long one on the victim whose round it is."""
        random, began = Random(number), time.monotonic()
        stated = [
            own for fault in self._faults if isinstance(own := fault.settings.get("seconds"), int | float) and own
        ]

        def bout(turn: int, length: Stretch) -> _Course:
            every = [fault.nemeses(runner, random) for fault in self._faults]
            calm = Stretch(seconds * random.uniform(0.01, 0.05))
            return [own[turn % len(own)] for own in every], calm, Stretch(max(stated)) if stated else length

        kills = any(fault.nemeses(runner, random)[0].ends_work for fault in self._faults)
        # One kill meets one point, so it takes many. Those of a service are as many as its restarts leave time for.
        least = _KILLS * max(seconds, 2) if kills and not any(fault.victim for fault in self._faults) else 1
        for done in count():
            if done >= least and time.monotonic() - began > seconds * (1 if kills else 1 - _LONG):
                break
            yield bout(random.randrange(720), Stretch(seconds * random.uniform(0.03, 0.1)))
        yield bout(number, Stretch(seconds * _LONG, _UNDER_A_FAULT, seconds * _LONG + _LONGER))
        yield from _calm(0)  # What the last fault has left is still to be read.


def _unread(calls: list[Operation]) -> list[str]:
    """A node may rightly refuse all reads, as a follower does, but so does one with a wrong password."""
    reads = [op for op in calls if op.kind == "read"]
    answering = {op.node for op in reads if op.is_sure}
    mute = {op.node: op.printed for op in reads if op.node not in answering and op.printed}
    return [f"reads at {node}, where `read` {ending} with no fault at all" for node, ending in sorted(mute.items())]


def _calm(seconds: float) -> list[_Course]:
    return [([], Stretch(seconds / 2, _WITH_NO_FAULT * seconds, _LONGER * seconds), Stretch())]


def _plan(number: int, attempt: int, has_faults: bool) -> Plan:
    """All is in the names, because the shrinker would take digits out of a value."""
    return Plan(((f"round {number}", ""), *[(f"try {attempt}", "")] * bool(attempt), *[_FAULTS] * has_faults))


def _number(plan: Plan) -> int:
    return next((int(name.split()[1]) for name, _ in plan.params if name.startswith("round ")), 0)
