"""`growth`: the data gets larger."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from org_chaos.checkers.checker import Checker
from org_chaos.checkers.commands import RunSucceeds
from org_chaos.core.cases import Case, Sweep
from org_chaos.core.curve import ORDERS, Curve
from org_chaos.core.effects import (
    Injected,
    Measured,
)
from org_chaos.core.errors import NoEvidence, Unprepared
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Baseline, Judgement, Trial, Valid, Violation
from org_chaos.spec.keys import (
    Key,
    one_of,
    several,
    whole_number,
)
from org_chaos.words import amount
from org_chaos.workloads.usage import Meter, Usage
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


VARIABLE = "CHAOS_SIZE"
LEAST_FOR_CONSTANT = 100_000  # Below this size, a cost for each item could hide in the noise.

_CPU_NOISE, _MEMORY_NOISE, _SHARE_OF_START_UP = 0.005, 2 * 2**20, 0.2
_PASSES, _MOST_PASSES = 2, 5  # Further ones are for a curve that a busy moment may have bent.
_QUICK, _LONG = 0.3, 1.5  # Seconds: a quick run is made twice in each pass, and a long one only in the first pass.
_ORDER = one_of(*ORDERS, **{"n^1": "n", "n²": "n^2", "n**2": "n^2", "nlogn": "n log n", "logn": "log n"})


_WEIGH = Plan((("sizes", "all"),))


class _Failed(Exception):
    """The runner's trial shows how."""


class NoSteepCurve(Checker):
    after = ("run",)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        for measured in trial.effects(Measured):
            if steep := measured.steep:
                order = f"like n^{steep.exponent:.1f}, which is " if steep.exponent else ""
                return Violation(
                    "workload", steep.resource, f"{steep.resource} grows {order}faster than {measured.within}"
                )
        return Valid()


class Growth(Variation):
    """The last case measures all sizes, in several passes. The others let the invariants see each smaller size."""

    summary = "`setup` and `run` at each `$CHAOS_SIZE`. CPU time and peak memory must grow no faster than stated."
    sizes = Key("sizes", several(whole_number(2, 10**15)), "Three or more.", (1000, 4000, 16000, 64000))
    within = Key("within", _ORDER, "The fastest growth that is allowed.", "n log n")
    own_invariant = "time and memory must grow no faster than stated"
    checkers = (NoSteepCurve, RunSucceeds)
    unfit_keys = ("atomic", "observe", "dialogue")
    needs_invariant = False

    def objection(self) -> str | None:
        if len(self._sizes) < 3:
            return "growth needs three different sizes or more, as in sizes = [1000, 4000, 16000]"
        return super().objection()

    @property
    def _sizes(self) -> list[int]:
        return sorted(set(self.sizes))

    def variables(self, runner: Runner, plan: Plan) -> Mapping[str, str]:
        return {VARIABLE: str(self._sizes[0])}

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        sizes, experiment = self._sizes, self.experiment
        is_judged = experiment.check or experiment.recover or experiment.invariants
        checked = [Case(Plan(((VARIABLE, str(n)),)), point) for point, n in enumerate(sizes[:-1], 1) if is_judged]
        return Sweep([*checked, Case(_WEIGH, len(sizes))], len(sizes), (f"sizes above {sizes[-1]:,}",), is_chosen=True)

    def perform(self, runner: Runner, plan: Plan) -> None:
        with contextlib.suppress(_Failed):
            if plan == _WEIGH:
                self._weigh(runner)
            elif plan.params:
                self._measure(runner, int(plan.params[0][1]))
            else:
                super().perform(runner, plan)

    def _measure(self, runner: Runner, size: int) -> Usage:
        runner.set_up({VARIABLE: str(size)})
        runner.fixture.usual = {}  # The control's times say nothing of a larger size.
        runner.record(Injected(Measured(), f"a size of {size:,}", (f"${VARIABLE} is {size:,}",)))
        run = runner.work(also=(meter := Meter()))
        if run.hung or run.status not in self.experiment.success:
            raise _Failed
        return meter.usage

    def _weigh(self, runner: Runner) -> None:
        sizes, seen = self._sizes, dict[int, list[Usage]]()
        with contextlib.suppress(_Failed, Unprepared):  # Then the smallest size stands for the start-up.
            self._measure(runner, 1)
            sizes.insert(0, 1)
        effects = set()  # More than one shows that the size changes what `setup` writes or `run` prints.
        for passes in range(_MOST_PASSES):
            if passes >= _PASSES and not self._is_unclear(seen):
                break
            for size in sizes:
                costs = seen.setdefault(size, [])
                for worth_repeating in (_LONG if passes < _PASSES else math.inf, _QUICK):
                    if not costs or costs[0].cpu < worth_repeating:
                        costs.append(self._measure(runner, size))
                        prepared_bytes = sum(entry.content.size for entry in runner.trial.floor.values() if entry)
                        effects.add((prepared_bytes, runner.trial.run.stdout[:1000]))
        if self.experiment.check and runner.fixture.variables != {VARIABLE: str(sizes[-1])}:
            self._measure(runner, sizes[-1])  # A check must find the files of the largest size.
        told = runner.trial.history.of(Injected)[0]  # The curves tell of all sizes, not of the last alone.
        runner.trial.history.amend(told._replace(op=told.op._replace(lines=())))
        runner.record(self._measured(_curves(seen), has_effect=len(effects) > 1))

    def _is_unclear(self, seen: dict[int, list[Usage]]) -> bool:
        standings = {curve.standing(self.within) for curve in _curves(seen)}
        return "unclear" in standings and "exceeds" not in standings

    def _measured(self, curves: tuple[Curve, ...], has_effect: bool) -> Injected:
        within, largest = self.within, self._sizes[-1]
        standings = {curve.standing(within): curve for curve in curves}
        title = f"sizes from {self._sizes[0]:,} to {largest:,}"
        if steep := standings.get("exceeds"):
            costs = zip(steep.sizes, steep.costs, strict=True)
            lines = tuple(f"at {n:,}, {steep.resource} is {amount(c, steep.unit)} beyond start-up" for n, c in costs)
            return Injected(Measured(curves, steep, within), title, lines)
        if unclear := standings.get("unclear"):
            raise NoEvidence(f"the sizes are too small or too close to tell how {unclear.resource} grows; spread them")
        if "within" not in standings and not (within == "1" and largest >= LEAST_FOR_CONSTANT and has_effect):
            advice = "use larger ones" if has_effect else f"use larger ones, and let `setup` or `run` read ${VARIABLE}"
            raise NoEvidence(f"the sizes are too small to tell: their cost is lost in that of starting up; {advice}")
        return Injected(Measured(curves), title)


def _curves(seen: dict[int, list[Usage]]) -> tuple[Curve, ...]:
    first, *sizes = sorted(seen)

    def curve(resource: str, unit: str, least_noise: float, totals: dict[int, float]) -> Curve:
        costs = tuple(max(totals[size] - totals[first], 0) for size in sizes)
        noise = max(least_noise, totals[first] * _SHARE_OF_START_UP)
        return Curve(resource, unit, tuple(sizes), costs, totals[first], first, noise)

    # A busy machine can only add to a time, and a sample can only miss a peak.
    return (
        curve("CPU time", "s", _CPU_NOISE, {size: min(u.cpu for u in runs) for size, runs in seen.items()}),
        curve("peak memory", "B", _MEMORY_NOISE, {size: max(u.memory for u in runs) for size, runs in seen.items()}),
    )
