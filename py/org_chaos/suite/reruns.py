"""Choosing among the cases that each cost a rerun of a test."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.cases import Case
from org_chaos.core.history import Event
from org_chaos.suite.episodes import Episode

TESTS_PER_CALL = 3


class Candidate(NamedTuple):
    case: Case
    episode: Episode
    event: Event[FileCall]

    @property
    def call(self) -> tuple[object, ...]:
        """Candidates with the same one try the same code."""
        origin, call = self.episode.origins[self.event.invoked], self.event.op
        # A process has no lines, so what it has done before must tell its calls apart.
        place = min(self.case.plan.injections[0].trigger.place, TESTS_PER_CALL)
        return origin.source, call.operation, call.path in self.episode.data, origin.line or (self.episode.shape, place)


def by_novelty(candidates: Iterable[Candidate]) -> tuple[list[Case], int]:
    """Each call comes once before any comes again, with another action or through another test.

    The number says how many come first in that way. SQLite's calls are not among them, as it handles errors itself.
    """
    ranked: list[tuple[tuple[int, int, bool], Case]] = []
    tests: dict[tuple[object, ...], list[str]] = {}
    turns: Counter[tuple[object, ...]] = Counter()
    for candidate in candidates:
        case, episode, call = candidate.case, candidate.episode, candidate.call
        through = tests.setdefault((call, case.plan.injections[0].action), [])
        if episode.name.test not in through and len(through) < TESTS_PER_CALL:
            ranked.append(((len(through), turns[call, len(through)], episode.is_transaction), case))
            turns[call, len(through)] += 1
            through.append(episode.name.test)
    ranked.sort(key=lambda item: item[0])
    return [case for _, case in ranked], sum(rank == (0, 0, False) for rank, _ in ranked)
