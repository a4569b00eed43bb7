"""The JSON schemas of a language model's replies, and reading them out of whatever it wrote."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NotRequired, cast, get_args, get_origin, get_type_hints

from org_chaos.review.errors import NoReview
from org_chaos.review.replies import Findings, Rulings
from org_chaos.words import clip

Schema = dict[str, Any]  # As `llm` and `jsonschema` take it.

_EMPTY: dict[str, object] = {"string": "", "array": []}


def schema_of(kind: object) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Annotated, NotRequired):
        return schema_of(arguments[0]) | dict(*arguments[1:])
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0]), "minItems": 0}
    if kind in (str, bool):
        return {"type": "string" if kind is str else "boolean"}
    keys = get_type_hints(kind, include_extras=True)
    return {
        "type": "object",
        "properties": {name: schema_of(part) for name, part in keys.items()},
        "required": [name for name, part in keys.items() if get_origin(part) is not NotRequired],
        "additionalProperties": False,
    }


FINDINGS = schema_of(Findings)


def rulings_schema(ids: list[str]) -> Schema:
    schema = schema_of(Rulings)
    rulings = schema["properties"]["rulings"]
    rulings |= {"minItems": len(ids), "maxItems": len(ids)}
    rulings["items"]["properties"]["id"]["enum"] = ids
    return schema


def has_reply(text: str, key: str) -> bool:
    return bool(re.search(rf'"{key}"\s*:', text))


def read_findings(text: str) -> Findings:
    return cast(Findings, read_reply(text, "findings", FINDINGS))


def read_rulings(text: str, schema: Schema) -> Rulings:
    return cast(Rulings, read_reply(text, "rulings", schema))


def read_reply(text: str, key: str, schema: Schema) -> object:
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
    return reply


def malformed(reason: str, key: str) -> NoReview:
    return NoReview.because(f"the reply with the {key} is malformed", reason)


def _tidied(value: object, schema: Schema) -> object:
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


def _mistakes(reply: object, schema: Schema) -> Iterator[str]:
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
