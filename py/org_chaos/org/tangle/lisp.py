"""Reading and printing the constants of Emacs Lisp. Nothing is evaluated."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

_INTEGER = r"[-+]?[0-9]+\.?"
_FLOAT = r"[-+]?(?:[0-9]*\.[0-9]+(?:e[-+]?[0-9]+)?|[0-9]+\.?e[-+]?[0-9]+)"
_STRING = r'"(?:\\.|[^"\\])*"'
_SYMBOL = r"[^\W\d][-\w]*"
_ESCAPE = r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]+|[0-7]{1,3}|.)"
_LETTERS = dict(zip("abdefnrstv", "\a\b\x7f\x1b\f\n\r \t\v", strict=True)) | {" ": ""}
_MAX_DEPTH = 50
_MAX_DIGITS = 1000


class NotConstantError(Exception):
    """Only Emacs can tell what this is."""


class Symbol(NamedTuple):
    name: str


Value: TypeAlias = "int | float | str | Symbol | list[Value]"
HLINE = Symbol("hline")


def is_code(text: str) -> bool:
    """Whether Babel would evaluate this value of a header argument."""
    return text[:1] in ("(", "'", "`", "[") or text == "*this*"


def number(text: str) -> int | float | None:
    if re.fullmatch(_INTEGER, text) and len(text) < _MAX_DIGITS:
        return int(text.rstrip("."))
    return float(text) if re.fullmatch(_FLOAT, text) else None


def unquoted(text: str) -> str:
    """The content of a text that is one string in quotes; any other text as it is."""
    return re.sub(_ESCAPE, _escaped, text[1:-1]) if text[:1] == '"' and re.fullmatch(_STRING, text) else text


def cell(text: str) -> Value:
    """A number, or a string with or without its quotes."""
    return unquoted(text) if (value := number(text)) is None else value


def constant(code: str) -> Value:
    """The value of `'DATUM` or `(identity ATOM)`."""
    identity = re.fullmatch(r"\(identity\s+(.*)\)", code)
    if not identity and code[0] != "'":
        raise NotConstantError
    tokens = iter(re.findall(rf"{_STRING}|[()]|[^\s()\"]+|\"", identity[1] if identity else code[1:]))
    value = _datum(next(tokens, ")"), tokens, 0)
    if next(tokens, None) or (identity and isinstance(value, Symbol | list)):
        raise NotConstantError
    return value


def symbol(name: str) -> Symbol:
    if not re.fullmatch(_SYMBOL, name):
        raise NotConstantError
    return Symbol(name)


def printed(value: Value) -> str:
    """As `prin1` shows it."""
    if isinstance(value, list):
        if value[:1] in ([Symbol("quote")], [Symbol("function")]):
            raise NotConstantError
        return f"({' '.join(map(printed, value))})" if value else "nil"
    if isinstance(value, Symbol):
        return value.name
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, int):
        return str(value)
    if math.isinf(value) or 0 < abs(value) < 1e-300:
        raise NotConstantError
    shortest = next(text for digits in (15, 16, 17) if float(text := f"{value:.{digits}g}") == value)
    return shortest + ".0" * shortest.lstrip("-").isdigit()


def _datum(token: str, tokens: Iterator[str], depth: int) -> Value:
    if token == "(" and depth < _MAX_DEPTH:
        items = []
        while (token := next(tokens, '"')) != ")":
            items.append(_datum(token, tokens, depth + 1))
        return items
    if re.fullmatch(_STRING, token) or number(token) is not None:
        return cell(token)
    if re.fullmatch("#o[0-7]+", token):
        return int(token[2:], 8)
    return [] if token == "nil" else symbol(token)


def _escaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code in "CMSHAN^uUx":
        raise NotConstantError
    if code[0] not in "ux01234567":
        return _LETTERS.get(code, code)
    point = int(code[1:], 16) if code[0] in "ux" else int(code, 8)
    if point > (0xD7FF if code[0] == "u" else 0x7F):  # Beyond ASCII, the others mean raw bytes.
        raise NotConstantError
    return chr(point)
