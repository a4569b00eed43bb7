"""A model under some faults, compiled to Python functions of a state.

A state is one flat tuple: the shared values, then for each copy of each actor its next row, whether it has started
over, and its own values.
"""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn

from org_chaos.spec.expression import condition
from org_chaos.spec.model import Model, Row, Rule
from org_chaos.spec.values import Calculator

State = tuple[Any, ...]
Successors = Callable[[State], list[tuple[int, State]]]
"""Each move that is possible, by its number, with the state after it."""

UNSET = object()
CRASHED = -1
_FILE = "<model>"


@dataclass(frozen=True, eq=False)
class Copy:
    """One running instance of an actor."""

    name: str
    rows: list[Row]
    place: int  # Where a state has the index of its next row. Whether it has started over comes next.
    own: dict[str, int]

    @property
    def actor(self) -> str:
        return self.rows[0].actor

    def next_row(self, state: State) -> Row | None:
        return self.rows[state[self.place]] if 0 <= state[self.place] < len(self.rows) else None


class Move(NamedTuple):
    kind: Literal["fire", "skip", "crash", "retry"]
    copy: Copy | None  # None for an event.
    row: Row | None = None
    position: int = 0  # Of the row, among its actor's.


class Mover(NamedTuple):
    """A copy, whose row comes before its faults among the successors, or one event."""

    copy: Copy | None
    rows: list[Row]
    successors: Successors


class Machine(NamedTuple):
    model: Model
    copies: list[Copy]
    moves: list[Move]
    start: State
    movers: list[Mover]
    broken_always: Callable[[State], list[int]]  # Indices into the model's rules.
    broken_finally: Callable[[State], list[int]]
    origins: dict[int, Row | Rule]  # By line of the code.

    def origin(self, error: Exception) -> Row | Rule | None:
        """The part of the model that raised an error, if one did."""
        frames = traceback.walk_tb(error.__traceback__)
        return next((self.origins.get(line) for frame, line in frames if frame.f_code.co_filename == _FILE), None)


def compile_model(model: Model, faults: Sequence[str], tick: Callable[[], None]) -> Machine:
    writer = _Writer(model, 2 if "race" in faults else 1)
    always, finally_ = writer.rules("always"), writer.rules("finally")
    of_copies = [(copy, copy.rows, writer.copy(copy, faults)) for copy in writer.copies]
    of_events = [(row, writer.event(row)) for row in model.events]
    code: dict[str, Any] = Calculator(tick).namespace() | {"UNSET": UNSET, "unset": _unset}
    exec(compile("\n".join(writer.lines), _FILE, "exec"), code)
    movers = [Mover(copy, rows, code[name]) for copy, rows, name in of_copies]
    movers += (Mover(None, [row], code[name]) for row, name in of_events)
    start = tuple(writer.start)
    return Machine(model, writer.copies, writer.moves, start, movers, code[always], code[finally_], writer.origins)


def _unset(name: str) -> NoReturn:
    raise ValueError(f'"{name}" is read before it is set, because the row that sets it was skipped')


class _Writer:
    """Writes the machine's code. `rules`, `copy` and `event` each add a function, and give its name.

    In the code, `s3` is place 3 of the state, and `n0` is the first name that the current row assigns.
    """

    def __init__(self, model: Model, copies: int) -> None:
        self._model, self._shared = model, {name: place for place, name in enumerate(model.state)}
        self.start: list[Any] = list(model.state.values())
        self.copies: list[Copy] = []
        self.moves: list[Move] = []
        self.lines: list[str] = []
        self.origins: dict[int, Row | Rule] = {}
        for actor, rows in model.actors.items():
            names = sorted({name for row in rows for name in row.writes} - model.state.keys())
            for number in range(1, copies + 1):
                own = {name: place for place, name in enumerate(names, len(self.start) + 2)}
                self.copies.append(Copy(f"{actor} #{number}" if copies > 1 else actor, rows, len(self.start), own))
                self.start += [0, False, *[UNSET] * len(own)]

    def rules(self, kind: str) -> str:
        with self._function() as name:
            for number, rule in enumerate(self._model.rules):
                if rule.kind == kind:
                    test = condition(rule.test).code(lambda shared: f"s{self._shared[shared]}")
                    self._add(0, f"if not {test}: found.append({number})", rule)
        return name

    def copy(self, copy: Copy, faults: Sequence[str]) -> str:
        at, again = f"s{copy.place}", f"s{copy.place + 1}"
        with self._function() as name:
            for index, row in enumerate(copy.rows):
                self._add(0, f"if {at} == {index}:")
                self._row(1, row, copy, index)
            if "crash" in faults:
                self._add(0, f"if 0 < {at} < {len(copy.rows)}:")
                self._move(1, Move("crash", copy), _forgotten(copy) | {copy.place: str(CRASHED)})
            if "retry" in faults:
                self._add(0, f"if {at} > 0 and not {again}:")
                self._move(1, Move("retry", copy), _forgotten(copy) | {copy.place: "0", copy.place + 1: "True"})
        return name

    def event(self, row: Row) -> str:
        with self._function() as name:
            self._row(0, row, None, 0)
        return name

    @contextmanager
    def _function(self) -> Iterator[str]:
        name = f"function{len(self.lines)}"
        self.lines += [f"def {name}(state):", f" {self._state({})}, found = state, []"]
        yield name
        self._add(0, "return found")

    def _row(self, depth: int, row: Row, copy: Copy | None, index: int) -> None:
        places = self._shared | (copy.own if copy else {})
        assigned: dict[str, str] = {}

        def read(name: str) -> str:
            if name in assigned or name in self._shared:
                return assigned.get(name) or f"s{places[name]}"
            return f"(unset({name!r}) if s{places[name]} is UNSET else s{places[name]})"

        for guard in row.guards:
            self._add(depth, f"if {guard.code(read)}:", row)
            depth += 1
        for names, value in row.assignments:
            code = value.code(read)
            targets = [assigned.setdefault(name, f"n{len(assigned)}") for name in names]
            self._add(depth, f"{', '.join(targets)} = {code}", row)
        onward = {copy.place: str(index + 1)} if copy else {}
        if copy and index + 1 == len(copy.rows):
            onward |= _forgotten(copy)
        changes = {places[name]: variable for name, variable in assigned.items() if name in places}
        self._move(depth, Move("fire", copy, row, index), changes | onward)
        if copy and row.when:
            self._add(depth - 1, "else:")
            self._move(depth, Move("skip", copy, row, index), onward)

    def _move(self, depth: int, move: Move, changes: dict[int, str]) -> None:
        self._add(depth, f"found.append(({len(self.moves)}, {self._state(changes)}))")
        self.moves.append(move)

    def _state(self, changes: dict[int, str]) -> str:
        return f"({''.join(changes.get(place, f's{place}') + ', ' for place in range(len(self.start)))})"

    def _add(self, depth: int, line: str, origin: Row | Rule | None = None) -> None:
        self.lines.append(" " * (depth + 1) + line)
        if origin:
            self.origins[len(self.lines)] = origin


def _forgotten(copy: Copy) -> dict[int, str]:
    return dict.fromkeys(copy.own.values(), "UNSET")
