"""Changing keywords and properties as Org would, and no other byte."""

import re
from datetime import datetime

from org_chaos.org.cookies import counters, recounted
from org_chaos.org.document import Document, Heading
from org_chaos.org.indentation import margin_of
from org_chaos.org.logbook import logging_for, placed
from org_chaos.org.parse import after_leading_comments
from org_chaos.org.text import Text

_CLOSED = re.compile(r"\bCLOSED: *\[[^\]]*\][ \t]*")
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# Lines that are added at one place stand in this order.
_PLANNING, _DRAWER, _LOG = range(3)


class UnsafeEdit(Exception):
    """The edited text would not have the same headings with just the intended keywords."""


class Editor:
    """Collects changes to a document, then makes them in its text. The document is stale after `finish`."""

    def __init__(self, document: Document, now: datetime | None = None) -> None:
        now = now or datetime.now()
        self._document = document
        self._lines = document.text.lines
        self._stamp = f"[{now:%Y-%m-%d} {_DAYS[now.weekday()]} {now:%H:%M}]"
        self._keywords: dict[Heading, str] = {}
        self._replaced: dict[int, list[str]] = {}
        self._added: dict[int, list[tuple[int, list[str]]]] = {}

    def set_keyword(self, heading: Heading, keyword: str) -> None:
        assert heading.keyword
        if keyword == heading.keyword:
            return
        document = self._document
        self._keywords[heading] = keyword
        stars, _, rest = self._title_line(heading).partition(" ")
        self._replaced[heading.line] = [f"{stars} {rest.replace(heading.keyword, keyword, 1)}"]
        for above, counted in counters(document, heading):
            old = self._title_line(above)
            if (line := recounted(old, document, counted, self._keywords)) != old:
                self._replaced[above.line] = [line]
        logging = logging_for(document, heading)
        was_done, is_done = document.is_done(heading), keyword in document.sequence_of(keyword).done
        if is_done and not was_done and logging.records_closing:
            self._set_closed(heading, f"CLOSED: {self._stamp}")
        elif was_done and not is_done and (logging.records_closing or logging.states):
            self._set_closed(heading, "")
        if entry := logging.entry(heading.keyword, keyword, is_done and not was_done, self._stamp):
            after, lines = placed(entry, document, heading, self._margin(heading))
            self._add(after, _LOG, lines)

    def set_properties(self, heading: Heading, values: dict[str, str | None]) -> None:
        """Set a heading's properties, all in one call; None removes one."""
        if not heading.level and not heading.drawer and self._first_line_is_taken():
            self._set_file_keywords(values)
            return
        margin = self._margin(heading)
        new = []
        for name, value in values.items():
            lines = [] if value is None else [f"{margin}{f':{name}:':<10} {value}"]
            if not (old := heading.get(name)):
                new += lines
            elif old.value != value:
                self._replaced |= {p.line: [] for p in heading.properties if p.name in (name, f"{name}+")}
                self._replaced[old.line] = lines
        if new and heading.drawer:
            self._add(heading.drawer[1] - 1, _DRAWER, new)
        elif new:
            after = heading.body_line - 1 if heading.level else after_leading_comments(self._lines)
            self._add(after, _DRAWER, [f"{margin}:PROPERTIES:", *new, f"{margin}:END:"])

    def replace(self, lines: range, new: list[str]) -> None:
        self._replaced |= {line: [] for line in lines} | {lines.start: new}

    def finish(self) -> bool:
        """Make the changes, and say whether there were any. After `UnsafeEdit` the text is as it was."""
        if not self._replaced and not self._added:
            return False
        from org_chaos.org.reread import differs_only_in_keywords  # A run that changes nothing is spared `orgparse`.

        original = self._document.text
        text = Text(list(original.lines), list(original.ends))
        for line in sorted(self._replaced.keys() | self._added.keys(), reverse=True):
            text.splice(line, line, [added for _, lines in sorted(self._added.get(line, ())) for added in lines])
            if line in self._replaced:
                text.splice(line - 1, line, self._replaced[line])
        keywords = {heading.line: keyword for heading, keyword in self._keywords.items()}
        if not differs_only_in_keywords(self._document, text, keywords):
            raise UnsafeEdit
        original.lines, original.ends = text.lines, text.ends
        return True

    def _title_line(self, heading: Heading) -> str:
        return self._replaced.get(heading.line, [self._lines[heading.line - 1]])[0]

    def _add(self, after: int, rank: int, lines: list[str]) -> None:
        self._added.setdefault(after, []).append((rank, lines))

    def _margin(self, heading: Heading) -> str:
        line = heading.drawer[0] if heading.drawer else heading.planning_line
        return margin_of(self._lines[line - 1]) if line and self._replaced.get(line) != [] else ""

    def _first_line_is_taken(self) -> bool:
        """Emacs obeys `-*- coding: … -*-` only on the first line, so no drawer may push it down."""
        return not after_leading_comments(self._lines) and any(line.count("-*-") > 1 for line in self._lines[:1])

    def _set_file_keywords(self, values: dict[str, str | None]) -> None:
        for name, value in values.items():
            lines = [] if value is None else [f"#+PROPERTY: {name} {value}"]
            old = self._document.properties.get(name)
            if old and old.value != value and name in self._lines[old.line - 1].upper():  # Not in a setup file.
                self._replaced[old.line] = lines
            elif lines and not old:
                self._add(1, _DRAWER, lines)

    def _set_closed(self, heading: Heading, closed: str) -> None:
        if heading.planning_line:
            old = self._lines[heading.planning_line - 1]
            new = f"{closed} {_CLOSED.sub('', old).strip()}".strip()
            if closed or _CLOSED.search(old):
                self._replaced[heading.planning_line] = [margin_of(old) + new] if new else []
        elif closed:
            self._add(heading.line, _PLANNING, [closed])
