"""Visiting every state of a machine. It is breadth first, so the first trace to a breach is a shortest one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from org_chaos.errors import Problem
from org_chaos.model.machine import Copy, Machine, Move, Mover, State
from org_chaos.model.packing import Memo, Packing
from org_chaos.spec.model import Row, Rule
from org_chaos.spec.values import TooLarge

_STATES_PER_TICK = 4096
_STEPS_NAMED = 6  # Of those that lead to a failing expression.
_FAILURES = (TooLarge, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

Tick = Callable[[int], None]
"""Is told how many states have been visited. It may raise, to end the search."""


class Step(NamedTuple):
    move: Move
    before: State
    after: State


class Breach(NamedTuple):
    rule: Rule | None  # None if actors wait for ever.
    trace: list[Step]
    state: State
    stuck: list[Copy]


@dataclass
class Survey:
    machine: Machine
    states: int = 0
    broken_states: int = 0
    breaches: dict[Rule | None, Breach] = field(default_factory=dict)
    made: set[int] = field(default_factory=set)  # The numbers of the moves that were possible in some state.
    comes_to_rest: bool = False
    cut_short: str | None = None  # Why there may be more breaches.
    mistake: Problem | None = None  # The expression that failed, if that is what cut it short.


def survey(machine: Machine, max_states: int, tick: Tick) -> Survey:
    """An expression that fails ends the search. The breaches before it stand, since it may rely on an invariant."""
    search = _Search(machine, tick)
    try:
        search.visit_all(max_states)
        search.find_starved()
    except Exception as error:
        if not (origin := machine.origin(error)) or not isinstance(error, _FAILURES):
            raise
        where = f'the row "{origin.name}"' if isinstance(origin, Row) else f'the invariant "{origin.name}"'
        if isinstance(error, TooLarge):
            search.result.cut_short = f"{where} asks for {error}, which is refused; give it a bound"
        else:
            cause = f"there is no key {error}" if isinstance(error, KeyError) else error
            search.result.cut_short = f"{where} fails {search.whereabouts()}: {cause}"
            search.result.mistake = Problem(search.result.cut_short, machine.model.file, origin.line)
    return search.result


class _Search:
    def __init__(self, machine: Machine, tick: Tick) -> None:
        self.result, self._machine, self._tick = Survey(machine), machine, tick
        self._parents, self._queue = {0: 0}, [0]  # Of packed states. The queue keeps those that were visited.
        self._packing = packing = Packing(machine)
        self._movers = list(map(self._memo, machine.movers))
        model = machine.model
        read = packing.fields(name for rule in model.rules if rule.kind == "always" for name in rule.reads)
        self._broken_always = packing.memo(read, lambda state: tuple(machine.broken_always(packing.unpack(state))))
        # The copies that could wait for ever, and must not.
        self._watched = [c for c in machine.copies if c.actor not in model.idle and any(row.wait for row in c.rows)]
        self._unbroken = len(model.rules) + bool(self._watched)

    def _memo(self, mover: Mover) -> Memo[tuple[tuple[int, ...], bool]]:
        """What to add to a state for each move, and whether the first of those moves is a row."""
        packing, made, is_row = self._packing, self.result.made, [bool(move.row) for move in self._machine.moves]
        written = packing.fields((name for row in mover.rows for name in row.writes), mover.copy)

        def changes(state: int) -> tuple[tuple[int, ...], bool]:
            successors, amounts = mover.successors(packing.unpack(state)), []
            for move, after in successors:
                made.add(move)
                amount = 0
                for part in written:
                    amount += part.code(after) - (state & part.mask)
                amounts.append(amount)
            return tuple(amounts), bool(successors) and is_row[successors[0][0]]

        used = (name for row in mover.rows for name in row.reads | row.writes)
        return packing.memo(packing.fields(used, mover.copy), changes)

    def visit_all(self, max_states: int) -> None:
        parents, queue, movers, always = self._parents, self._queue, self._movers, self._broken_always
        visited = 0
        try:
            for visited, state in enumerate(queue, 1):
                broken, is_at_rest = always[state & always.mask], True
                if broken and self._note(state, broken, []):
                    return
                for mover in movers:
                    changes, has_row = mover[state & mover.mask]
                    if has_row:
                        is_at_rest = False
                    for change in changes:
                        if (successor := state + change) not in parents:
                            parents[successor] = state
                            queue.append(successor)
                if is_at_rest and self._at_rest(state, bool(broken)):
                    return
                if visited == max_states and len(queue) > visited:
                    self.result.cut_short = f"it has more than {max_states:,} states; bound it, or raise `max_states`"
                    return
                if not visited % _STATES_PER_TICK:
                    self._tick(visited)
        finally:
            self.result.states = visited

    def find_starved(self) -> None:
        """Where events never cease, an actor can wait for ever although the machine is not at rest."""
        result = self.result
        if not self._watched or not self._machine.model.events or None in result.breaches or result.cut_short:
            return
        sources: dict[int, list[int]] = {state: [] for state in self._queue}
        hopeful: dict[Copy | None, set[int]] = {mover.copy: set() for mover in self._machine.movers}
        for number, state in enumerate(self._queue):
            for mover, memo in zip(self._machine.movers, self._movers, strict=True):
                changes, has_row = memo[state & memo.mask]
                if has_row:
                    sources[state + changes[0]].append(state)
                    hopeful[mover.copy].add(state)
            if not number % _STATES_PER_TICK:
                self._tick(result.states)
        for copy in self._watched:
            _add_sources(hopeful[copy], sources)
        for state in self._queue:
            hopeless = [copy for copy in self._watched if state not in hopeful[copy]]
            if hopeless and (stuck := self._unfinished(hopeless, state)):
                self._note(state, [], stuck)
                return

    def whereabouts(self) -> str:
        """The last steps to the state that was being visited."""
        state = self._queue[self.result.states - 1]
        steps = [step.move.row.name if step.move.row else step.move.kind for step in self._trace(state)]
        if len(steps) > _STEPS_NAMED:
            steps = ["…", *steps[-_STEPS_NAMED:]]
        return f"after {', '.join(steps)}" if steps else "in the first state"

    def _unfinished(self, copies: list[Copy], state: int) -> list[Copy]:
        values = self._packing.unpack(state)
        return [copy for copy in copies if copy.next_row(values)]

    def _at_rest(self, state: int, is_counted: bool) -> bool:
        self.result.comes_to_rest = True
        broken = self._machine.broken_finally(self._packing.unpack(state))
        stuck = self._unfinished(self._watched, state)
        return bool(broken or stuck) and self._note(state, broken, stuck, is_counted)

    def _note(self, state: int, broken: Sequence[int], stuck: list[Copy], is_counted: bool = False) -> bool:
        """Keep the breaches that are the first of their kind. True when nothing is left to break."""
        if not is_counted:
            self.result.broken_states += 1
        rules: list[Rule | None] = [self._machine.model.rules[number] for number in broken]
        if stuck:
            rules.append(None)
        for rule in rules:
            if rule not in self.result.breaches:
                self.result.breaches[rule] = Breach(rule, list(self._trace(state)), self._packing.unpack(state), stuck)
                self._unbroken -= 1
        return not self._unbroken

    def _trace(self, state: int) -> Iterator[Step]:
        """Replays the path from the start on whole states, with nothing remembered, and so finds each move."""
        machine, path = self._machine, [state]
        while path[-1]:
            path.append(self._parents[path[-1]])
        for before, after in pairwise(map(self._packing.unpack, reversed(path))):
            successors = (pair for mover in machine.movers for pair in mover.successors(before))
            yield next(Step(machine.moves[move], before, after) for move, found in successors if found == after)


def _add_sources(states: set[int], sources: dict[int, list[int]]) -> None:
    """Add every state from which one of them can be reached."""
    waiting = list(states)
    while waiting:
        for source in sources[waiting.pop()]:
            if source not in states:
                states.add(source)
                waiting.append(source)
