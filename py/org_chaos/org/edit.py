"""Changing keywords and properties as Org would, and no other byte."""

import re
from datetime import datetime

from org_chaos.org.document import COOKIE, Document, Heading
from org_chaos.org.parse import after_leading_comments

_CLOSED = re.compile(r"CLOSED: *\[[^\]]*\] *")
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# Lines that are added at one place stand in this order.
_PLANNING, _DRAWER, _LOG = range(3)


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
        self._keywords[heading] = keyword
        self._replaced[heading.line] = [self._line(heading.line).replace(heading.keyword, keyword, 1)]
        self._record_closing(heading, keyword)
        self._log_change(heading, heading.keyword, keyword)

    def set_properties(self, heading: Heading, values: dict[str, str | None]) -> None:
        """Set a heading's properties, all in one call; None removes one."""
        indent = self._indent(heading)
        new = []
        for name, value in values.items():
            lines = [] if value is None else [f"{indent}{f':{name}:':<10} {value}"]
            if not (old := heading.get(name)):
                new += lines
            elif old.value != value:
                self._replaced[old.line] = lines
        if new and heading.drawer:
            self._add(heading.drawer[1] - 1, _DRAWER, new)
        elif new:
            after = heading.body_line - 1 if heading.level else after_leading_comments(self._lines)
            self._add(after, _DRAWER, [f"{indent}:PROPERTIES:", *new, f"{indent}:END:"])

    def finish(self) -> bool:
        """Make the changes, and say whether there were any."""
        self._update_cookies()
        text = self._document.text
        for line in sorted(self._replaced.keys() | self._added.keys(), reverse=True):
            text.splice(line, line, [added for _, lines in sorted(self._added.get(line, ())) for added in lines])
            if line in self._replaced:
                text.splice(line - 1, line, self._replaced[line])
        return bool(self._replaced or self._added)

    def _line(self, line: int) -> str:
        return self._replaced.get(line, [self._lines[line - 1]])[0]

    def _add(self, after: int, rank: int, lines: list[str]) -> None:
        self._added.setdefault(after, []).append((rank, lines))

    def _indent(self, heading: Heading) -> str:
        line = heading.drawer[0] if heading.drawer else heading.planning_line
        return self._lines[line - 1].removesuffix(self._lines[line - 1].lstrip()) if line else ""

    def _option(self, heading: Heading, *names: str) -> bool:
        """Whether the last word on a logging option, in `#+STARTUP:` or `LOGGING`, turns it on."""
        words = [word for k in self._document.keywords if k.name == "STARTUP" for word in k.value.lower().split()]
        if own := self._document.inherited(heading, "LOGGING"):
            words = [word for word in words if word.endswith("drawer")] + own.lower().split()
        return next((word in names for word in reversed(words) if word.removeprefix("no") in names), False)

    def _record_closing(self, heading: Heading, keyword: str) -> None:
        logs_done = self._option(heading, "logdone", "lognotedone")
        closes = keyword in self._document.sequence_of(keyword).done
        if not logs_done and (closes or not any(self._document.logging.values())):
            return
        closed = f"CLOSED: {self._stamp}" if closes else ""
        if heading.planning_line:
            old = self._lines[heading.planning_line - 1]
            rest = old.lstrip()
            if closes or _CLOSED.search(rest):
                new = f"{closed} {_CLOSED.sub('', rest)}".strip()
                self._replaced[heading.planning_line] = [old.removesuffix(rest) + new] if new else []
        elif closed:
            self._add(heading.line, _PLANNING, [self._indent(heading) + closed])

    def _log_change(self, heading: Heading, old: str, new: str) -> None:
        logging = self._document.logging
        if own := self._document.inherited(heading, "LOGGING"):
            logging = dict(re.findall(r"(\S+?)\([^!@/]?(\S*)\)", own))
        if not (logging.get(new, "").partition("/")[0] or logging.get(old, "").partition("/")[2]):
            return
        indent, after = self._indent(heading), heading.body_line - 1
        quoted_new, quoted_old = f'"{new}"', f'"{old}"'
        entry = f"{indent}- State {quoted_new:<12} from {quoted_old:<12} {self._stamp}"
        drawer = self._document.inherited(heading, "LOG_INTO_DRAWER") or str(self._option(heading, "logdrawer"))
        if drawer in ("nil", "False"):
            body = range(after + 1, heading.last_line + 1)
            first = next((line for line in body if self._lines[line - 1].strip()), None)
            self._add(first - 1 if first and self._lines[first - 1].lstrip().startswith("- ") else after, _LOG, [entry])
            return
        opener = ":LOGBOOK:" if drawer in ("t", "True") else f":{drawer}:"
        for line in range(after + 1, heading.last_line + 1):
            if self._lines[line - 1].strip().upper() == opener.upper():
                self._add(line, _LOG, [entry])
                return
        self._add(after, _LOG, [indent + opener, entry, f"{indent}:END:"])

    def _update_cookies(self) -> None:
        for heading in {above for changed in self._keywords for above in list(changed.lineage())[1:-1]}:
            settings = self._document.inherited(heading, "COOKIE_DATA").lower()
            counted = list(heading.subtree())[1:] if "recursive" in settings else heading.children
            own = heading.get("COOKIE_DATA")
            if (own and "checkbox" in own.value.lower()) or not any(child in self._keywords for child in counted):
                continue
            keywords = [keyword for child in counted if (keyword := self._keywords.get(child, child.keyword))]
            done = sum(keyword in self._document.sequence_of(keyword).done for keyword in keywords)
            self._set_cookies(heading, done, len(keywords))

    def _set_cookies(self, heading: Heading, done: int, total: int) -> None:
        share, fraction = f"[{100 * done // total}%]", f"[{done}/{total}]"
        line = COOKIE.sub(lambda cookie: share if "%" in cookie[0] else fraction, self._line(heading.line))
        if line != self._line(heading.line):
            self._replaced[heading.line] = [line]
