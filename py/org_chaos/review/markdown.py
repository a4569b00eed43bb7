"""What a review needs from Markdown: its fences, headings and tables."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it.token import Token

_NAME = re.compile(r"\s*<!--\s*name:\s*(.*?)\s*-->\s*", re.IGNORECASE)
_CONTAINERS = re.compile(r"^(?:\s*(?:>|(?:[-+*]|\d+[.)])(?=\s)))*\s*")  # The marks of quotes and list items.


class _Block(NamedTuple):
    token: "Token"
    start: int  # The index of its first line.
    stop: int


def headings(lines: list[str]) -> list[tuple[int, int]]:
    """The line, from 1, and the level of each that is not quoted or indented."""
    found = (block for block in _blocks(lines) if block.token.type == "heading_open")
    return [(start + 1, len(token.markup)) for token, start, _ in found if re.match(" {0,3}#", lines[start])]


def is_in_fence(lines: list[str], index: int) -> bool:
    return any(token.type == "fence" and start < index < stop for token, start, stop in _blocks(lines))


def as_org(lines: list[str]) -> list[str]:
    """The top headings, names, tables and `chaos` fences in Org's spelling, line for line."""
    bare = [_CONTAINERS.sub("", line) for line in lines]
    org = list(map(_inert, bare))
    for token, start, stop in _blocks(lines):
        if token.type == "heading_open" and lines[start].startswith("# "):
            org[start] = f"* {lines[start][2:]}"
        elif token.type == "thead_open":
            org[stop] = " |-"
        elif token.type == "tr_open" and "|" in bare[start]:  # Org needs the leading bar, and Markdown does not.
            org[start] = " |" + bare[start].removeprefix("|")
        elif token.type == "fence":
            is_model = token.info.lower().split()[:1] == ["chaos"]
            begin, end = ("#+begin_src chaos", "#+end_src") if is_model else ("", "")
            quotes, inside = rf"^(?:\s*>){{{token.level}}}", lines[start + 1 : start + 1 + token.content.count("\n")]
            code = (_inert(re.sub(quotes, "", line)) for line in inside)
            org[start:stop] = [begin, *code, end][: stop - start]  # One that is never closed has no last line.
    return org


def _inert(text: str) -> str:
    """Indented, so that it is no heading to Org."""
    return f"#+name: {name[1]}" if (name := _NAME.fullmatch(text)) else f" {text}"


def _blocks(lines: list[str]) -> Iterator[_Block]:
    from markdown_it import MarkdownIt  # Slow to load, and a proposal in Org never needs it.

    parser = MarkdownIt().enable("table").disable(["list", "html_block", "lheading", "reference", "inline"])
    # Plain text is read this way too, so no indentation may hide a model. Of what holds a line, only quotes are kept.
    flat = (_CONTAINERS.sub(lambda marks: ">" * marks[0].count(">"), line) for line in lines)
    text = "".join(line.replace("\r", " ") + "\n" for line in flat)
    return (_Block(token, *token.map) for token in parser.parse(text) if token.map)
