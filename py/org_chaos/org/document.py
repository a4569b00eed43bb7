"""The parts of a note that matter here. Every `line` counts from 1.

These are plain classes, because importing `dataclasses` takes as long as tangling hundreds of blocks.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from org_chaos.org.text import Text

COOKIE = re.compile(r"\[(?:\d*%|\d*/\d*)\]")


class Property(NamedTuple):
    """A line of a property drawer, or a `#+KEYWORD:` line. The name is in upper case."""

    name: str
    value: str
    line: int


class Sequence(NamedTuple):
    """The keywords of one `#+TODO:` line."""

    open: tuple[str, ...]
    done: tuple[str, ...]


class Heading:
    """A heading with its own section. The file itself is the heading of level 0."""

    parent: "Heading | None" = None
    title = ""
    keyword: str | None = None
    tags: tuple[str, ...] = ()
    commented = False  # By itself or by an ancestor, like `archived`.
    archived = False
    planning_line: int | None = None
    drawer: tuple[int, int] | None = None  # The lines of :PROPERTIES: and :END:.
    properties: tuple[Property, ...] = ()
    unclosed_lines: tuple[int, ...] = ()  # Where a block begins that never ends.
    other_drawers: tuple[tuple[int, int], ...] = ()  # The first and last line of each.
    literal_blocks: tuple[tuple[int, int], ...] = ()  # Likewise: examples, comments, exports and LaTeX.

    def __init__(self, level: int, line: int, last_line: int) -> None:
        self.level, self.line, self.last_line = level, line, last_line
        self.children: list[Heading] = []
        self.blocks: list[Block] = []

    @property
    def is_live(self) -> bool:
        """Not switched off by COMMENT or ARCHIVE."""
        return not self.commented and not self.archived

    @property
    def plain_title(self) -> str:
        """The title without statistics cookies, which change as work gets done."""
        return re.sub(r"[ \t]*" + COOKIE.pattern, "", self.title).strip()

    @property
    def subtree_end(self) -> int:
        """The last line of the heading and all below it."""
        return max(heading.last_line for heading in self.subtree())

    @property
    def body_line(self) -> int:
        """The first line after the heading's planning line and property drawer."""
        return (self.drawer[1] if self.drawer else self.planning_line or self.line) + 1

    def get(self, name: str) -> Property | None:
        """The heading's own property, with every `NAME+` line joined to it."""
        parts = [p for p in self.properties if p.name == name][-1:]
        parts += [p for p in self.properties if p.name == name + "+"]
        return Property(name, " ".join(p.value for p in parts), parts[0].line) if parts else None

    def lineage(self) -> "Iterator[Heading]":
        """This heading, then its ancestors up to the file."""
        heading: Heading | None = self
        while heading:
            yield heading
            heading = heading.parent

    def subtree(self) -> "Iterator[Heading]":
        waiting = [self]
        while waiting:
            heading = waiting.pop()
            yield heading
            waiting += reversed(heading.children)


class Block:
    """A source block. Line `n` of `code`, from 1, is line `line + n` of the note."""

    header_lines: tuple[str, ...] = ()
    name: str | None = None

    def __init__(
        self, heading: Heading, line: int, end_line: int, language: str, switches: str, arguments: str, code: str
    ) -> None:
        self.heading, self.line, self.end_line = heading, line, end_line
        self.language, self.switches, self.arguments = language, switches, arguments
        self.code = code  # Without Org's escaping commas and the last line end.


class Named(NamedTuple):
    """An element below a `#+NAME:` line."""

    name: str
    heading: Heading
    line: int


class Document:
    def __init__(self, path: Path, text: Text, root: Heading) -> None:
        self.path, self.text, self.root = path, text, root
        self.blocks: list[Block] = []
        self.keywords: list[Property] = []
        self.sequences: list[Sequence] = []
        self.logging: dict[str, str] = {}  # What follows the fast key in `DONE(d!)`, by keyword.
        self.properties: dict[str, Property] = {}  # From `#+PROPERTY:` lines.
        self.named: dict[str, list[Named]] = {}

    def own(self, heading: Heading, name: str) -> Property | None:
        """A property that is not inherited. The file's own are its top drawer and its `#+PROPERTY:` lines."""
        return heading.get(name) or (self.properties.get(name) if heading is self.root else None)

    def live_headings(self) -> list[Heading]:
        return [heading for heading in self.root.subtree() if heading.is_live]

    def startup(self) -> list[str]:
        """The words of the `#+STARTUP:` lines, of which a later one beats an earlier one."""
        return [word for k in self.keywords if k.name == "STARTUP" for word in k.value.lower().split()]

    def inherited(self, heading: Heading, name: str) -> str:
        """The nearest value of a property, and what `NAME+` adds to it on the way down."""
        parts = []
        ancestor: Heading | None = heading
        while ancestor:
            if ancestor.properties and (found := ancestor.get(name)):
                parts.append(found.value)
                if any(p.name == name for p in ancestor.properties):
                    break
            ancestor = ancestor.parent
        else:
            if name in self.properties and self.properties[name].value:
                parts.append(self.properties[name].value)
        return " ".join(reversed(parts)) if parts else ""

    def sequence_of(self, keyword: str) -> Sequence:
        return next(sequence for sequence in self.sequences if keyword in sequence.open + sequence.done)

    def is_done(self, heading: Heading) -> bool:
        return heading.keyword is not None and heading.keyword in self.sequence_of(heading.keyword).done

    def heading_at(self, line: int) -> Heading:
        heading = self.root
        while before := bisect_right(heading.children, line, key=lambda child: child.line):
            heading = heading.children[before - 1]
        return heading

    def body_of(self, heading: Heading) -> str:
        """All that is under a heading, after its drawer. As in Org, only the end of the file keeps its line end."""
        lines, last = self.text.lines, heading.subtree_end
        closing = [""] if last == len(lines) and self.text.ends[-1] else []
        return "\n".join(lines[heading.body_line - 1 : last] + closing)

    def identified(self, identifier: str) -> Heading | None:
        """The first heading with this `CUSTOM_ID`, or else with this `ID`."""
        return self._identifiers.get(identifier.lower())

    @cached_property
    def _identifiers(self) -> dict[str, Heading]:
        properties = [(found, heading) for heading in self.root.subtree() for found in heading.properties][::-1]
        return {p.value.lower(): heading for name in ("ID", "CUSTOM_ID") for p, heading in properties if p.name == name}
