"""Which of the trials that broke get a replay. Those with equal symptoms count as one failure."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from org_chaos.core.cases import Case
from org_chaos.core.errors import NoEvidence, Overrun, StartOver
from org_chaos.core.plan import Plan
from org_chaos.engine.executor import Outcome
from org_chaos.engine.finding import REPLAYS, Finding
from org_chaos.engine.search import Results

_CANDIDATES = 3  # Trials with the same symptoms that get a replay, until one of them breaks again.


class Confirmed(NamedTuple):
    finding: Finding
    failed_trials: int


class Suspects:
    """Of one stage. Invariant: no plan is confirmed twice."""

    def __init__(self, confirm: Callable[[Case, Outcome], Finding | None]) -> None:
        self._confirm = confirm
        self._findings: dict[Plan, Finding | None] = {}
        self.known: set[tuple[str, ...]] = set()  # Symptoms that `at_once` has tried.

    def at_once(self, case: Case, outcome: Outcome) -> Finding | None:
        """To be shown now. Which trial tells the story is settled at the end, so that it does not depend on timing."""
        if outcome.symptoms in self.known or outcome.doubt:
            return None
        self.known.add(outcome.symptoms)
        try:
            return self._finding(case, outcome)
        except (StartOver, Overrun):
            raise
        except NoEvidence:
            return None  # It is raised again at the end, once the trials have been counted.

    def settled(self, results: Results) -> Iterator[Confirmed | NoEvidence]:
        groups: dict[tuple[str, ...], Results] = {}
        for case, outcome in results:
            if outcome.violation and not outcome.doubt:
                groups.setdefault(outcome.symptoms, []).append((case, outcome))
        for alike in groups.values():
            early = [each for each in alike[_CANDIDATES:] if each[0].plan in self._findings]
            findings = (self._finding(*each) for each in alike[:_CANDIDATES] + early)
            if finding := next(filter(None, findings), None):
                yield Confirmed(finding, len(alike))
            else:
                yield NoEvidence(f"a failure did not happen again in {REPLAYS} replays: {alike[0][1].violation}")

    def _finding(self, case: Case, outcome: Outcome) -> Finding | None:
        if case.plan not in self._findings:
            self._findings[case.plan] = self._confirm(case, outcome)
        return self._findings[case.plan]
