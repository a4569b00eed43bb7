"""`matrix`: settings that are harmless one by one."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import TYPE_CHECKING

from org_chaos.core.cases import Case, Pin, Sweep
from org_chaos.core.effects import (
    Injected,
    Missed,
    Varied,
)
from org_chaos.core.errors import NoEvidence, NoPoint, Unprepared
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial
from org_chaos.runner.variables import is_read, unread
from org_chaos.spec import toml
from org_chaos.spec.keys import (
    VARIABLE_NAME,
    VARIABLE_VALUE,
    Key,
    several,
    table,
)
from org_chaos.words import clip, listing
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


MAX_COMBINATIONS = 10_000
_VALUES_PROBED = 8  # Of a variable that nothing names, to see whether it has an effect.
_CANDIDATES = 20  # Combinations from which each of a pairwise cover is chosen.

Combination = tuple[int, ...]
"""For each variable, which of its values it has."""

_VARY = table('a table such as { MODE = ["a", "b"] }', VARIABLE_NAME, several(VARIABLE_VALUE))


class Matrix(Variation):
    """A plan has the variables that differ from the control's. Its point is its place in counting order."""

    summary = "Every combination of variables, the first being the control. A failing one is cut down."
    vary = Key("vary", _VARY, "The values of each variable. All commands and services get them. Required.")

    def objection(self) -> str | None:
        return super().objection() if self.vary else 'matrix needs its variables, as in vary = { MODE = ["a", "b"] }'

    @property
    def _values(self) -> dict[str, tuple[str, ...]]:
        return self.vary or {}

    @property
    def _counts(self) -> list[int]:
        return [len(values) for values in self._values.values()]

    def variables(self, runner: Runner, plan: Plan) -> Mapping[str, str]:
        return {name: values[0] for name, values in self._values.items()} | dict(plan.params)

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        sweep = self._combinations(seed)
        idle = [name for name in self._values if not self.at and not self._is_read(runner, name)]
        return sweep._replace(doubt=unread("vary", *idle)) if idle else sweep

    def _is_read(self, runner: Runner, name: str) -> bool:
        plans = [Plan(((name, value),)) for value in self._values[name][1:]]
        return is_read(runner, self, name, self.experiment.commands.values(), plans[:_VALUES_PROBED])

    def _combinations(self, seed: int) -> Sweep:
        points, sample = math.prod(self._counts) - 1, self.experiment.sample
        if not points:
            raise NoPoint("matrix has no point to fire at, because no variable has a second value")
        if self.at:
            return Sweep([self._case(self.at)] if self.at <= points else [], points)
        if sample and sample < points:
            chance = random.Random(seed)
            chosen = {self._point(choice) for choice in pairwise(self._counts, chance)} - {0}
            while len(chosen) < sample:
                chosen.add(chance.randint(1, points))
            gaps = ("combinations of three or more variables, outside a sample that has every pair",)
            cases = list(map(self._case, sorted(chosen)))
            return Sweep(cases, points, gaps, is_chosen=True, is_sample=len(chosen) < points)
        if points > MAX_COMBINATIONS:
            raise NoEvidence(f"matrix passes the limit of {MAX_COMBINATIONS:,} combinations; add `sample` to try pairs")
        return Sweep(list(map(self._case, range(1, points + 1))), points, is_chosen=True)

    def perform(self, runner: Runner, plan: Plan) -> None:
        lines = tuple(f"{name} is {clip(toml.value(value), 40)}" for name, value in plan.params)
        try:
            self.set_up(runner, plan)
        except Unprepared as error:
            if not plan.params:
                raise
            runner.record(Missed(f"when {listing(lines, 8)}, {error}"))
            return
        if plan.params:
            runner.record(Injected(Varied(tuple(dict(plan.params))), listing(lines, 8), lines))
        runner.work()

    def pin(self, plan: Plan) -> Pin | None:
        given = dict(plan.params)
        if any(value not in self._values[name][1:] for name, value in given.items()):
            return None
        return {"at": self._point(tuple(own.index(given.get(name, own[0])) for name, own in self._values.items()))}

    def _case(self, point: int) -> Case:
        counts = self._counts
        choice = (point // math.prod(counts[place + 1 :]) % count for place, count in enumerate(counts))
        params = tuple((name, own[i]) for (name, own), i in zip(self._values.items(), choice, strict=True) if i)
        return Case(Plan(params), point, ({"at": point},))

    def _point(self, choice: Combination) -> int:
        return sum(index * math.prod(self._counts[place + 1 :]) for place, index in enumerate(choice))


def pairwise(counts: list[int], chance: random.Random) -> Iterator[Combination]:
    """Combinations in which every two values of different variables meet, apart from those that the control has."""

    def pairs_in(choice: Combination) -> set[tuple[tuple[int, int], ...]]:
        return set(combinations(enumerate(choice), min(len(counts), 2)))

    values = [[(place, index) for index in range(count)] for place, count in enumerate(counts)]
    wanted = {pair for group in combinations(values, min(len(counts), 2)) for pair in product(*group)}
    wanted -= pairs_in((0,) * len(counts))
    for pair in sorted(wanted):
        if pair in wanted:
            fixed = dict(pair)
            candidates = (
                tuple(fixed.get(place, chance.randrange(count)) for place, count in enumerate(counts))
                for _ in range(_CANDIDATES)
            )
            yield (best := max(candidates, key=lambda choice: len(pairs_in(choice) & wanted)))
            wanted -= pairs_in(best)
