"""The tables of a note that have a name."""

import re
from typing import NamedTuple

from org_chaos.org.document import Document

_RULE = re.compile(r"\|(?:-|[ :|-]*---[ :|-]*$)")  # The second form is Markdown's.
_COOKIE = re.compile(r"(?:<[lrc]?\d*>)?")
_BORDER = re.compile(r"(?<!\\)\|")
_BAR = re.compile(r"\\vert(?:\{\}|(?![a-zA-Z]))|\\\|")
_AFFILIATED = re.compile(r"#\+\S+:")


class Cells(NamedTuple):
    texts: tuple[str, ...]
    line: int


class Table(NamedTuple):
    name: str
    line: int  # Of its name.
    rows: tuple[Cells, ...]  # Without rules, empty rows and rows of width cookies.


def named_tables(document: Document) -> list[Table]:
    names = (keyword for keyword in document.keywords if keyword.name in ("NAME", "TBLNAME"))
    tables = (Table(name.value, name.line, _rows_below(document.text.lines, name.line)) for name in names)
    return [table for table in tables if table.rows and not document.heading_at(table.line).commented]


def _rows_below(lines: list[str], name_line: int) -> tuple[Cells, ...]:
    rows, has_begun = [], False
    for number in range(name_line + 1, len(lines) + 1):
        line = lines[number - 1].strip()
        if line.startswith("|"):
            has_begun = True
            texts = tuple(_BAR.sub("|", text).strip() for text in _BORDER.split(line)[1:])
            if not _RULE.match(line) and not all(map(_COOKIE.fullmatch, texts)):
                rows.append(Cells(texts, number))
        elif has_begun or (line and not _AFFILIATED.match(line)) or line.upper().startswith("#+NAME:"):
            break
    return tuple(rows)
