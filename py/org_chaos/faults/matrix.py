"""`matrix`: settings that are harmless one by one."""

import math
import random
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from org_chaos.core.errors import NoEvidence, NoPoint
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.stage import Unprepared
from org_chaos.runner.record import Run
from org_chaos.spec import toml
from org_chaos.spec.keys import VARIABLE_NAME, VARIABLE_VALUE, Key, several, table
from org_chaos.words import clip, listing

MAX_COMBINATIONS = 10_000
_CANDIDATES = 20  # Combinations from which each of a pairwise cover is chosen.

Choice = tuple[int, ...]
"""For each variable, which of its values it has."""

_VARY = table('a table such as { MODE = ["a", "b"] }', VARIABLE_NAME, several(VARIABLE_VALUE))


class Matrix(Fault):
    """A combination's point is its place in counting order, in which the control is 0."""

    kind = "matrix"
    summary = "Every combination of variables, the first being the control. A failing one is cut down."
    keys = (Key("vary", _VARY, "The values of each variable. All commands and services get them. Required."),)
    may_heal = False
    shrinking_changes_cause = True

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        return None if settings["vary"] else 'matrix needs its variables, as in vary = { MODE = ["a", "b"] }'

    @property
    def control_kind(self) -> str:  # type: ignore[override]
        return f"with {self._variables(self._choice(0))}"

    @property
    def _counts(self) -> list[int]:
        return [len(values) for values in self.settings["vary"].values()]

    def arrange(self) -> None:
        super().arrange()
        self.stage.variables = self._variables(self._choice(0))

    def sweep(self, control: Run) -> Sweep:
        points, at, sample = math.prod(self._counts) - 1, self.settings["at"], self.stage.experiment.sample
        if not points:
            raise NoPoint("matrix has no point to fire at, because no variable has a second value")
        if at:
            return Sweep([Case(at)] if at <= points else [], points)
        if sample and sample < points:
            chance = random.Random(self.stage.seed)
            chosen = {self._point(choice) for choice in pairwise(self._counts, chance)} - {0}
            while len(chosen) < sample:
                chosen.add(chance.randint(1, points))
            gaps = ("combinations of three or more variables, outside a sample that has every pair",)
            return Sweep(list(map(Case, sorted(chosen))), points, gaps, is_chosen=True, is_sample=len(chosen) < points)
        if points > MAX_COMBINATIONS:
            raise NoEvidence(f"matrix passes the limit of {MAX_COMBINATIONS:,} combinations; add `sample` to try pairs")
        return Sweep(list(map(Case, range(1, points + 1))), points, is_chosen=True)

    def provoke(self, control: Run, case: Case) -> Trial:
        choice = self._choice(case.point)
        self.stage.variables = self._variables(choice)
        pairs = zip(self.stage.variables.items(), choice, strict=True)
        changed = {name: f"{name} is {clip(toml.value(value), 40)}" for (name, value), index in pairs if index}
        action = listing(changed.values(), 8)
        try:
            self.stage.reset()
        except Unprepared as error:
            return Trial(Run(), action, fired=False, doubt=f"when {action}, {error}")
        return Trial(self.stage.run(), action, prelude=list(changed.values()), detail=tuple(changed))

    def simpler(self, case: Case) -> Iterator[Case]:
        choice = self._choice(case.point)
        for place in (place for place, index in enumerate(choice) if index):
            if point := self._point((*choice[:place], 0, *choice[place + 1 :])):
                yield Case(point)

    def _variables(self, choice: Choice) -> dict[str, str]:
        return {
            name: values[index] for (name, values), index in zip(self.settings["vary"].items(), choice, strict=True)
        }

    def _choice(self, point: int) -> Choice:
        counts = self._counts
        return tuple(point // math.prod(counts[place + 1 :]) % count for place, count in enumerate(counts))

    def _point(self, choice: Choice) -> int:
        return sum(index * math.prod(self._counts[place + 1 :]) for place, index in enumerate(choice))


def pairwise(counts: list[int], chance: random.Random) -> Iterator[Choice]:
    """Combinations in which every two values of different variables meet, apart from those that the control has."""

    def pairs_in(choice: Choice) -> set[tuple[tuple[int, int], ...]]:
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
