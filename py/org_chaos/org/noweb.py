"""Expanding `<<references>>` between source blocks."""

import re

from org_chaos.org.document import Block, Document
from org_chaos.org.header_args import HeaderArgs, header_args
from org_chaos.org.indentation import code_of

MAX_EXPANSION = 64 * 2**20
MAX_NESTING = 100

_REFERENCE = re.compile(r"<<([^ \t\n](?:.*?[^ \t\n])??)>>")
_WHEN_TANGLED = {"yes", "tangle", "no-export", "strip-export"}
_WHEN_REFERRED_TO = {"yes", "eval", "no-export", "strip-export", "strip-tangle"}


class Weaver:
    """Expands the blocks of one document, each of them once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._named = {block.name.lower(): block for block in reversed(document.blocks) if block.name}
        self._sections = {
            found.value.lower(): heading
            for heading in reversed(list(document.root.subtree()))
            if heading.properties and (found := heading.get("CUSTOM_ID") or heading.get("ID"))
        }
        self._gathered: dict[str, list[HeaderArgs]] | None = None
        self._expanded: dict[Block, str] = {}
        self._open: list[Block] = []
        self.parts: dict[Block, list[Block]] = {}  # The blocks that each expanded block refers to.

    def tangled_code(self, args: HeaderArgs) -> str:
        wishes = args.get("noweb").split()
        if "strip-tangle" in wishes:
            return _REFERENCE.sub("", code_of(args.block))
        return self._expand(args) if _WHEN_TANGLED.intersection(wishes) else code_of(args.block)

    def _referred_code(self, args: HeaderArgs) -> str:
        self.parts[self._open[-1]].append(args.block)
        return self._expand(args) if _WHEN_REFERRED_TO.intersection(args.get("noweb").split()) else code_of(args.block)

    def _expand(self, args: HeaderArgs) -> str:
        block = args.block
        if block in self._open:
            cycle = [*self._open[self._open.index(block) :], block]
            names = " → ".join(link.name or f"line {link.line}" for link in cycle)
            raise args.refusal(f"these noweb references form a cycle: {names}; remove one of them")
        if len(self._open) > MAX_NESTING:
            raise args.refusal(f"noweb references are nested more than {MAX_NESTING} deep; flatten them")
        if block not in self._expanded:
            self._open.append(block)
            self.parts[block] = []
            try:
                self._expanded[block] = self._substitute(args)
            finally:
                self._open.pop()
        return self._expanded[block]

    def _substitute(self, args: HeaderArgs) -> str:
        code, pieces, position, size = code_of(args.block), [], 0, 0
        for reference in _REFERENCE.finditer(code):
            before, position = code[position : reference.start()], reference.end()
            text = self._resolve(reference[1], args)
            prefix = "" if args.get("noweb-prefix") in ("no", "nil") else before.rpartition("\n")[2]
            size += len(text) + len(prefix) * text.count("\n")
            if size > MAX_EXPANSION:
                raise args.refusal(f"this block expands to more than {MAX_EXPANSION >> 20} MB; check its references")
            pieces += [before, text.replace("\n", "\n" + prefix)]
        return "".join(pieces) + code[position:]

    def _resolve(self, name: str, args: HeaderArgs) -> str:
        if re.search(r"\(.*\)", name):
            raise args.refusal(f"<<{name}>> needs a block's result, and org-chaos runs no block to tangle; inline it")
        if section := self._sections.get(name.lower()):
            last = max(heading.last_line for heading in section.subtree())
            return "\n".join(self._document.text.lines[section.body_line - 1 : last])
        # Org prefers a #+NAME only until some reference has made it gather the :noweb-ref blocks.
        named = self._named.get(name.lower())
        if named and not named.heading.commented and name not in (self._gathered or ()):
            return self._referred_code(header_args(self._document, named))
        pieces = []
        for part in self._gather().get(name, ()):
            pieces += [self._referred_code(part), part.get("noweb-sep", "\n")]
        return "".join(pieces[:-1])

    def _gather(self) -> dict[str, list[HeaderArgs]]:
        if self._gathered is None:
            self._gathered = {}
            for block in self._document.blocks:
                if block.language and not block.heading.commented:
                    args = header_args(self._document, block)
                    self._gathered.setdefault(args.get("noweb-ref"), []).append(args)
        return self._gathered
