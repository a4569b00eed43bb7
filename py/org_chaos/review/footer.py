"""A plan's list of local variables, which Emacs reads only near the end of the file."""

import re
from pathlib import Path
from typing import NamedTuple

from org_chaos.org.coding import VARIABLE_LIST
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from org_chaos.review.markdown import is_in_fence

_OPEN_COMMENT = re.compile(r"^[ \t]*(?:<!--(?!.*-->)|#\+begin_comment(?!.*#\+end_comment))", re.I | re.M | re.S)
_ORG_ASIDE = re.compile(r"\s*(?:#(?:\s.*)?|#\+end_comment\s*)?", re.IGNORECASE)
_MARKDOWN_ASIDE = re.compile(r"\s*(?:(?:<!--.*)?-->\s*)?")


class Footer(NamedTuple):
    start: int  # The index of its first line, with any comment around it and any heading that holds nothing else.
    is_last: bool


def footer_of(lines: list[str], path: Path, is_org: bool) -> Footer | None:
    """A list in a block of code is that code's own, and no footer."""
    text = "\n".join(lines)
    if not (lists := list(re.finditer(VARIABLE_LIST, text))):
        return None
    comment = _OPEN_COMMENT.search(text, 0, lists[-1].start())
    start, last = text.count("\n", 0, (comment or lists[-1]).start()), text.count("\n", 0, lists[-1].end())
    aside = _ORG_ASIDE if is_org else _MARKDOWN_ASIDE
    above = next((n for n in reversed(range(start)) if not aside.fullmatch(lines[n])), -1)
    if is_org:
        document = parse(Text.of(text), path)
        if any(block.line <= start < block.end_line for block in document.blocks):
            return None
        heading = document.heading_at(start + 1)
        # A criterion or a phase with no text of its own must not end up under the review's heading.
        is_plain = heading.level and not heading.keyword and (heading.level == 1 or not heading.properties)
        start = heading.line - 1 if is_plain and above < heading.body_line - 1 else start
    elif is_in_fence(lines, start):
        return None
    elif above > 0 and re.match(r"#+ ", lines[above]):
        start = above
    return Footer(start, all(map(aside.fullmatch, lines[last + 1 :])))
