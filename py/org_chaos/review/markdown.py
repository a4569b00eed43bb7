"""As much of Markdown as a review needs: its fences, headings and tables."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^\s`]*)[^`]*")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s|$)")
_NAME = re.compile(r"\s*<!--\s*name:\s*(.*?)\s*-->\s*", re.IGNORECASE)
_CONTAINERS = re.compile(r"(?:\s*(?:>|(?:[-+*]|\d+[.)])(?=\s)))*")  # The marks of quotes and list items.
_RULE_CELL = re.compile(r"\s*:?-+:?\s*")


class _Line(NamedTuple):
    text: str  # Without the marks of the quotes and list items that it stands in.
    role: Literal["prose", "opening", "code", "closing"]
    language: str = ""  # Of its fence.


def headings(lines: list[str]) -> list[tuple[int, int]]:
    """The line, from 1, and the level of each."""
    prose = (index for index, line in enumerate(_read(lines)) if line.role == "prose")
    return [(index + 1, len(found[1])) for index in prose if (found := _HEADING.match(lines[index]))]


def is_in_fence(lines: list[str], index: int) -> bool:
    return list(_read(lines))[index].role in ("code", "closing")


def as_org(lines: list[str]) -> Iterator[str]:
    """The top headings, names, tables and `chaos` fences in Org's spelling, line for line."""
    read = list(_read(lines))
    rows = dict(_table_rows(read))
    for index, (text, role, language) in enumerate(read):
        if role == "opening":
            yield "#+begin_src chaos" if language == "chaos" else ""
        elif role == "closing":
            yield "#+end_src" if language == "chaos" else ""
        elif name := _NAME.fullmatch(text):
            yield f"#+name: {name[1]}"
        elif role == "prose" and lines[index].startswith("# "):
            yield f"* {text[2:]}"
        else:
            yield f" {rows.get(index, text)}"  # Indented, so that it is no heading to Org.


def _read(lines: list[str]) -> Iterator[_Line]:
    opener, language, quotes = "", "", 0
    for written in lines:
        if opener and (marks := re.match(rf"(?:\s*>){{{quotes}}}", written)):
            text = written[marks.end() :]
        else:  # A fence ends with the quote that it stands in.
            opener, text = "", _CONTAINERS.sub("", written, count=1)
            quotes = written.removesuffix(text).count(">")
        fence = _FENCE.fullmatch(text)
        if not opener and not fence:
            yield _Line(text, "prose")
        elif fence and not opener:
            opener, language = fence[1], fence[2].lower()
            yield _Line(text, "opening", language)
        elif fence and fence[1].startswith(opener) and not fence[2]:
            opener = ""
            yield _Line(text, "closing", language)
        else:
            yield _Line(text, "code", language)


def _table_rows(lines: list[_Line]) -> Iterator[tuple[int, str]]:
    """The index of each row, and the row with the leading bar that Org needs and Markdown does not."""
    is_in_table = False
    for index, (above, line) in enumerate(pairwise(lines), 1):
        if not _may_be_row(line):
            is_in_table = False
        elif is_in_table:
            yield index, _with_bar(line.text)
        elif _may_be_row(above) and all(map(_RULE_CELL.fullmatch, line.text.strip().strip("|").split("|"))):
            is_in_table = True
            yield index - 1, _with_bar(above.text)
            yield index, "|-"


def _may_be_row(line: _Line) -> bool:
    return line.role == "prose" and "|" in line.text and not _HEADING.match(line.text)


def _with_bar(row: str) -> str:
    return row if row.lstrip().startswith("|") else f"| {row}"
