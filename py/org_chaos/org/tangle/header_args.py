"""The header arguments that are in force for a source block. Lisp in them is recognised, never run."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Block, Document, Heading, Property
from org_chaos.org.tangle import lisp

_ARGUMENT = re.compile(r"\s*(\S+)\s*(.*)", re.ASCII)
_ARGUMENT_START = re.compile(r'[ \t](?=:)|[(\[]|(?<!\\)"')
_WORD_START = re.compile(r' |[(\[]|(?<!\\)"')
_STRING_END = re.compile(r'[^\\]"')
_BRACKET = re.compile(r"[()\]]")


class NeedsEmacsError(NoteError):
    """The note may be right, but only Emacs can tell what it tangles to."""

    without_emacs: Problem  # For where Emacs cannot step in.


class HeaderArgs(NamedTuple):
    document: Document
    block: Block
    written: Mapping[str, str]  # As typed, by name with its colon.
    variables: tuple[str, ...]  # Every `:var`, weakest first.
    evaluated: bool  # Org evaluates the arguments of a block that it tangles, and not of one that is referred to.

    def get(self, name: str) -> str | None:
        """None for an argument that is absent or has no value."""
        return self.read(name, value) if (value := self.written.get(name)) else None

    def read(self, name: str, value: str) -> str:
        try:
            if not (self.evaluated and lisp.is_code(value)):
                return lisp.unquoted(value)
            result = lisp.constant(value)
        except lisp.NotConstantError:
            result = []
        if not isinstance(result, str | int):
            raise self.needs_emacs(f"{name} {value} is Lisp", "write its value instead", (name, value))
        return str(result)

    def refusal(self, message: str, about: str | None = None) -> NoteError:
        """`about` is the argument that is at fault, if one is."""
        line = self._line_of((about, self.written.get(about, "")) if about else None)
        return NoteError(Problem(message, self.document.path, line))

    def needs_emacs(self, cause: str, remedy: str, about: tuple[str, str] | None = None) -> NeedsEmacsError:
        """`about` comes with its value here, since `:var` can have several."""
        return needs_emacs(cause, remedy, self.document, self._line_of(about))

    def _line_of(self, argument: tuple[str, str] | None) -> int:
        """Where it is written, so that one that many blocks inherit is one mistake."""
        block = self.block
        if not argument or any(argument in _pairs(own) for own in (block.arguments, *block.header_lines) if own):
            return block.line
        nearest_first = [found for heading in block.heading.lineage() for found in reversed(heading.properties)]
        for keyword in reversed(self.document.keywords):
            if keyword.name == "PROPERTY" and len(parts := keyword.value.split(None, 1)) == 2:
                nearest_first.append(Property(parts[0].upper(), parts[1], keyword.line))
        for name in (f"HEADER-ARGS:{block.language.upper()}", "HEADER-ARGS"):
            for found in nearest_first:
                if found.name.removesuffix("+") == name and argument in _pairs(found.value):
                    return found.line
        return block.line


def needs_emacs(cause: str, remedy: str, document: Document, line: int) -> NeedsEmacsError:
    error = NeedsEmacsError(Problem(f"{cause}; {remedy}, or pass --eval to let Emacs tangle it", document.path, line))
    error.without_emacs = Problem(f"{cause}; {remedy}", document.path, line)
    return error


def header_args(document: Document, block: Block, evaluated: bool) -> HeaderArgs:
    return HeaderArgs(document, block, *_merged(_weakest_first(document, block)), evaluated)


def every_value(args: HeaderArgs, name: str) -> list[str]:
    """Weakest first, for an argument such as `:results`, whose values add up."""
    pairs = (pair for source in _weakest_first(args.document, args.block) if source for pair in _pairs(source))
    return [args.read(name, value) for own, value in pairs if own == name and value]


def _weakest_first(document: Document, block: Block) -> tuple[str, ...]:
    heading = block.heading
    while heading.parent and not heading.properties:  # Most have no drawer, and so share their parent's answer.
        heading = heading.parent
    return *_inherited(document, heading, block.language), block.arguments, *block.header_lines


def words(text: str) -> list[str]:
    """Cut at each space that no quote or bracket encloses."""
    return list(filter(None, _cut(text, _WORD_START)))


@lru_cache(maxsize=16)
def _inherited(document: Document, heading: Heading, language: str) -> tuple[str, str]:
    return document.inherited(heading, "HEADER-ARGS"), document.inherited(heading, f"HEADER-ARGS:{language.upper()}")


@lru_cache(maxsize=256)
def _merged(sources: tuple[str, ...]) -> tuple[Mapping[str, str], tuple[str, ...]]:
    pairs = [pair for source in sources if source for pair in _pairs(source)]
    return dict(pairs), tuple(value for name, value in pairs if name == ":var")


def _pairs(source: str) -> tuple[tuple[str, str], ...]:
    """Cut `:a 1 :b "x :y"` before each colon that follows a space, and that no quote or bracket encloses."""
    pieces = list(_cut(source, _ARGUMENT_START))
    if not pieces[0]:  # Org loses the argument that comes first after an empty property.
        del pieces[:2]
    return tuple((found[1], found[2].rstrip(" \t")) for found in filter(None, map(_ARGUMENT.match, pieces)))


def _cut(text: str, notable: re.Pattern[str]) -> Iterator[str]:
    start = position = 0
    while found := notable.search(text, position):
        position = found.end()
        if found[0] == '"':
            position = end.end() if (end := _STRING_END.search(text, found.start())) else position
        elif found[0] in "([":
            position = _after_brackets(text, position) or position
        else:
            yield text[start : found.start()]
            start = position
    yield text[start:]


def _after_brackets(text: str, inside: int) -> int | None:
    """Org sees no square bracket open inside another bracket."""
    awaited = [")" if text[inside - 1] == "(" else "]"]
    for bracket in _BRACKET.finditer(text, inside):
        if bracket[0] == "(":
            awaited.append(")")
        elif bracket[0] == awaited[-1]:
            awaited.pop()
        if not awaited:
            return bracket.end()
    return None
