"""Whether a heading repeats, as `org-get-repeat` sees it: a timestamp counts only where Org reads one."""

import re
from collections.abc import Iterator

from orgparse.date import gene_timestamp_regex

from org_chaos.org.document import Document, Heading

# Not `OrgDate`, which raises on a day that does not exist and keeps its repeater private.
_TIMESTAMP = gene_timestamp_regex("active", prefix="")
_LITERAL_LINE = r"[ \t]*(?:[#:](?: |$)|#\+\S+:|CLOCK:)"  # A comment, an example, a keyword, a clock.
_NEW_ELEMENT = r"[ \t]*(?:\||#\+|(?:[-+*]|\d+[.)]) |:[-\w]+:)"
_LITERAL_TEXT = (
    r"""(?s)(?<![^-\s('"{])([=~])(?!\s).+?(?<!\s)\1(?![^-\s.,;:!?'")}\\\[])"""  # Verbatim text and code.
    r"|\[\[.+?\]\]|\bsrc_\S+?\{.*?\}"
)


def repeats(document: Document, heading: Heading) -> bool:
    lines = document.text.lines
    if not any("<" in line and "+" in line for line in lines[heading.line - 1 : heading.last_line]):
        return False  # Most headings, and they are spared compiling the patterns.
    prose = (re.sub(_LITERAL_TEXT, "", paragraph) for paragraph in _paragraphs(lines, heading))
    planning_and_properties = lines[heading.line : heading.body_line - 1]
    parts = (line for text in (*planning_and_properties, *prose) for line in text.split("\n"))
    return any(int(stamp["repeatnum"] or 0) for part in parts for stamp in re.finditer(_TIMESTAMP, part, re.VERBOSE))


def _paragraphs(lines: list[str], heading: Heading) -> Iterator[str]:
    """The title, and each stretch of the body that markup can span."""
    yield heading.title
    blocks = [*heading.literal_blocks, *((block.line, block.end_line) for block in heading.blocks)]
    literal = {number for first, last in blocks for number in range(first, last + 1)}
    body = ""
    for number in range(heading.body_line, heading.last_line + 1):
        line = lines[number - 1]
        if number in literal or not line.strip() or re.match(_LITERAL_LINE, line):
            line = ""
        body += f"\n\n{line}" if re.match(_NEW_ELEMENT, line) else f"\n{line}"
    yield from body.split("\n\n")
