"""The values of a model, and all that its expressions can call. Every value is immutable, and small."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

MAX_NUMBER = 2**64
MAX_SIZE = 1000  # Characters of a text, or items of a collection with those of the collections in it.
MAX_WORK = 50_000_000  # Items built or looped over in one search. It bounds memory as well as time.
_WORK_PER_TICK = 100_000
_MAX_EXPONENT = 1000  # A higher power is refused without being computed.

_BUILTINS: tuple[Callable[..., Any], ...] = (abs, all, any, bool, int, len, max, min, range, set, sorted)
FUNCTIONS = tuple(sorted(["list", "sum", *(function.__name__ for function in _BUILTINS)]))
METHODS = ("count", "endswith", "get", "index", "items", "keys", "startswith", "values")


class TooLarge(Exception):
    """The message says which limit was passed."""


class Record(dict[Any, Any]):
    """A dict that can be part of a state, because nothing in a model can change it."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class Calculator:
    """Each operation refuses a huge result before it would have to build one."""

    def __init__(self, tick: Callable[[], None] = lambda: None) -> None:
        self._tick, self._work = tick, 0

    def namespace(self) -> dict[str, Any]:
        own = (self.kept, self.each, self.times, self.power, self.modulo, self.put)
        allowed = {function.__name__: function for function in (*_BUILTINS, *own)}
        return allowed | {"list": self.each, "sum": lambda numbers: sum(numbers), "__builtins__": {}}

    def kept(self, value: Any) -> Any:
        if isinstance(value, int | float):
            if -MAX_NUMBER <= value <= MAX_NUMBER:
                return value
            raise TooLarge("a number beyond 2 ** 64")
        if isinstance(value, dict):
            value = Record(sorted(value.items(), key=repr))
        elif isinstance(value, set):
            value = frozenset(value)
        elif not isinstance(value, str | tuple | frozenset | None):
            value = tuple(islice(value, MAX_SIZE + 1))
        self._spend(_size(value))
        return value

    def each(self, items: Iterable[Any] = ()) -> tuple[Any, ...]:
        """In an order that is the same on every run."""
        ordered = tuple(sorted(items, key=repr) if isinstance(items, frozenset) else items)
        self._spend(len(ordered))
        return ordered

    def times(self, left: Any, right: Any) -> Any:
        for repeated, number in ((left, right), (right, left)):
            if isinstance(repeated, str | tuple) and isinstance(number, int):
                self._spend(len(repeated) * max(number, 0))
        return self.kept(left * right)

    def power(self, base: Any, exponent: Any) -> Any:
        if not isinstance(exponent, int):
            raise TypeError("an exponent must be a whole number")
        return self.kept(base**exponent if exponent <= _MAX_EXPONENT or abs(base) <= 1 else float("inf"))

    def modulo(self, left: Any, right: Any) -> Any:
        if isinstance(left, str):
            raise TypeError("% takes numbers")
        return left % right

    def put(self, collection: Any, key: Any, value: Any) -> Any:
        if not isinstance(collection, dict | tuple):
            raise TypeError(f"{spell(collection)} has no items to assign")
        copy: Any = dict(collection) if isinstance(collection, dict) else list(collection)
        copy[key] = value
        return self.kept(copy)

    def _spend(self, size: int) -> None:
        if size > MAX_SIZE:
            raise TooLarge(f"a value of more than {MAX_SIZE:,} items or characters")
        before, self._work = self._work, self._work + size
        if before // _WORK_PER_TICK != self._work // _WORK_PER_TICK:
            self._tick()
            if self._work > MAX_WORK:
                raise TooLarge(f"more than {MAX_WORK:,} items in all")


def _size(value: Any) -> int:
    if not isinstance(value, tuple | frozenset | dict):
        return len(value) if isinstance(value, str) else 0
    items = (*value, *value.values()) if isinstance(value, dict) else value
    return len(value) + sum(_size(item) for item in items if not isinstance(item, int | str))


def frozen(value: Any) -> Any:
    """A value of TOML as a value of a model."""
    if isinstance(value, list):
        value = map(frozen, value)
    elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
        value = {key: frozen(item) for key, item in value.items()}
    elif not isinstance(value, int | float | str):
        raise ValueError("a value is a number, a text, true, false, a list or a table")
    return Calculator().kept(value)


def spell(value: Any) -> str:
    """As it would be typed in a table."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(spell, value)))}}}" if value else "set()"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{spell(key)}: {spell(item)}' for key, item in value.items())}}}"
    return repr(value)
