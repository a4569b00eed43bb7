"""The value of a table, a list or a piece of text that a `:var` names."""

import os
import re
from itertools import takewhile

from org_chaos.org.document import Document, Named
from org_chaos.org.indentation import dedent, indentation
from org_chaos.org.sections import unescape
from org_chaos.org.tangle import lisp
from org_chaos.org.tangle.lisp import NotConstantError, Value

_ITEM = re.compile(r"(?:[ \t]*(?:[-+]|[0-9]+[.)])|[ \t]+\*)(?:[ \t]+|$)")
_OPENING = re.compile(r"[ \t]*(?:#\+begin|:[-\w]+:[ \t]*$)", re.IGNORECASE)  # Inside it, indentation does not count.
_RANGE = re.compile(r"(-?[0-9]{1,9})(?::(-?[0-9]{1,9}))?|\*?")


def value_of(reference: str, document: Document) -> Value:
    """Raises `NotConstantError` for a block's result, and for whatever else Org has to look up itself."""
    indexed = re.fullmatch(r"(.*)\[([^\[]*)\]", reference)
    name, index = indexed.groups() if indexed else (reference, None)
    file = name.rpartition(":")[0]
    if "(" in name or (file and os.path.exists(document.path.parent / file)):
        raise NotConstantError
    named = next((named for named in document.named.get(name, ()) if not named.heading.commented), None)
    if not named:
        raise NotConstantError
    value = _element(named, document, wants_code=index == "")
    return _selected(value, index) if index and isinstance(value, list) else value


def _element(named: Named, document: Document, wants_code: bool) -> Value:
    lines = document.text.lines[named.line - 1 : named.heading.last_line]
    first = lines[0].strip(" \t")
    upward = (document.text.lines[index] for index in reversed(range(named.line - 1)))
    above = takewhile(lambda line: line.lstrip().startswith("#+"), upward)
    if named.name not in (re.sub(r"(?i)^#\+(?:tbl)?name:\s*", "", line.strip()) for line in above):  # No #+LABEL.
        raise NotConstantError
    if first[0] == "|":
        return [_row(row) for row in takewhile(lambda row: row[:1] == "|", (line.strip(" \t") for line in lines))]
    if re.match(":(?: |$)", first):
        fixed = takewhile(bool, (re.match("[ \t]*:(?: |$)(.*)", line) for line in lines))
        text = "\n".join(line[1] for line in fixed if line).strip(" \t\r\n")
        return text if (number := lisp.number(text)) is None else number
    if _ITEM.match(lines[0]):
        return _items(lines)
    if block := re.match(rf"#\+begin_(example|quote|verse|center{'|src' * wants_code})(?: |$)", first, re.I):
        return _block_text(block[1].lower(), lines)
    paragraph = list(
        takewhile(lambda line: line.strip() and not re.match(r"\s*#\+(?:begin_src|name:)", line, re.I), lines)
    )
    if all(line.lstrip()[0].isalpha() and "CLOCK:" not in line for line in paragraph) and paragraph:
        return "\n".join(paragraph) + "\n"
    raise NotConstantError


def _row(row: str) -> Value:
    if row.startswith("|-"):
        return lisp.HLINE
    return [lisp.cell(cell.strip(" \t")) for cell in row[1:].removesuffix("|").split("|")] if row != "|" else []


def _items(lines: list[str]) -> Value:
    """The text of each outermost item, up to any list inside it. Text that is not indented further ends the list."""
    margin, items, gap, is_nested = indentation(lines[0]), list[list[str]](), list[str](), False
    for line in lines:
        if not line.strip(" \t"):
            if gap:
                break
            gap = [line]
            continue
        item, depth = _ITEM.match(line), indentation(line) - margin
        if not item and depth <= 0:
            break
        if depth < 0 or _OPENING.match(line):
            raise NotConstantError
        if items and not is_nested:
            items[-1] += gap + [line] * (not item)
        gap, is_nested = [], depth > 0 and (is_nested or bool(item))
        if item and not depth:
            items.append([" " * sum(8 if blank == "\t" else 1 for blank in item[0]) + line[item.end() :]])
    if any(item[1:] and any(line.strip().startswith('"') for line in item) for item in items):
        raise NotConstantError  # Org reads a Lisp string out of one line of it.
    return [lisp.cell(dedent("\n".join(item))) for item in items]


def _block_text(kind: str, lines: list[str]) -> str:
    end = next((index for index, line in enumerate(lines) if line.strip(" \t").lower() == f"#+end_{kind}"), None)
    if not end or end == 1:
        raise NotConstantError
    text = "\n".join(lines[1:end]) + "\n"
    if kind not in ("example", "src"):
        return dedent(text)
    if re.search(r"\s-i\b", lines[0]):
        return unescape(text)
    return dedent(unescape(text))


def _selected(items: list[Value], index: str) -> Value:
    """`1,0:2` and the like: each part chooses within one dimension, and a single choice loses its list."""
    if not index:
        return items
    part, _, rest = index.partition(",")
    if not (bounds := _RANGE.fullmatch(part)):
        raise NotConstantError
    ends = (bounds[1], bounds[2] or bounds[1]) if bounds[1] else ("0", "-1")
    first, last = (int(end) + len(items) * (int(end) < 0) for end in ends)
    if not 0 <= first <= last < len(items):
        raise NotConstantError
    chosen = [_selected(item, rest) if isinstance(item, list) else item for item in items[first : last + 1]]
    if chosen == [lisp.HLINE]:
        raise NotConstantError
    return chosen[0] if len(chosen) == 1 else chosen
