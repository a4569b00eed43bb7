"""What a note wants recorded when a keyword changes, and where."""

import re
from typing import NamedTuple

from org_chaos.org.document import Document, Heading
from org_chaos.org.indentation import indentation, margin_of

_STATE_ENTRY = re.compile(r'[ \t]*- +State +(?:"\S+")? +from +(?:"\S+")? +\[\d{4}-')
_ITEM = re.compile(r"[ \t]*(?:[-+]|\d+[.)])(?: |$)")


class Logging(NamedTuple):
    done: str  # "logdone", "lognotedone" or "nologdone".
    states: dict[str, str]  # As in `Document.logging`.

    @property
    def records_closing(self) -> bool:
        return self.done != "nologdone"

    def entry(self, old: str, new: str, closes: bool, stamp: str) -> str | None:
        """Where Org would ask for a remark, this is what it writes when none is given."""
        if self.states.get(new, "").partition("/")[0] or self.states.get(old, "").partition("/")[2]:
            quoted_new, quoted_old = f'"{new}"', f'"{old}"'
            return f"- State {quoted_new:<12} from {quoted_old:<12} {stamp}"
        return f"- CLOSING NOTE {stamp}" if closes and self.done == "lognotedone" else None


def logging_for(document: Document, heading: Heading) -> Logging:
    words, states = document.startup(), document.logging
    if own := document.inherited(heading, "LOGGING"):
        words, states = own.split(), dict(re.findall(r"(\S+?)\([^!@/]?([!@/]+)\)", own))
    return Logging(_last(words, "nologdone", "logdone", "lognotedone"), states)


def placed(entry: str, document: Document, heading: Heading, margin: str) -> tuple[int, list[str]]:
    """The line after which an entry goes, and its lines. `margin` is that of the heading's own drawer."""
    lines, startup, start = document.text.lines, document.startup(), heading.body_line
    newest_first = _last(startup, "logstatesreversed", "nologstatesreversed") == "logstatesreversed"
    wish = document.inherited(heading, "LOG_INTO_DRAWER") or _last(startup, "nologdrawer", "logdrawer")
    if wish in ("nil", "nologdrawer"):
        first = next((n for n in range(start, heading.last_line + 1) if lines[n - 1].strip()), heading.last_line + 1)
        if newest_first:
            return first - 1, [margin + entry]
        last = _last_state_entry(lines, first, heading.last_line)
        return (last, [margin_of(lines[first - 1]) + entry]) if last else (start - 1, [margin + entry])
    name = "LOGBOOK" if wish in ("t", "logdrawer") else wish
    for begin, end in heading.other_drawers:
        if lines[begin - 1].strip().upper() == f":{name.upper()}:":
            after = begin if newest_first else end - 1
            items = (line for line in lines[begin:after] if _ITEM.match(line))
            return after, [margin_of(next(items, lines[begin - 1])) + entry]
    return start - 1, [f"{margin}:{name}:", margin + entry, f"{margin}:END:"]


def _last(words: list[str], default: str, *others: str) -> str:
    return next((word for word in reversed(words) if word == default or word in others), default)


def _last_state_entry(lines: list[str], first: int, limit: int) -> int | None:
    """The last line of the entries that begin at `first`, with their remarks."""
    last = None
    for number in range(first, limit + 1):
        line = lines[number - 1]
        if not line.strip():
            if not lines[number - 2].strip():
                break
        elif _STATE_ENTRY.match(line) or (last and indentation(line) > indentation(lines[first - 1])):
            last = number
        else:
            break
    return last
