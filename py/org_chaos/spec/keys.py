"""The keys of a `chaos` block and of its faults. Validation, help and the manual's tables all come from these."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from org_chaos.errors import suggest


class Shape(NamedTuple):
    """`convert` gives the value in the form that is kept, or raises `ValueError`, perhaps with a reason."""

    wanted: str
    convert: Callable[[Any], Any]


class Key(NamedTuple):
    name: str
    shape: Shape
    meaning: str
    default: Any = None


def _require(condition: object, value: Any) -> Any:
    if not condition:
        raise ValueError
    return value


def _text(value: Any) -> str:
    return str(_require(isinstance(value, str) and value.strip() and "\0" not in value, value))


def _pattern(value: Any) -> str:
    try:
        return re.compile(_text(value)).pattern
    except re.error as error:
        raise ValueError(str(error)) from None


def _spelled(item: Any) -> str:
    _require(isinstance(item, str | int | float) and "\0" not in str(item), item)
    return str(item).lower() if isinstance(item, bool) else str(item)


def table(wanted: str, names: Shape, values: Shape) -> Shape:
    def convert(value: Any) -> dict[str, Any]:
        pairs = _require(isinstance(value, dict), value).items()
        return {names.convert(name): values.convert(item) for name, item in pairs}

    return Shape(wanted, convert)


def whole_number(least: int, most: int | None = None) -> Shape:
    wanted = f"a whole number from {least}" + (f" to {most}" if most else "")
    return Shape(wanted, lambda value: _require(type(value) is int and least <= value <= (most or value), value))


def above_zero(wanted: str, most: float = 1e9) -> Shape:
    return Shape(wanted, lambda v: _require(type(v) in (int, float) and math.isfinite(v) and 0 < v <= most, v))


def from_zero(wanted: str) -> Shape:
    return Shape(wanted, lambda v: _require(type(v) in (int, float) and 0 <= v <= 1e9, v))


def one_of(*choices: str, **other_names: str) -> Shape:
    def convert(value: Any) -> str:
        value = other_names.get(str(value), value)
        if value not in choices:
            raise ValueError(suggest(str(value), choices))
        return str(value)

    return Shape(" or ".join(f'"{choice}"' for choice in choices), convert)


def several(shape: Shape, may_be_empty: bool = False) -> Shape:
    """A list, or one item that stands for a list."""

    def convert(value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, list) else [value]
        return tuple(map(shape.convert, _require(items or may_be_empty, items)))

    return Shape(f"{shape.wanted}, or a list of them", convert)


def pairs(wanted: str, first: Callable[[Any], Any], second: Callable[[Any], Any]) -> Shape:
    def convert(value: Any) -> tuple[tuple[Any, Any], ...]:
        _require(isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value), value)
        return tuple((first(one), second(other)) for one, other in value)

    return Shape(wanted, convert)


COMMAND = Shape("a command in quotes", _text)
NAME = Shape("a name in quotes", _text)
PATH = Shape("a path in quotes", _text)
VARIABLE_NAME = Shape("a variable's name", lambda name: _require(re.fullmatch(r"[^=$\s]+", _text(name)), name))
VARIABLE_VALUE = Shape("a text in quotes", _spelled)
SECONDS = from_zero("a number of seconds")
FLAG = Shape("true or false", lambda value: _require(isinstance(value, bool), value))
_FAULTS = Shape('a name, a table { kind = "…" } or a list of them', lambda value: _require(value, value))
_VARIABLES = table('a table such as { NAME = "value" }', VARIABLE_NAME, VARIABLE_VALUE)
_DIALOGUE = pairs("a list of [prompt, answer] pairs", _text, lambda value: _require(isinstance(value, str), value))
_SERVICES = Shape(
    "tables such as [service.db]",
    lambda value: _require(isinstance(value, dict) and all(isinstance(own, dict) for own in value.values()), value),
)

AT = Key("at", whole_number(1), "Try only the Nth point. That can fracture, but never hold.")

EXPERIMENT_KEYS = (
    Key("run", COMMAND, "The work under attack."),
    Key("fault", _FAULTS, "What happens to it. Left out, it is the gauntlet."),
    Key("setup", COMMAND, "Runs first, unharmed. What it leaves counts as safely on disk."),
    Key("recover", COMMAND, "Runs after the fault has ended, timed. It must exit with 0."),
    Key("check", COMMAND, "An invariant, run last. Status 0 means that it holds."),
    Key("atomic", several(PATH), "Files, folders or globs that end all as before `run` or all as after it.", ()),
    Key("blame", Shape("a regular expression", _pattern), "What `run` must print when a fault makes it fail."),
    Key("secret", several(VARIABLE_NAME), "It gets a made-up value, which must not show in output or a file.", ()),
    Key("timeout", above_zero("a number of seconds"), "Seconds that each command may take. Passing it is a hang."),
    Key("success", several(whole_number(0, 255)), "The statuses that mean that `run` worked.", (0,)),
    Key("dialogue", _DIALOGUE, "`run` gets a terminal, and each answer once it has shown that prompt.", ()),
    Key("sample", whole_number(1), "Try this many points of each fault, chosen by the seed."),
    Key("env", _VARIABLES, "More variables. `$VAR` is your own."),
    Key("writable", several(PATH, may_be_empty=True), "Paths outside the trial that commands may write to.", ()),
    Key("network", FLAG, "Whether commands may reach beyond the trial's own loopback.", False),
    Key("use", NAME, "The `#+NAME` of another `chaos` block, whose keys are the defaults."),
    Key("trust_check", FLAG, "Do not try `check` on plainly wrong states first.", False),
    Key("service", _SERVICES, "Servers that each trial has for itself, started in this order."),
)

SERVICE_KEYS = (
    Key("init", COMMAND, "Runs once, before the first start, to make the server's files."),
    Key("start", COMMAND, "The server. It stays in the foreground and listens on `127.0.0.1:$PORT`. Required."),
    Key("ready", COMMAND, "Tried until it exits with 0. Left out, the server is ready once its port accepts."),
)
