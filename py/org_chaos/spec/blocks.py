"""Reading the `chaos` blocks of a note: their TOML, their `use`, and the line of each mistake.

What reads a model is slow to load, so it is imported only for a block that is one.
"""

import re
import tomllib
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.org.document import Block, Document, Heading
from org_chaos.org.table import Table, named_tables
from org_chaos.org.tangle.header_args import NeedsEmacsError, header_args
from org_chaos.org.tangle.noweb import Woven, woven_to_run
from org_chaos.org.tangle.search import BlockSearch
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.keys import Toml
from org_chaos.spec.named_code import NamedCode
from org_chaos.spec.validate import Catalogue, build, check_keys

_BEGINS = re.compile(r"\s*#\+begin_src\s+chaos\b", re.IGNORECASE)
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")


def is_chaos(block: Block) -> bool:
    return block.language.lower() == "chaos"


def is_model(written: dict[str, Any]) -> bool:
    if "model" in written or "run" in written:
        return "model" in written
    from org_chaos.spec.model_keys import ONLY_IN_MODELS

    return not ONLY_IN_MODELS.isdisjoint(written)


class BlockReader:
    """Gathers in `problems` what is wrong with the blocks that it is asked about."""

    def __init__(self, document: Document, catalogue: Catalogue) -> None:
        self.problems: list[Problem] = []
        self._document, self._catalogue = document, catalogue
        usable = (block for block in reversed(document.blocks) if is_chaos(block) and not block.heading.commented)
        self._named = {block.name: block for block in usable if block.name}
        self._woven: dict[Block, Woven] = {}

    def experiment(self, block: Block) -> Experiment | None:
        if (keys := self.keys(block)) is None:
            return None
        if not is_model(keys):
            known = len(self.problems)
            keys = self._with_commands(keys, block, block.heading)
            complain = partial(self._complain, block)
            return build(keys, block.line, self._catalogue, complain) if len(self.problems) == known else None
        from org_chaos.spec.model_reader import read_model

        try:
            return read_model(keys, self._document.path, partial(self._line_of, block), self._tables)
        except NoteError as error:
            self.problems += error.problems
            return None

    def keys(self, block: Block, users: tuple[Block, ...] = ()) -> dict[str, Any] | None:
        """A block's keys on top of those that it uses; None if anything is wrong with them."""
        known = len(self.problems)
        if (own := self.own_keys(block)) is None:
            return None
        name, defaults = own.get("use"), None
        if isinstance(name, str) and name not in self._named:
            self._complain(block, "use", f'no chaos block is named "{name}"; {suggest(name, self._named)}')
        elif isinstance(name, str) and self._named[name] in (*users, block):
            self._complain(block, "use", f'using "{name}" here closes a cycle; remove one "use"')
        elif isinstance(name, str):
            defaults = self.keys(self._named[name], (*users, block))
        keys = _on_top(own, defaults or {})
        if is_model(keys):
            from org_chaos.spec.model_reader import check_model_keys

            check_model_keys(own, partial(self._complain, block))
        else:
            check_keys(self._with_commands(own, block, None), self._catalogue, partial(self._complain, block))
        keys.pop("use", None)
        return keys if len(self.problems) == known else None

    def own_keys(self, block: Block) -> dict[str, Any] | None:
        """Its TOML, unchecked, after noweb references are expanded."""
        try:
            self._woven[block] = woven_to_run(header_args(self._document, block, evaluated=True), self._search)
            return tomllib.loads(self._woven[block].code)
        except NeedsEmacsError as error:
            self.problems.append(error.without_emacs)
        except NoteError as error:
            self.problems += error.problems
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            self._bad_toml(block, str(error))
        return None

    def check(self, headings: Iterable[Heading]) -> dict[Block, dict[str, Any]]:
        """Look at each block of these headings by itself, and give the keys of those that are right."""
        right: dict[Block, dict[str, Any]] = {}
        for heading in headings:
            self.find_unclosed(heading)
            right |= {block: keys for block in filter(is_chaos, heading.blocks) if (keys := self.keys(block))}
        return right

    def find_unclosed(self, heading: Heading) -> None:
        """Org takes such a block for prose, and its criterion would be judged without it."""
        for line in heading.unclosed_lines:
            if _BEGINS.match(self._document.text.lines[line - 1]):
                message = "this chaos block has no #+end_src before the next heading; add one"
                self.problems.append(Problem(message, self._document.path, line))

    @cached_property
    def _tables(self) -> list[Table]:
        return named_tables(self._document)

    @cached_property
    def _search(self) -> BlockSearch:
        return BlockSearch(self._document)

    def _with_commands(self, keys: Toml, block: Block, place: Heading | None) -> dict[str, object]:
        code = NamedCode(self._document, self._search, place, partial(self._line_of, block))
        resolved = code.resolved(keys, self._catalogue)
        self.problems += code.problems
        return resolved

    def _bad_toml(self, block: Block, message: str) -> None:
        position = _POSITION.search(message)
        lines = self._woven[block].lines if block in self._woven else [block.line]
        line = lines[min(int(position[1]), len(lines)) - 1] if position and position[1] else lines[-1]
        cause = _POSITION.sub("", message)
        hint = "a key may stand only once" if "overwrite" in cause else 'each line is key = "value", in straight quotes'
        self.problems.append(Problem(f"bad TOML: {cause[:1].lower()}{cause[1:]}; {hint}", self._document.path, line))

    def _complain(self, block: Block, word: str, message: str) -> None:
        self.problems.append(Problem(message, self._document.path, self._line_of(block, word)))

    def _line_of(self, block: Block, word: str) -> int:
        woven, name = self._woven[block], re.escape(word)
        lines = list(zip(woven.lines, woven.code.split("\n"), strict=False))
        patterns = (
            rf"""^\s*\[*(?:service\.)?["']?{name}["']?\s*[=.\]]""",
            rf"[{{,]\s*{name}\s*=",
            rf"""["']{name}["']""",
        )
        places = (number for pattern in patterns for number, line in lines if word and re.search(pattern, line))
        return next(places, block.line)


def _on_top(own: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Variables and services add to those that are used, key by key."""

    def merged(old: Any, new: Any) -> Any:
        if not isinstance(old, dict) or not isinstance(new, dict):
            return new
        return old | {name: merged(old.get(name), item) for name, item in new.items()}

    return defaults | own | {name: merged(defaults.get(name), own[name]) for name in ("env", "service") if name in own}
