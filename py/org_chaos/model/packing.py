"""States as whole numbers, which are far cheaper to keep and to compare than tuples.

Each shared value is a field of the number, and so is each copy's part. What a copy or an event can do depends on few
fields, so it is worked out once for each of their combinations, as amounts to add to the number. The first state is 0.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, TypeVar

from org_chaos.model.machine import Copy, Machine, State

T = TypeVar("T")

_MAX_REMEMBERED = 50_000  # Where nearly every state is a new combination, remembering only costs memory.


class Field:
    """It takes another bit of the number whenever its codes run out, so its bits need not be neighbours."""

    def __init__(self, places: slice, first: State, new_bit: Callable[["Field"], int]) -> None:
        self.places, self.mask, self.values = places, 0, {0: first[places]}
        self._codes, self._last, self._new_bit = {first[places]: 0}, 0, new_bit

    def code(self, state: State) -> int:
        values = state[self.places]
        if (code := self._codes.get(values)) is None:
            following = (self._last - self.mask) & self.mask  # Counts up in the mask's bits, and wraps round to 0.
            code = self._last = following or self._new_bit(self)
            self._codes[values], self.values[code] = code, values
        return code


class Memo(dict[int, T]):
    """`memo[number & memo.mask]` is the answer for a state, to a question that reads only some of its fields."""

    __slots__ = ("_compute", "fields", "mask")

    def __init__(self, fields: list[Field], compute: Callable[[int], T]) -> None:
        self.fields, self.mask, self._compute = fields, sum(field.mask for field in fields), compute

    def __missing__(self, number: int) -> T:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        answer = self[number] = self._compute(number)
        return answer


class Packing:
    def __init__(self, machine: Machine) -> None:
        bounds = [*range(len(machine.model.state)), *(copy.place for copy in machine.copies), len(machine.start)]
        fields = [Field(slice(*pair), machine.start, self._new_bit) for pair in pairwise(bounds)]
        owners: list[str | Copy] = [*machine.model.state, *machine.copies]
        self._fields = dict(zip(owners, fields, strict=True))
        self._memos: list[Memo[Any]] = []
        self._bits = 0

    def fields(self, names: Iterable[str], copy: Copy | None = None) -> list[Field]:
        wanted = {*names, copy}
        return [field for owner, field in self._fields.items() if owner in wanted]

    def unpack(self, number: int) -> State:
        state: State = ()
        for field in self._fields.values():
            state += field.values[number & field.mask]
        return state

    def memo(self, fields: list[Field], compute: Callable[[int], T]) -> Memo[T]:
        self._memos.append(memo := Memo(fields, compute))
        return memo

    def _new_bit(self, field: Field) -> int:
        bit, self._bits = 1 << self._bits, self._bits + 1
        field.mask |= bit
        for memo in self._memos:
            if field in memo.fields:
                memo.mask |= bit
        return bit
