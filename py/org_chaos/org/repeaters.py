"""Whether a heading repeats, as `org-get-repeat` sees it: a timestamp counts only where Org reads one."""

import re
from collections.abc import Iterator

from org_chaos.org.document import Document, Heading

# A comment, an example, a keyword other than a caption, a clock, a diary entry, or the edge of a block.
_LITERAL_LINE = r"(?i)[ \t]*(?:[#:](?: |$)|#\+(?!caption:)\S+:|#\+(?:begin|end)_|CLOCK: *\[)|%%\("
_DEEPEST = 20
_NEW_ELEMENT = r"[ \t]*(?:\||#\+|(?:[-+*]|\d+[.)]) |:[-\w]+:)"
_RULE_OF_TABLE_EL = r"[ \t]*\+(?:-+\+)+[ \t]*$"
_OBJECT = "(?s)" + "|".join(
    (
        r"""(?<![^-\s\u200b('"{])(?P<mark>[=~*/_+])(?!\s)(?P<marked>.+?)(?<!\s)(?P=mark)"""
        r"""(?![^-\s\u200b.,;:!?'")}\\\[])""",
        r"\[fn:[-\w]*:(?P<note>(?:[^][]|\[[^][]*\])*)\]",
        r"\[\[.+?\]\]|\[cite[/\w-]*:[^]]*@[^]]*\]|<<[^<>\n]+>>|<(?:https?|file|mailto|ftp):[^>]*>",
        r"\bsrc_[^\s[{]+(?:\[.*?\])?\{.*?\}|\bcall_[^\s[(]+(?:\[.*?\])?\(.*?\)",
        r"\{\{\{[a-zA-Z][-\w]*\(.*?\)\}\}\}|@@[-a-zA-Z0-9]+:.*?@@",
        r"\\\(.*?\\\)|\\\[.*?\\\]|\$\$.*?\$\$|\\[a-zA-Z]+\*?(?:\[[^][\n{}]*\]|\{[^{}\n]*\})+",
        r"""(?<!\$)\$(?![\s,.;])[^$]+(?<![\s,.])\$(?![^\s.,;:!?'"()[\]{}<>])""",
    )
)


def repeats(document: Document, heading: Heading) -> bool:
    lines = document.text.lines
    if not any("<" in line and "+" in line for line in lines[heading.line - 1 : heading.last_line]):
        return False  # Most headings, and they are spared compiling the patterns.
    # Not `OrgDate`, which raises on a day that does not exist and keeps its repeater private.
    from orgparse.date import gene_timestamp_regex

    timestamp = gene_timestamp_regex("active", prefix="")
    prose = (_prose(paragraph) for paragraph in _paragraphs(lines, heading))
    planning_and_properties = lines[heading.line : heading.body_line - 1]
    parts = (line for text in (*planning_and_properties, *prose) for line in text.split("\n"))
    return any(int(stamp["repeatnum"] or 0) for part in parts for stamp in re.finditer(timestamp, part, re.VERBOSE))


def _prose(text: str, depth: int = 0) -> str:
    """Without the objects in which Org reads no timestamp. The first to begin wins, and markup nests."""

    def inside(found: re.Match[str]) -> str:
        inner = found["note"] or (found["marked"] if found["mark"] not in ("=", "~") else "")
        return f" {_prose(inner, depth + 1)} " if inner else " "

    return re.sub(_OBJECT, inside, text) if depth < _DEEPEST else text


def _paragraphs(lines: list[str], heading: Heading) -> Iterator[str]:
    """The title, and each stretch of the body that markup can span."""
    yield heading.title
    blocks = [*heading.literal_blocks, *((block.line, block.end_line) for block in heading.blocks)]
    literal = {number for first, last in blocks for number in range(first, last + 1)}
    body, in_verse, in_table_el = "", False, False
    for number in range(heading.body_line, heading.last_line + 1):
        line = lines[number - 1]
        start = line.lstrip().lower()
        in_table_el = start[:1] in ("+", "|") and (in_table_el or bool(re.match(_RULE_OF_TABLE_EL, line)))
        in_verse &= not start.startswith("#+end_verse")
        if number in literal or not start or in_table_el or (not in_verse and re.match(_LITERAL_LINE, line)):
            line = ""
        elif start[0] == "|" and not in_verse:
            line = line.replace("|", "\n\n")
        in_verse |= number not in literal and start.startswith("#+begin_verse")
        body += f"\n\n{line}" if re.match(_NEW_ELEMENT, line) and not in_verse else f"\n{line}"
    yield from body.split("\n\n")
