"""Expanding `<<references>>` between source blocks."""

import re
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.org.document import Block, Document
from org_chaos.org.indentation import code_of
from org_chaos.org.tangle import lisp
from org_chaos.org.tangle.comments import link_comments
from org_chaos.org.tangle.header_args import HeaderArgs, header_args
from org_chaos.org.tangle.search import BlockSearch, Spot

MAX_EXPANSION = 64 * 2**20
MAX_NESTING = 100

# The second branch passes over a line in which nothing closes, so that it is searched only once.
_REFERENCE = re.compile(r"<<([^ \t\n](?:.*?[^ \t\n])?)>>|(<<[^ \t\n].*)")
_WHEN_TANGLED = {"yes", "tangle", "no-export", "strip-export", "strip-tangle"}
_WHEN_REFERRED_TO = {"yes", "eval", "no-export", "strip-export", "strip-tangle"}


class Woven(NamedTuple):
    code: str
    lines: list[int]  # For each of its lines, that of the note: its own, or that of the reference which brought it.


def woven_to_run(args: HeaderArgs, search: BlockSearch) -> Woven:
    """A block's code as Babel evaluates it, except that a reference to nothing is an error."""
    if "<<" in args.block.code and expands_when_run(args):
        return _RunWeaver(args.document, search).woven(args)
    return Woven(code_of(args.block), list(range(args.block.line + 1, args.block.end_line)) or [args.block.line])


class Weaver:
    """Expands the blocks of one document, in the order in which they are tangled.

    The order matters, as it does to Org. A name means what it was first found to mean, until the first name that
    no block has makes Org gather all `:noweb-ref` blocks; from then on those come first. And a link in a comment leads
    to wherever the search for a name has left the cursor.
    """

    def __init__(self, document: Document, search: BlockSearch) -> None:
        self.parts: dict[Block, dict[Block, None]] = {}  # The blocks that each expanded block refers to.
        self._document, self._search = document, search
        self._known: dict[str, list[HeaderArgs]] = {}
        self._has_gathered = False
        self._lookups = 0
        self._expanded: dict[tuple[Block, Spot], tuple[str, Spot]] = {}
        self._open: list[Block] = []
        self._cursor = Spot(document.root, None, 1)
        self._budget = MAX_EXPANSION

    def tangled_code(self, args: HeaderArgs, spot: Spot) -> tuple[str, Spot]:
        """The code of the block at `spot`, and where the cursor is afterwards."""
        wish = args.get(":noweb") or ""
        if wish == "strip-tangle":
            return _REFERENCE.sub(r"\2", code_of(args.block)), spot
        if _WHEN_TANGLED.isdisjoint(wish.split()):
            return code_of(args.block), spot
        self._cursor = spot
        code = self._expand(args)
        self._budget -= len(code)
        return code, self._cursor

    def _expand(self, args: HeaderArgs) -> str:
        block = args.block
        if block in self._open:
            cycle = [*self._open[self._open.index(block) :], block]
            names = " → ".join(link.name or f"line {link.line}" for link in cycle)
            raise args.refusal(f"these noweb references form a cycle: {names}; remove one of them")
        if len(self._open) > MAX_NESTING:
            raise args.refusal(f"noweb references are nested more than {MAX_NESTING} deep; flatten them")
        key, lookups = (block, self._cursor), self._lookups
        if key in self._expanded:
            code, self._cursor = self._expanded[key]
            return code
        self._open.append(block)
        try:
            code = self._substitute(args)
        finally:
            self._open.pop()
        if lookups == self._lookups and self._open:  # Then it learned nothing, and will come out the same again.
            self._expanded[key] = code, self._cursor
        return code

    def _substitute(self, args: HeaderArgs) -> str:
        code, pieces, position, size = code_of(args.block), [], 0, 0
        repeats_prefix = ":noweb-prefix" not in args.written or args.get(":noweb-prefix") not in (None, "no", "nil")
        for reference in (found for found in _REFERENCE.finditer(code) if found[1]):
            before, position = code[position : reference.start()], reference.end()
            text = self._text_for(reference, args)
            prefix = before.rpartition("\n")[2] if repeats_prefix else ""
            size += len(text) + (len(prefix) * text.count("\n") if prefix else 0)
            self._check_size(size, args)
            pieces += [before, text.replace("\r", "\n").replace("\n", "\n" + prefix) if repeats_prefix else text]
        return "".join(pieces) + code[position:]

    def _text_for(self, reference: re.Match[str], owner: HeaderArgs) -> str:
        return self._resolve(reference[1], owner)

    def _check_size(self, size: int, args: HeaderArgs) -> None:
        if size > self._budget:
            raise args.refusal(f"the note expands to more than {MAX_EXPANSION >> 20} MB here; check these references")

    def _resolve(self, name: str, owner: HeaderArgs) -> str:
        if "(" in name and ")" in name.partition("(")[2]:
            raise owner.needs_emacs(f"<<{name}>> needs a block's result", "write the result in its place")
        if name not in self._known:
            if heading := self._document.identified(name):
                if not heading.level:
                    raise owner.refusal(f"<<{name}>> is the ID of the whole note; refer to a block or a heading")
                self._cursor = Spot(heading, None, heading.line)
                return self._document.body_of(heading)
            if (spot := self._search.named(name)) and not spot.heading.commented:
                return self._first_use(name, spot, owner)
            self._gather()
        return self._joined(self._known.get(name, []), owner)

    def _joined(self, parts: list[HeaderArgs], owner: HeaderArgs) -> str:
        """Org expands them from the last to the first."""
        pieces, size = list[str](), 0
        for part in reversed(parts):
            separator = part.get(":noweb-sep")
            pieces += ["\n" if separator is None else separator, self._referred_code(part, owner)]
            size += len(pieces[-1])
            self._check_size(size, owner)
        return "".join(reversed(pieces[1:]))  # The last part has no separator after it.

    def _first_use(self, name: str, spot: Spot, owner: HeaderArgs) -> str:
        if not spot.block:
            cause = f"<<{name}>> first meets the text at line {spot.line}, which only looks like a block"
            raise owner.needs_emacs(cause, "put a comma before its #+name")
        part = header_args(self._document, spot.block, evaluated=False)
        self._known[name] = [part]
        self._lookups += 1
        before, self._cursor = self._cursor, spot
        code = self._referred_code(part, owner)
        self._cursor = before
        return code

    def _referred_code(self, part: HeaderArgs, owner: HeaderArgs) -> str:
        self.parts.setdefault(owner.block, {})[part.block] = None
        code = self._expand(part) if expands_when_run(part) else code_of(part.block)
        return self._framed(code, part, owner)

    def _framed(self, code: str, part: HeaderArgs, owner: HeaderArgs) -> str:
        if ":comments" not in owner.written or owner.get(":comments") != "noweb":
            return code
        before, after = link_comments(owner, part, self._cursor, part.block.name or "")
        return f"{before}\n{code}\n{after.lstrip(' ')}\n"

    def _gather(self) -> None:
        if self._has_gathered:
            return
        self._has_gathered, self._known, self._expanded = True, {}, {}
        self._lookups += 1
        for spot in self._search.visits:
            if spot.block and not spot.heading.commented:
                part = header_args(self._document, spot.block, evaluated=False)
                if (name := part.get(":noweb-ref")) and lisp.number(part.written[":noweb-ref"]) is None:
                    self._known.setdefault(name, []).append(part)


class _RunWeaver(Weaver):
    """For one block that is to be run."""

    def __init__(self, document: Document, search: BlockSearch) -> None:
        super().__init__(document, search)
        self._added: list[int] = []  # The line of a reference, once for each further line that it brings.

    def woven(self, args: HeaderArgs) -> Woven:
        code = self._expand(args)
        return Woven(code, sorted([*range(args.block.line + 1, args.block.end_line), *self._added]))

    def _text_for(self, reference: re.Match[str], owner: HeaderArgs) -> str:
        name, line = reference[1], owner.block.line + 1 + reference.string.count("\n", 0, reference.start())
        text = self._resolve(name, owner)
        if not text and name not in self._known:
            names = [*self._known, *(block.name for block in self._document.blocks if block.name)]
            remedy = suggest(name, set(names) - {name}, "name a block so, outside any COMMENT, or write :noweb no")
            raise NoteError(Problem(f"<<{name}>> refers to nothing; {remedy}", self._document.path, line))
        if len(self._open) == 1:
            self._added += [line] * text.count("\n")
        return text

    def _framed(self, code: str, part: HeaderArgs, owner: HeaderArgs) -> str:
        """Links in comments would make the code depend on where the note is."""
        return code


def expands_when_run(args: HeaderArgs) -> bool:
    """Or when it is referred to."""
    return ":noweb" in args.written and not _WHEN_REFERRED_TO.isdisjoint((args.get(":noweb") or "").split())
