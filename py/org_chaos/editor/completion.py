"""What can be typed next in a `chaos` block, from the declarations of its keys and faults."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from org_chaos.editor.request import Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.faults.registry import FAULTS
from org_chaos.org.babel.command import LANGUAGES
from org_chaos.report.results import Json
from org_chaos.spec.blocks import is_model
from org_chaos.spec.keys import FAULT, FLAG, SERVICE_KEYS, Key
from org_chaos.spec.model_keys import MODEL_KEYS
from org_chaos.spec.named_code import BLOCK, named_blocks

# A block is not valid TOML while it is being typed, so it is only cut into tokens.
_TOKEN = re.compile(
    r"""(?P<string>"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?!"")(?:\\.|[^"\\\n])*"|'(?!'')[^'\n]*')"""
    r"""|(?P<prose>(?:"{3}|'{3})(?s:.*)|\#.*\Z)|(?P<quote>["']\Z)|(?P<text>["'].*)|\#.*|(?P<word>[\w-]+)|[^ \t]"""
)


@dataclass
class _Table:
    """A table that is open at point."""

    owner: str = ""  # The key whose value it is.
    key: str | None = None  # The key whose value is being typed.
    lists: int = 0  # How many lists are open in that value.
    values: dict[str, str] = field(default_factory=dict)


def complete(request: Request) -> Json:
    """`code` is the block up to point. The candidates take the place of its last `length` characters."""
    code: str = request.fields["code"]
    before = re.sub(r"[\w-]+\Z", "", code)
    place = _place(before)
    if place and place[0].key == BLOCK.name and _is_command(place[0].owner):
        candidates = _block_names(request, quoted=place[1])
    else:
        candidates = _candidates(*place) if place else []
    return {"length": len(code) - len(before), "candidates": candidates}


def _is_command(name: str) -> bool:
    keys = (*CATALOGUE.keys, *SERVICE_KEYS, *(key for fault in FAULTS.values() for key in fault.keys))
    keys += tuple(inner for key in keys for inner in key.shape.keys)
    return any(key.name == name and key.shape.is_command for key in keys)


def _block_names(request: Request, quoted: bool) -> list[Json]:
    blocks = named_blocks(request.document()).values() if "file" in request.fields else ()
    languages = {block.name: block.language for block in blocks if block.name and block.language in LANGUAGES}
    return [_candidate(name, f"{kind} block", name if quoted else f'"{name}"') for name, kind in languages.items()]


def _place(code: str) -> tuple[_Table, bool] | None:
    """The innermost table, and whether point is in quotes. None in a comment or within free text."""
    tables, word = [_Table()], ""
    for token in _TOKEN.finditer(code):
        table, text, kind = tables[-1], token[0], token.lastgroup
        if kind == "quote":
            return table, True
        if kind == "prose" or (kind == "text" and token.end() == len(code)):
            return None
        if kind in ("word", "string") and table.key:
            table.values[table.key] = text.strip("\"'")
        elif kind in ("word", "string"):
            word = word or text.strip("\"'")
        elif text == "=" and not table.key:
            table.key, word = word, ""
            table.values[table.key] = ""
        elif text == "]" and not table.key:
            tables, word = [_Table(word)], ""
        elif text in "[]" and table.key:
            table.lists += 1 if text == "[" else -1
        elif text == "{":
            tables.append(_Table(table.key or ""))
        elif text == "}" and len(tables) > 1:
            tables.pop()
        elif text in ",\n" and table.lists <= 0:
            table.key, table.lists, word = None, 0, ""
    return None if word else (tables[-1], False)


def _candidates(table: _Table, quoted: bool) -> list[Json]:
    keys = {key.name: key for key in _keys(table)}
    if table.key is None:
        return [_key_candidate(key) for key in keys.values() if key.name not in table.values]
    key = keys.get(table.key)
    if (table.owner, table.key) in (("", "fault"), ("fault", "kind")) and not is_model(table.values):
        words = {kind: fault.summary for kind, fault in FAULTS.items()}
    elif key and key.shape is FLAG:
        return [] if quoted else [_candidate(word, key.meaning, word) for word in ("true", "false")]
    else:
        words = dict.fromkeys(key.shape.choices, key.meaning) if key else {}
    return [_candidate(word, meaning, word if quoted else f'"{word}"') for word, meaning in words.items()]


def _keys(table: _Table) -> Iterable[Key[object]]:
    if not table.owner:
        if is_model(table.values):
            return MODEL_KEYS
        return CATALOGUE.keys if "run" in table.values else (*MODEL_KEYS, *CATALOGUE.keys)
    if _is_command(table.owner):
        return [BLOCK]
    if table.owner != "fault":
        inner = next((key.shape.keys for key in CATALOGUE.keys if key.name == table.owner), ())
        return SERVICE_KEYS if table.owner == "service" else inner
    if fault := FAULTS.get(table.values.get("kind", "")):
        return fault.keys
    return [Key("kind", FAULT, "The fault.")]


def _key_candidate(key: Key[object]) -> Json:
    text = "[service." if key.name == "service" else f"{key.name} = "
    return _candidate(key.name, f"{key.meaning} ({key.shape.wanted})", text)


def _candidate(name: str, meaning: str, text: str) -> Json:
    return {"name": name, "meaning": " ".join(meaning.split()), "text": text}
