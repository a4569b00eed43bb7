"""The statements in a text of SQL, by PostgreSQL's rules for quotes and comments."""

import re

from org_chaos.core.message import WORDS

_NOTABLE = re.compile(
    r"""(?P<end>;)|(?P<line>--[^\n]*)|(?P<block>/\*)|(?P<dollars>(?<![\w$])\$(?:[^\W\d]\w*)?\$)"""
    r"""|(?<![\w$])[eE]'(?:[^'\\]|\\.|'')*+'|'[^']*'|"[^"]*\"""",
    re.DOTALL,
)
_NESTING = re.compile(r"/\*|\*/")


def statements(text: str) -> tuple[str, ...]:
    """Each on one line, without its comments."""
    found, parts, at = [], [], 0
    while token := _NOTABLE.search(text, at):
        parts.append(text[at : token.start()])
        at = token.end()
        if token.lastgroup == "end":
            found.append("".join(parts))
            parts.clear()
        elif token.lastgroup == "dollars":
            at = close + len(token[0]) if (close := text.find(token[0], at)) >= 0 else len(text)
            parts.append(text[token.start() : at])
        else:
            at = _after_comment(text, at) if token.lastgroup == "block" else at
            parts.append(" " if token.lastgroup else token[0])
    found.append("".join(parts) + text[at:])
    return tuple(line[:WORDS] for each in found if (line := " ".join(each.split())))


def _after_comment(text: str, inside: int) -> int:
    depth = 1
    for mark in _NESTING.finditer(text, inside):
        if not (depth := depth + (1 if mark[0] == "/*" else -1)):
            return mark.end()
    return len(text)
