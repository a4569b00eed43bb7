"""`growth`: the data gets larger."""

import math
from typing import Any

from org_chaos.core.curve import ORDERS, Curve
from org_chaos.core.errors import NoEvidence
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.stage import Unprepared
from org_chaos.runner.record import Run
from org_chaos.runner.usage import Usage, measure
from org_chaos.spec.keys import Key, one_of, several, whole_number
from org_chaos.words import amount

VARIABLE = "CHAOS_SIZE"
LEAST_FOR_CONSTANT = 100_000  # Below this size, a cost for each item could hide in the noise.

_CPU_NOISE, _MEMORY_NOISE, _SHARE_OF_START_UP = 0.005, 2 * 2**20, 0.2
_PASSES, _MOST_PASSES = 2, 5  # Further ones are for a curve that a busy moment may have bent.
_QUICK, _LONG = 0.3, 1.5  # Seconds: a quick run is made twice in each pass, and a long one only in the first pass.
_ORDER = one_of(*ORDERS, **{"n^1": "n", "n²": "n^2", "n**2": "n^2", "nlogn": "n log n", "logn": "log n"})


class _Failed(Exception):
    def __init__(self, size: int, run: Run) -> None:
        self.size, self.run = size, run


class Growth(Fault):
    """The last case measures all sizes, in several passes. The others let the invariants see each smaller size."""

    kind = "growth"
    summary = "`setup` and `run` at each `$CHAOS_SIZE`. CPU time and peak memory must grow no faster than stated."
    keys = (
        Key("sizes", several(whole_number(2, 10**15)), "Three or more.", (1000, 4000, 16000, 64000)),
        Key("within", _ORDER, "The fastest growth that is allowed.", "n log n"),
    )
    own_invariant = "time and memory must grow no faster than stated"
    needs_invariant = False
    may_heal = False

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        if len(set(settings["sizes"])) < 3:
            return "growth needs three different sizes or more, as in sizes = [1000, 4000, 16000]"
        if unfit := next((key for key in ("atomic", "dialogue") if keys.get(key)), None):
            return f"growth cannot be used with `{unfit}`; give it an experiment of its own"
        return None

    @property
    def control_kind(self) -> str:  # type: ignore[override]
        return f"at the size {self._sizes[0]}"

    @property
    def _sizes(self) -> list[int]:
        return sorted(set(self.settings["sizes"]))

    def arrange(self) -> None:
        super().arrange()
        self.stage.variables = {VARIABLE: str(self._sizes[0])}

    def sweep(self, control: Run) -> Sweep:
        sizes, experiment = self._sizes, self.stage.experiment
        is_judged = experiment.check or experiment.recover or experiment.secret
        checked = [Case(point, variant=size) for point, size in enumerate(sizes[:-1], 1) if is_judged]
        return Sweep([*checked, Case(len(sizes))], len(sizes), (f"sizes above {sizes[-1]:,}",), is_chosen=True)

    def provoke(self, control: Run, case: Case) -> Trial:
        try:
            if case.variant:
                return self._at(case.variant, self._measure(case.variant)[0])
            return self._weigh()
        except _Failed as failed:
            return self._at(failed.size, failed.run)

    def pin(self, case: Case) -> dict[str, Any]:
        return {}

    def _at(self, size: int, run: Run) -> Trial:
        action = f"a size of {size:,}"
        return Trial(run, action, prelude=[f"${VARIABLE} is {size:,}"], must_succeed=True)

    def _measure(self, size: int) -> tuple[Run, Usage]:
        stage = self.stage
        stage.variables = {VARIABLE: str(size)}
        stage.reset()
        stage.usual = {}  # The control's times say nothing of a larger size.
        run, usage = measure(stage.sandbox, stage.experiment.run, stage.env, stage.limit("run"))
        if run.hung or run.status not in stage.experiment.success:
            raise _Failed(size, run)
        return run, usage

    def _weigh(self) -> Trial:
        sizes, seen = self._sizes, dict[int, list[Usage]]()
        try:
            self._measure(1)
            sizes.insert(0, 1)
        except (_Failed, Unprepared):
            pass  # The smallest size stands for the start-up.
        effects = set()  # More than one shows that the size changes what `setup` writes or `run` prints.
        for passes in range(_MOST_PASSES):
            if passes >= _PASSES and not self._is_unclear(seen):
                break
            for size in sizes:
                costs = seen.setdefault(size, [])
                for worth_repeating in (_LONG if passes < _PASSES else math.inf, _QUICK):
                    if not costs or costs[0].cpu < worth_repeating:
                        run, usage = self._measure(size)
                        costs.append(usage)
                        prepared_bytes = sum(entry.content.size for entry in self.stage.floor.values() if entry)
                        effects.add((prepared_bytes, run.stdout[:1000]))
        if self.stage.variables != {VARIABLE: str(sizes[-1])}:  # A check must find the files of the largest size.
            run = self._measure(sizes[-1])[0] if self.stage.experiment.check else run
        return self._judged(self._at(sizes[-1], run), _curves(seen), has_effect=len(effects) > 1)

    def _is_unclear(self, seen: dict[int, list[Usage]]) -> bool:
        standings = {curve.standing(self.settings["within"]) for curve in _curves(seen)}
        return "unclear" in standings and "exceeds" not in standings

    def _judged(self, trial: Trial, curves: tuple[Curve, ...], has_effect: bool) -> Trial:
        within, largest = self.settings["within"], self._sizes[-1]
        standings = {curve.standing(within): curve for curve in curves}
        trial = trial._replace(curves=curves, action=f"sizes from {self._sizes[0]:,} to {largest:,}")
        if steep := standings.get("exceeds"):
            order = f"like n^{steep.exponent:.1f}, which is " if steep.exponent else ""
            complaint = f"{steep.resource} grows {order}faster than {within}"
            pairs = zip(steep.sizes, steep.costs, strict=True)
            costs = [f"at {n:,}, {steep.resource} is {amount(c, steep.unit)} beyond start-up" for n, c in pairs]
            return trial._replace(complaint=complaint, detail=steep, prelude=costs)
        if unclear := standings.get("unclear"):
            raise NoEvidence(f"the sizes are too small or too close to tell how {unclear.resource} grows; spread them")
        if "within" not in standings and not (within == "1" and largest >= LEAST_FOR_CONSTANT and has_effect):
            advice = "use larger ones" if has_effect else f"use larger ones, and let `setup` or `run` read ${VARIABLE}"
            raise NoEvidence(f"the sizes are too small to tell: their cost is lost in that of starting up; {advice}")
        return trial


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
