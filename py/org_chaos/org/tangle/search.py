"""The blocks that Babel comes to. It finds them by a search of the text, which a stray `#+begin_src` can mislead."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import NamedTuple

from org_chaos.org.document import Block, Document, Heading

_DELIMITER = re.compile(r"[ \t]*#\+(?:(begin_src[ \t]+\S)|end_src)", re.IGNORECASE)
_KEYWORD = re.compile(r"[ \t]*#\+(?:name:(.*)|\S+:)", re.IGNORECASE)


class Spot(NamedTuple):
    """Where Emacs's cursor is. Links in comments lead there."""

    heading: Heading
    block: Block | None
    line: int
    column: int = 0


class BlockSearch:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._starts = [block.line for block in document.blocks]
        self._by_edge = {line: block for block in document.blocks for line in (block.line, block.end_line)}
        self._begins: list[int] = []
        self._ends: list[int] = []
        for number, line in enumerate(document.text.lines, 1):
            if "#+" in line and "_" in line and (found := _DELIMITER.match(line)):
                (self._begins if found[1] else self._ends).append(number)
        # Whether the search finds just the blocks that the parser does, as in nearly every note.
        self._is_regular = self._begins == self._starts and self._ends == [block.end_line for block in document.blocks]

    @cached_property
    def visits(self) -> list[Spot]:
        """The beginning of each match that ends in a block. The search goes on from the end of a match."""
        if self._is_regular:
            return [Spot(block.heading, block, block.line, 0) for block in self._document.blocks]
        spots, end = [], 0
        for begin in self._begins:
            if begin > end and (next_end := self._end_after(begin)):
                end = next_end
                if self._block_at(end):
                    spots.append(self._spot(begin))
        return spots

    def named(self, name: str) -> Spot | None:
        """The end of the first match below a `#+NAME:` line with this name, in any letter case."""
        begin = self._names.get(name.lower())
        if begin and self._is_regular:
            block = self._by_edge[begin]
            return Spot(block.heading, block, block.end_line, self._end_column(block.end_line))
        return self._end_spot(end) if begin and (end := self._end_after(begin)) else None

    def previous_end(self, line: int) -> Spot | None:
        """The end of the nearest match before a line."""
        last = bisect_left(self._ends, line)
        begins = bisect_left(self._begins, self._ends[last - 1]) if last else 0
        return self._end_spot(end) if begins and (end := self._end_after(self._begins[begins - 1])) else None

    @cached_property
    def _names(self) -> dict[str, int]:
        lines, names = self._document.text.lines, {}
        for begin in reversed(self._begins):
            above = begin - 1
            while above and "#+" in lines[above - 1] and (keyword := _KEYWORD.match(lines[above - 1])):
                if keyword[1]:
                    names[keyword[1].strip(" \t").lower()] = begin
                above -= 1
        return names

    def _end_after(self, begin: int) -> int | None:
        index = bisect_right(self._ends, begin)
        return self._ends[index] if index < len(self._ends) else None

    def _block_at(self, line: int) -> Block | None:
        if block := self._by_edge.get(line):
            return block
        index = bisect_right(self._starts, line)
        return block if index and line <= (block := self._document.blocks[index - 1]).end_line else None

    def _spot(self, line: int, column: int = 0) -> Spot:
        block = self._block_at(line)
        return Spot(block.heading if block else self._document.heading_at(line), block, line, column)

    def _end_spot(self, line: int) -> Spot:
        return self._spot(line, self._end_column(line))

    def _end_column(self, line: int) -> int:
        return self._document.text.lines[line - 1].index("#") + len("#+end_src")
