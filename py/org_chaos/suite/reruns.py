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
    def kind(self) -> tuple[object, ...]:
        """What a line, or a whole program, does there."""
        call = self.event.op
        return self.episode.origins[self.event.invoked].source, call.operation, call.path in self.episode.data

    @property
    def call(self) -> tuple[object, ...]:
        """Candidates with the same one try the same code."""
        # A process has no lines, so what it has done before must tell its calls apart.
        place = min(self.case.plan.injections[0].trigger.place, TESTS_PER_CALL)
        return *self.kind, self.episode.origins[self.event.invoked].line or (self.episode.shape, place)


def by_novelty(candidates: Iterable[Candidate]) -> tuple[list[Case], int]:
    """Each call comes once before any comes again, with another action or through another test.

    The number says how many come first, one of each kind. None is SQLite's, which handles errors itself.
    """
    ranked: list[tuple[tuple[int, int, bool, bool], Case]] = []
    kinds: set[tuple[object, ...]] = set()
    tests: dict[tuple[object, ...], list[str]] = {}
    turns: Counter[tuple[object, ...]] = Counter()
    for candidate in candidates:
        case, episode, call = candidate.case, candidate.episode, candidate.call
        through = tests.setdefault((call, case.plan.injections[0].action), [])
        if episode.name.test not in through and len(through) < TESTS_PER_CALL:
            kind = candidate.kind, episode.is_transaction
            ranked.append(((len(through), turns[call, len(through)], episode.is_transaction, kind in kinds), case))
            kinds.add(kind)
            turns[call, len(through)] += 1
            through.append(episode.name.test)
    ranked.sort(key=lambda item: item[0])
    return [case for _, case in ranked], sum(rank == (0, 0, False, False) for rank, _ in ranked)
