"""The two replies of a language model: their JSON schemas, and reading them out of whatever it wrote."""

import json
import re
from collections.abc import Iterator
from typing import cast

from org_chaos.core.verdict import SEVERITIES
from org_chaos.errors import Problem
from org_chaos.report.results import Json
from org_chaos.review.errors import NoReview
from org_chaos.spec.model import COLUMNS
from org_chaos.spec.model_keys import MODEL_FAULTS
from org_chaos.words import clip

FIX_KINDS = ("structural", "retry", "timeout", "log", "reminder")

_TEXT: Json = {"type": "string"}
_WORDS: Json = _TEXT | {"minLength": 1}
_FLAG: Json = {"type": "boolean"}
_EMPTY: dict[str, object] = {"string": "", "array": []}


def _one_of(*choices: str) -> Json:
    return _TEXT | {"enum": list(choices)}


def _list(item: Json, most: int, least: int = 0) -> Json:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def _record(required: Json, optional: Json | None = None) -> Json:
    """Every key is named, because not all providers take a schema with keys of the model's choosing."""
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _texts(*names: str) -> Json:
    return dict.fromkeys(names, _TEXT)


_ROWS, _RULES = _list(_record({}, _texts(*COLUMNS)), 30), _list(_record(_texts("says", "test")), 4)
_MODEL = _record(
    {"rows": _ROWS, "state": _TEXT},
    {"faults": _list(_one_of(*MODEL_FAULTS), 3), "always": _RULES, "finally": _RULES, "idle": _list(_TEXT, 8)}
    | {"fixed_rows": _ROWS, "fixed_state": _TEXT},
)
_FINDING = _record(
    {"quote": _TEXT, "action": _WORDS, "result": _WORDS, "why": _WORDS, "how_it_breaks": _WORDS}
    | {"steps": _list(_TEXT, 12)}
    | _texts("current_plan", "required_shape")
    | {"fix_kind": _one_of(*FIX_KINDS), "severity": _one_of(*SEVERITIES), "lasting": _FLAG},
    _texts("known_from", "decision_quote") | {"model": _MODEL},
)
FINDINGS = _record(
    {"language": _TEXT, "invariants": _list(_WORDS, 8, 1), "findings": _list(_FINDING, 8), "soundness": _TEXT},
    {
        "labels": _list(_record(_texts("english", "translation")), 40),
        "drafts": _list(_record(_texts("criterion", "block")), 40),
    },
)


def rulings_schema(ids: list[str]) -> Json:
    ruling = _record({"id": _one_of(*ids), "attempt": _TEXT, "stands": _FLAG, "fix_is_structural": _FLAG})
    return _record({"rulings": _list(ruling, len(ids), len(ids))})


def has_reply(text: str, key: str) -> bool:
    return bool(re.search(rf'"{key}"\s*:', text))


def read_reply(text: str, key: str, schema: Json) -> Json:
    """The last JSON object with this key, whatever prose or fences surround it. Raises `NoReview`."""
    found, end, decoder, mistake = None, 0, json.JSONDecoder(strict=False), ""
    for brace in re.finditer(r'\{\s*"', text):
        try:
            value, stop = decoder.raw_decode(text, brace.start()) if brace.start() >= end else ({}, end)
        except (ValueError, RecursionError) as error:
            mistake = mistake or f" ({error})"
            continue
        if key in value:
            found, end, mistake = value, stop, ""
    if found is None or has_reply(text[end:], key):
        wrong = "is cut off" if text.count("{") > text.count("}") else f"holds no valid JSON with that key{mistake}"
        raise malformed(f'it {wrong}, and ends in "{clip(text.strip()[-60:])}"', key)
    reply = _tidied(found, schema)
    if mistake := next(_mistakes(reply, schema), ""):
        raise malformed(mistake, key)
    return cast(Json, reply)


def malformed(reason: str, key: str) -> NoReview:
    return NoReview(Problem(f"the reply with the {key} is malformed, so there is no review; {reason}"))


def _tidied(value: object, schema: Json) -> object:
    """Without the slips that change no meaning: blanks, the letter case of a choice, unknown keys and nulls.

    An optional text or list that was left out becomes empty.
    """
    if isinstance(value, str):
        return value.lower() if "enum" in schema else value.strip()
    if isinstance(value, list) and "items" in schema:
        return [_tidied(item, schema["items"]) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    tidy = {}
    for name, part in schema["properties"].items():
        given = value.get(name) if name in schema["required"] else value.get(name) or _EMPTY.get(part["type"])
        if given is not None:
            tidy[name] = _tidied(given, part)
    return tidy


def _mistakes(reply: object, schema: Json) -> Iterator[str]:
    """Outermost first. The length of a list only guides the language model, unless it must not be empty."""
    from jsonschema import Draft202012Validator  # Slow to load, and a review by models alone never needs it.

    for error in sorted(Draft202012Validator(schema).iter_errors(reply), key=lambda error: len(error.path)):
        place, value = error.json_path.removeprefix("$").removeprefix(".") or "it", error.instance
        match error.validator, error.validator_value:
            case "type", wanted:
                yield f"{place} must be of the type {wanted}, not {clip(json.dumps(value), 40)}"
            case "enum", list(choices):
                yield f'{place} is "{clip(str(value), 40)}", not one of {", ".join(choices)}'
            case "required", list(names) if isinstance(value, dict):
                yield f"{place} lacks {', '.join(name for name in names if name not in value)}"
            case ("minItems" | "minLength", _) if not value:
                yield f"{place} is empty"
