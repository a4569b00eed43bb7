"""The keys of a `chaos` block that holds a model."""

import keyword
import unicodedata

from org_chaos.errors import suggest
from org_chaos.spec import toml
from org_chaos.spec.keys import EXPERIMENT_KEYS, NAME, Key, Shape, Toml, one_of, several, whole_number
from org_chaos.spec.model import COLUMNS, Model
from org_chaos.spec.values import TooLarge, frozen

MODEL_FAULTS = ("none", "crash", "retry", "race")


def _rows(value: object) -> str | list[dict[str, str]]:
    if not isinstance(value, list):
        return str(NAME.convert(value))
    if not value or not all(isinstance(row, dict) and all(isinstance(t, str) for t in row.values()) for row in value):
        raise ValueError('a row is written { actor = "…", step = "…", do = "…" }')
    if unknown := [column for row in value for column in row if column not in COLUMNS]:
        raise ValueError(f'there is no column "{unknown[0]}"; {suggest(unknown[0], COLUMNS)}')
    return value


def _state(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError
    for name in value:
        if not name.isidentifier() or keyword.iskeyword(name) or name in ("true", "false"):
            raise ValueError(f'"{name}" cannot be a name in an expression')
    try:
        return {unicodedata.normalize("NFKC", name): frozen(item) for name, item in value.items()}  # As Python does.
    except TooLarge as error:
        raise ValueError(f"{error} is refused") from None


def _rules(value: object) -> dict[str, str]:
    if isinstance(value, dict):
        return {NAME.convert(name): NAME.convert(test) for name, test in value.items()}
    return {test: test for test in several(NAME).convert(value)}


_KIND = one_of(*MODEL_FAULTS)
_FAULT = _KIND._replace(
    convert=lambda v: _KIND.convert(v["kind"] if isinstance(v, dict) and list(v) == ["kind"] else v)
)
_RULES = Shape('a table such as { "What it means" = "x <= 1" }, or just conditions', _rules)

MODEL_KEYS = (
    Key("model", Shape("a name in quotes, or a list of rows", _rows), "The `#+NAME` of the table, or its rows."),
    Key("state", Shape("a table such as { paid = false }", _state), "The shared names, with their first values."),
    Key(
        "fault",
        several(_FAULT),
        "What may happen to the actors. Each fault is tried alone, then all together.",
        ("none",),
    ),
    Key("always", _RULES, "What must hold in every state."),
    Key("finally", _RULES, "What must hold at the end, when no row can be taken."),
    Key("idle", several(NAME, may_be_empty=True), "Actors that may wait for ever.", ()),
    Key("max_states", whole_number(1), "The search under one fault gives up beyond this many states.", 500_000),
    *(key for key in EXPERIMENT_KEYS if key.name == "use"),
)

ONLY_IN_MODELS = {key.name for key in MODEL_KEYS} - {key.name for key in EXPERIMENT_KEYS}


def dumps_model(model: Model, keys: Toml) -> str:
    """A block that carries its rows, one to a line, so that it can stand where the table does not."""
    rows = "".join(f"  {toml.value(row.to_keys())},\n" for row in model.rows)
    others = {name: value for name, value in keys.items() if name != "model"}
    return toml.dumps({"model": []} | others).replace("[]", f"[\n{rows}]", 1)
