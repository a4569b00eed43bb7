"""Choosing the cases of one fault, a wave at a time."""

import random

from org_chaos.core.cases import Case, Sweep
from org_chaos.core.errors import NoPoint
from org_chaos.core.plan import Plan
from org_chaos.core.verdict import Evidence
from org_chaos.engine.executor import Outcome
from org_chaos.engine.novelty import FEW, LONG_LOOP, MANY, thinned
from org_chaos.words import count

MAX_GROWTH = 5000  # Cases of a sweep that grows; beyond that, they are a sample.

Results = list[tuple[Case, Outcome]]


class Search:
    """Most sweeps are one wave. In one that grows, the trials of each wave name the cases of the next."""

    def __init__(self, kind: str, sweep: Sweep, at: int | None, sample: int | None, seed: int) -> None:
        self._kind, self._sweep, self._at = kind, sweep, at
        self._budget = None if sweep.is_chosen else sample or (MAX_GROWTH if sweep.grows else None)
        self._random = random.Random(seed)
        self._known = {case.plan for case in sweep.cases} if sweep.grows else set()
        self._followed: dict[bytes, int] = {}
        self.points = sweep.points
        self.results: Results = []
        self.evidence = Evidence(basis=("sample",) * sweep.is_sample, gaps=sweep.gaps)
        self.wave = self._chosen(sweep.cases)

    def thin(self) -> None:
        """Let a few cases stand for each long loop of like ones."""
        few = thinned(self.wave, *((MANY, MANY) if self._sweep.is_rebuilt else (LONG_LOOP, FEW)))
        if len(few) < len(self.wave):
            gap = f'most turns of a long loop under {self._kind} (`fault = "{self._kind.split()[0]}"` tries them all)'
            self.evidence += Evidence(basis=("sample",), gaps=(gap,))
        self.wave = few

    def take(self, results: Results) -> None:
        """Take in the outcomes of `wave`, and set the next one."""
        self.results += [(case, outcome) for case, outcome in results if self._at in (None, case.point)]
        leads: dict[Plan, Case] = {}
        for found in sorted((outcome.leads for _, outcome in results if outcome.leads), key=lambda f: f.cost):
            if found.cost < self._followed.get(found.likeness, found.cost + 1):
                self._followed[found.likeness] = found.cost
                leads |= {case.plan: case for case in found.cases if case.plan not in self._known}
        if any(outcome.violation for _, outcome in self.results) or (self._at and self.results):
            self.evidence += Evidence(gaps=(f"the rest of {self._kind}, once it had broken",) if leads else ())
            leads = {}
        cases = [case._replace(point=point) for point, case in enumerate(leads.values(), self.points + 1)]
        self._known.update(leads)
        self.points += len(cases)
        self.wave = self._chosen(cases)

    def _chosen(self, cases: list[Case]) -> list[Case]:
        points = sorted({case.point for case in cases})
        if self._at in points:
            points = [self._at]
        elif self._at and not self.results and not (self._sweep.grows and cases):
            raise NoPoint(f"{self._kind} has no point {self._at} to fire at: it has {count(self.points, 'point')}")
        elif self._budget is not None and not self._at:
            if self._budget < len(points):
                self.evidence += Evidence(basis=("sample",), gaps=(f"the points of {self._kind} outside a sample",))
                points = self._random.sample(points, self._budget)
            self._budget -= len(points)
        chosen = set(points)
        return [case for case in cases if case.point in chosen]
