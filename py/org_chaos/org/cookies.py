"""The statistics cookies, `[1/3]` and `[33%]`, that a change of keyword brings up to date."""

import re
from collections.abc import Iterator, Mapping

from org_chaos.org.document import COOKIE, Document, Heading

# A cookie in verbatim text, in code or in a link's target is only text.
_COOKIE_OR_TEXT = re.compile(
    rf"""(?<![^-\s('"{{])([=~])(?=\S).*?(?<=\S)\1(?![^-\s.,:!?;'")}}\\\[])|\[\[[^\]]*\]|({COOKIE.pattern})"""
)


def counters(document: Document, changed: Heading) -> Iterator[tuple[Heading, list[Heading]]]:
    """Each heading whose cookies count this one, with all the headings that they count."""
    ancestors = list(changed.lineage())[1:-1]
    recursive = bool(ancestors) and "recursive" in document.inherited(ancestors[0], "COOKIE_DATA").split()
    for ancestor in ancestors:
        own = ancestor.get("COOKIE_DATA")
        if own and "checkbox" in own.value.lower().split():
            return
        if COOKIE.search(ancestor.title):
            _, *descendants = ancestor.subtree()
            yield ancestor, [below for below in descendants if recursive or below.level == changed.level]
        if own or not recursive:
            return


def recounted(line: str, document: Document, counted: list[Heading], changes: Mapping[Heading, str]) -> str:
    keywords = [keyword for heading in counted if (keyword := changes.get(heading, heading.keyword))]
    done = sum(keyword in document.sequence_of(keyword).done for keyword in keywords)
    share, fraction = f"[{100 * done // len(keywords)}%]", f"[{done}/{len(keywords)}]"
    return _COOKIE_OR_TEXT.sub(lambda found: (share if "%" in found[2] else fraction) if found[2] else found[0], line)
