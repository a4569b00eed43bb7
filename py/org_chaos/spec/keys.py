"""Declaring a key of a `chaos` block, once. Validation, completion and the manual's tables all come from that."""

import math
import re
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar, overload

from org_chaos.errors import suggest

T = TypeVar("T")
V = TypeVar("V")
W = TypeVar("W")
T_co = TypeVar("T_co", covariant=True)

Toml = Mapping[str, object]


class Shape(NamedTuple, Generic[T_co]):
    """`convert` gives the value in the form that is kept, or raises `ValueError`, perhaps with a reason."""

    wanted: str
    convert: Callable[[object], T_co]
    choices: tuple[str, ...] = ()  # If it takes no other words.
    is_command: bool = False
    keys: "tuple[Key[object], ...]" = ()  # Of a table whose keys are declared.


class Key(Generic[T_co]):
    """As an attribute of a `Configured` class, it reads as the value that the block gives it."""

    @overload
    def __init__(self: "Key[V | None]", name: str, shape: Shape[V], meaning: str) -> None: ...
    @overload
    def __init__(self: "Key[V]", name: str, shape: Shape[V], meaning: str, default: object) -> None: ...
    def __init__(self, name: str, shape: Shape[object], meaning: str, default: object = None) -> None:
        self.name, self.shape, self.meaning, self.default = name, shape, meaning, default

    @overload
    def __get__(self, owner: None, kind: type) -> Self: ...
    @overload
    def __get__(self, owner: "Configured", kind: type) -> T_co: ...
    def __get__(self, owner: "Configured | None", kind: type) -> object:
        return self if owner is None else owner.settings.get(self.name, self.default)


class Configured:
    """Something that a block sets up through keys: a fault, or a checker."""

    keys: ClassVar[tuple[Key[object], ...]] = ()
    settings: Toml  # Converted.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        attributes = (value for base in reversed(cls.__mro__) for value in vars(base).values())
        cls.keys = tuple({key.name: key for key in attributes if isinstance(key, Key)}.values())


def _checked(kind: type[T], value: object, test: Callable[[T], object] = lambda value: True) -> T:
    if not isinstance(value, kind) or not test(value):
        raise ValueError
    return value


def _text(value: object) -> str:
    return _checked(str, value, lambda text: text.strip() and "\0" not in text)


def _pattern(value: object) -> str:
    try:
        return re.compile(_text(value)).pattern
    except re.error as error:
        raise ValueError(str(error)) from None


def _spelled(item: object) -> str:
    _checked(object, item, lambda _: isinstance(item, str | int | float) and "\0" not in str(item))
    return str(item).lower() if isinstance(item, bool) else str(item)


def _number(wanted: str, test: Callable[[float], bool]) -> Shape[float]:
    def convert(value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float) or not test(value):
            raise ValueError
        return value

    return Shape(wanted, convert)


def table(wanted: str, names: Shape[str], values: Shape[T]) -> Shape[dict[str, T]]:
    return Shape(
        wanted, lambda v: {names.convert(name): values.convert(own) for name, own in _checked(dict, v).items()}
    )


def table_of(wanted: str, keys: "tuple[Key[object], ...]") -> Shape[Toml]:
    """Validation goes on into it."""
    return Shape(wanted, lambda value: _checked(dict, value), keys=keys)


def whole_number(least: int, most: int | None = None) -> Shape[int]:
    wanted = f"a whole number from {least}" + (f" to {most}" if most else "")
    return Shape(wanted, lambda value: _checked(int, value, lambda n: type(n) is int and least <= n <= (most or n)))


def above_zero(wanted: str, most: float = 1e9) -> Shape[float]:
    return _number(wanted, lambda number: math.isfinite(number) and 0 < number <= most)


def from_zero(wanted: str) -> Shape[float]:
    return _number(wanted, lambda number: 0 <= number <= 1e9)


def one_of(*choices: str, **other_names: str) -> Shape[str]:
    def convert(value: object) -> str:
        value = other_names.get(str(value), value)
        if value not in choices:
            raise ValueError(suggest(str(value), choices))
        return str(value)

    return Shape(" or ".join(f'"{choice}"' for choice in choices), convert, choices)


def several(shape: Shape[T], may_be_empty: bool = False) -> Shape[tuple[T, ...]]:
    """A list, or one item that stands for a list."""

    def convert(value: object) -> tuple[T, ...]:
        items = value if isinstance(value, list) else [value]
        return tuple(map(shape.convert, _checked(list, items, lambda _: items or may_be_empty)))

    return Shape(f"{shape.wanted}, or a list of them", convert, shape.choices, shape.is_command)


def pairs(wanted: str, first: Callable[[object], V], second: Callable[[object], W]) -> Shape[tuple[tuple[V, W], ...]]:
    def convert(value: object) -> tuple[tuple[V, W], ...]:
        items = [_checked(list, pair, lambda pair: len(pair) == 2) for pair in _checked(list, value)]
        return tuple((first(one), second(other)) for one, other in items)

    return Shape(wanted, convert)


COMMAND = Shape("a command in quotes", _text, is_command=True)
NAME = Shape("a name in quotes", _text)
PATH = Shape("a path in quotes", _text)
PATTERN = Shape("a regular expression", _pattern)
VARIABLE_NAME = Shape("a variable's name", lambda name: _checked(str, _text(name), re.compile(r"[^=$\s]+").fullmatch))
VARIABLE_VALUE = Shape("a text in quotes", _spelled)
SECONDS = from_zero("a number of seconds")
OFFSET = _number("a number of seconds other than 0", lambda number: 1e-6 <= abs(number) <= 1e10)
FLAG = Shape("true or false", lambda value: _checked(bool, value))
FAULT = Shape('a name, a table { kind = "…" } or a list of them', lambda value: _checked(object, value, bool))
_VARIABLES = table('a table such as { NAME = "value" }', VARIABLE_NAME, VARIABLE_VALUE)
_DIALOGUE = pairs("a list of [prompt, answer] pairs", _text, lambda value: _checked(str, value))
SERVICES: Shape[dict[str, Toml]] = table(
    "tables such as [service.db]", Shape("", str), Shape("", lambda own: _checked(dict, own))
)

MAX_DEPTH, MAX_NODES = 8, 16
AT = Key("at", whole_number(1), "Try only the Nth point. That can fracture, but never hold.")

EXPERIMENT_KEYS: tuple[Key[object], ...] = (
    Key("run", COMMAND, "The work under attack."),
    Key("suite", COMMAND, "In place of `run`: a test command, whose tests are the work."),
    Key("test", several(NAME), "With `suite`: attack only the tests of these names.", ()),
    Key("fault", FAULT, "What happens to it. Left out, it is the gauntlet."),
    Key("depth", whole_number(1, MAX_DEPTH), "How many faults one trial may hold, one after another.", 1),
    Key("setup", COMMAND, "Runs first, unharmed. What it leaves counts as safely on disk."),
    Key("recover", COMMAND, "Runs after the fault has ended, timed. It must exit with 0."),
    Key("check", COMMAND, "An invariant, run last. Status 0 means that it holds."),
    Key(
        "timeout",
        above_zero("a number of seconds"),
        "Seconds that each command may take. One that takes longer has hung.",
    ),
    Key("success", several(whole_number(0, 255)), "The statuses that mean that `run` worked.", (0,)),
    Key("dialogue", _DIALOGUE, "Pairs of a prompt and its answer. `run` then gets a terminal.", ()),
    Key("sample", whole_number(1), "Try this many points of each fault, chosen by the seed."),
    Key("env", _VARIABLES, "More variables. `$VAR` expands from your own environment."),
    Key("writable", several(PATH, may_be_empty=True), "Paths outside the trial that commands may write to.", ()),
    Key("network", FLAG, "Whether commands may reach beyond the trial's own loopback.", False),
    Key("use", NAME, "The `#+NAME` of another `chaos` block, whose keys are the defaults."),
    Key("trust_check", FLAG, "Do not try `check` on plainly wrong states first.", False),
    Key("service", SERVICES, "Servers that each trial has for itself, started in this order."),
)
"""Those that the runner reads. A fault or a checker declares its own."""

SERVICE_KEYS = (
    Key("init", COMMAND, "Runs once, before the first start, to make the server's files."),
    Key("start", COMMAND, "The server. It stays in the foreground and listens on `127.0.0.1:$PORT`. Required."),
    Key("ready", COMMAND, "Tried until it exits with 0. Left out, the server is ready once its port accepts."),
    Key(
        "count", whole_number(1, MAX_NODES), "Makes `NAME1`, `NAME2`, …, which start together. `$CHAOS_NODE` is 1, 2, …"
    ),
)
