"""One list of cases on its way through the workers: their order, and all that may end it early."""

import time
from collections import deque
from collections.abc import Container

from org_chaos.core.cases import Allowance, Case
from org_chaos.engine.executor import Outcome
from org_chaos.engine.novelty import by_novelty
from org_chaos.engine.options import Budget
from org_chaos.engine.search import Results

MAX_HANGS = 3  # Each one costs a whole time limit.
MAX_DEEPER = 50_000  # Trials with one number of faults above 1.
LEAST_TRIALS = 20  # For a DONE within a budget, where the cases cannot be sorted into kinds.
_WORTH_A_PAUSE = 2.0  # Seconds still to go, from which a failure is confirmed at once.


class Wave:
    def __init__(self, cases: list[Case], allowance: Allowance | None, budget: Budget | None, earlier: int) -> None:
        """`earlier` counts the trials of the waves before it."""
        self._cases, self._allowance, self._budget = cases, allowance, budget
        ordered, self._essential = by_novelty(cases, is_fine=bool(budget))
        if not cases[0].likeness.kind:
            self._essential = min(max(LEAST_TRIALS - earlier, 0), len(cases))
        self._essentials = {(case.plan, case.point) for case in ordered[: self._essential]}
        # These wait for the trial of their twin, which may serve for both.
        plans = {case.plan for case in cases}
        self._twins = {case.twin: case for case in ordered[self._essential :] if case.twin in plans}
        self.waiting = deque(case for case in ordered if not case.twin or self._twins.get(case.twin) is not case)
        self._set_aside = list[Case]()
        self._outcomes: dict[object, Outcome] = {}
        self._began, self._hangs, self._deeper = time.monotonic(), 0, 0
        self._suspects: Results = []
        self.is_late = self.is_over_budget = self.keeps_hanging = False

    def __len__(self) -> int:
        return len(self._outcomes)

    @property
    def results(self) -> Results:
        """In the order of the run."""
        return [
            (case, self._outcomes[key]) for case in self._cases if (key := (case.plan, case.point)) in self._outcomes
        ]

    @property
    def is_too_deep(self) -> bool:
        return self._deeper > MAX_DEEPER

    @property
    def lacks_essentials(self) -> bool:
        """Whether some kind of call has not been struck in each way."""
        return not self._essentials <= self._outcomes.keys()

    def take(self, case: Case, outcome: Outcome, known: Container[tuple[str, ...]]) -> None:
        """A failure whose symptoms are not `known` makes the rest wait until `resume`, if there is much of it."""
        self._outcomes[case.plan, case.point] = outcome
        if twin := self._twins.pop(case.plan, None):
            if outcome.serves_twins:
                self._outcomes[twin.plan, twin.point] = outcome
            else:
                self.waiting.appendleft(twin)
        self._hangs += outcome.hung
        self._deeper += sum(len(sweep.cases) for sweep in outcome.deeper.values())
        now, left = time.monotonic(), len(self.waiting) + len(self._set_aside) + len(self._twins)
        begun = len(self._cases) - left
        if left:
            allowance, budget = self._allowance, self._budget
            self.is_late |= bool(allowance and now - self._began > allowance.seconds and begun >= allowance.cases)
            self.is_over_budget |= bool(budget and now > (budget.share if begun >= self._essential else budget.end))
            self.keeps_hanging = self._hangs >= MAX_HANGS
        if (
            outcome.violation
            and outcome.symptoms not in known
            and (now - self._began) / len(self) * left > _WORTH_A_PAUSE
        ):
            self._suspects.append((case, outcome))
        if self.is_too_deep and self.waiting and not self.waiting[0].is_last:
            self.waiting.extend([self.waiting.popleft()._replace(is_last=True) for _ in range(len(self.waiting))])
        if self._suspects or self._is_ended:
            self._set_aside[:0] = self.waiting
            self.waiting.clear()

    def resume(self) -> Results:
        """The answer has the failures that it has waited for."""
        suspects, self._suspects = self._suspects, []
        if not self._is_ended:
            self.waiting.extend(self._set_aside)
        self._set_aside = []
        return suspects

    @property
    def _is_ended(self) -> bool:
        return self.is_late or self.is_over_budget or self.keeps_hanging
