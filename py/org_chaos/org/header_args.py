"""The header arguments that are in force for a source block. Lisp in them is recognised, never run."""

import re
from functools import lru_cache
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Block, Document

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[(\[]|[)\]]|[ \t]+(?=:)')
_STRING = re.compile(r'"((?:\\.|[^"\\])*)"')
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "f": "\f", "s": " ", " ": ""}


class HeaderArgs(NamedTuple):
    document: Document
    block: Block
    written: dict[str, str]  # As typed, by name without the colon.
    variables: tuple[str, ...]  # Every `:var`, weakest first.

    def get(self, name: str, default: str = "") -> str:
        value = self.written.get(name)
        if not value:
            return default
        if value[0] in "('`[":
            raise self.refusal(f":{name} {value} is Lisp, which org-chaos does not run; write its value instead")
        return unquote(value)

    def refusal(self, message: str) -> NoteError:
        return NoteError(Problem(message, self.document.path, self.block.line))


def header_args(document: Document, block: Block) -> HeaderArgs:
    weakest_first = (
        document.inherited(block.heading, "HEADER-ARGS"),
        document.inherited(block.heading, f"HEADER-ARGS:{block.language.upper()}"),
        block.arguments,
        *block.header_lines,
    )
    pairs = [pair for source in weakest_first if source for pair in _split(source)]
    return HeaderArgs(document, block, dict(pairs), tuple(value for name, value in pairs if name == "var"))


def unquote(value: str) -> str:
    if string := _STRING.fullmatch(value):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), string[1])
    return value


@lru_cache(maxsize=256)
def _split(source: str) -> tuple[tuple[str, str], ...]:
    """Cut `:a 1 :b "x :y"` before each colon that no quote or bracket encloses."""
    pieces, start, depth = [], 0, 0
    for token in _TOKEN.finditer(source):
        if token[0] in "([":
            depth += 1
        elif token[0] in ")]":
            depth = max(depth - 1, 0)
        elif token[0][0] != '"' and not depth:
            pieces.append(source[start : token.start()])
            start = token.end()
    words = (piece.strip().split(None, 1) for piece in [*pieces, source[start:]] if piece.startswith(":"))
    return tuple((name[1:], "".join(value)) for name, *value in words)
