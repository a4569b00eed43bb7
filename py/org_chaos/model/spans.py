"""Finding the rows that must be one step, by making them one step and searching again."""

from collections.abc import Iterator
from itertools import islice

from org_chaos.model.machine import Machine, Move, Mover, State
from org_chaos.model.search import Breach, Tick, survey
from org_chaos.spec.model import Row

_MAX_SPANS, _MAX_STATES = 24, 20_000  # A diagnosis must not cost much more than the search.

Spans = dict[str, range]
"""Indices of rows, by actor."""


def mending_span(machine: Machine, breach: Breach, tick: Tick) -> list[Row] | None:
    """The shortest run of one actor's rows that keeps the breached rule once nothing can come between them."""
    for spans in islice(_candidates(machine, breach), _MAX_SPANS):
        mended = machine._replace(movers=[_fused(mover, machine.moves, spans) for mover in machine.movers])
        result = survey(mended, _MAX_STATES, tick)
        if not result.cut_short and breach.rule not in result.breaches:
            actor, span = next(iter(spans.items()))
            return machine.model.actors[actor][span.start : span.stop]
    return None


def _candidates(machine: Machine, breach: Breach) -> Iterator[Spans]:
    actors = machine.model.actors
    involved = dict.fromkeys(step.move.copy.actor for step in breach.trace if step.move.copy)
    longest = max((len(actors[actor]) for actor in involved), default=0)
    for length in range(2, longest + 1):
        for span in (range(first, first + length) for first in range(longest - length + 1)):
            fitting = [actor for actor in involved if _can_be_one_step(actors[actor], span)]
            yield from ({actor: span} for actor in fitting)
            if len(fitting) > 1:  # Actors that are written alike share their flaw.
                yield dict.fromkeys(fitting, span)


def _can_be_one_step(rows: list[Row], span: range) -> bool:
    return span.stop <= len(rows) and not any(rows[index].wait for index in span[1:])


def _fused(mover: Mover, moves: list[Move], spans: Spans) -> Mover:
    inner = spans.get(mover.rows[0].actor, range(0))[:-1]

    def completed(number: int, state: State) -> State:
        goes_on = moves[number].row and moves[number].position in inner
        return completed(*mover.successors(state)[0]) if goes_on else state

    return mover._replace(successors=lambda state: [(n, completed(n, after)) for n, after in mover.successors(state)])
