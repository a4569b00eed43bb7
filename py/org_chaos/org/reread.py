"""Reading the headings of an edited note again with `orgparse`, which shares no code with our reader and editor."""

import re
from typing import NamedTuple

import orgparse

from org_chaos.org.document import COOKIE, Document
from org_chaos.org.text import Text

_DATE_START = re.compile(r"[<\[](?=\d{4}-)")


class _Headline(NamedTuple):
    level: int
    keyword: str | None
    priority: str | None
    title: str  # With its tags, and without its cookies.


def differs_only_in_keywords(document: Document, edited: Text, keywords: dict[int, str]) -> bool:
    """Whether `edited` has the document's headings, with these new keywords by their line in the document."""
    words = [word for sequence in document.sequences for word in sequence.open + sequence.done]
    before, after = _headlines(document.text.lines, words), _headlines(Text.of(str(edited)).lines, words)
    wanted = [old._replace(keyword=keywords.get(line, old.keyword)) for line, old in before.items()]
    return list(after.values()) == wanted


def _headlines(lines: list[str], words: list[str]) -> dict[int, _Headline]:
    """By line. `orgparse` gets no bodies and no dates: it misreads `#+TODO` lines, and raises on much that is valid."""
    starred = {number: line for number, line in enumerate(lines, 1) if re.match(r"\*+ ", line)}
    # The full stop keeps the tags in the title, as `orgparse` knows only some of those that Org allows.
    undated = (" ".join([*_DATE_START.sub("(", line).split(), "."]) for line in starred.values())
    nodes = orgparse.loadi(undated, "", orgparse.OrgEnv(words, [], "")).env.nodes[1:]
    return {
        number: _Headline(node.level, node.todo, node.priority, COOKIE.sub("", node.get_heading(format="raw")))
        for number, node in zip(starred, nodes, strict=True)
        if isinstance(node, orgparse.OrgNode)
    }
