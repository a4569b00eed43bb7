"""Replacing each `{ block = "NAME" }` among an experiment's keys with a command that holds that block's code.

Consent, the digest of a criterion and a replay block then have the code, and nothing that runs knows of blocks.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.org.babel.command import command_of
from org_chaos.org.babel.script import Purpose
from org_chaos.org.document import Block, Document, Heading
from org_chaos.org.tangle.header_args import HeaderArgs, NeedsEmacsError, header_args
from org_chaos.org.tangle.search import BlockSearch
from org_chaos.spec.folders import project_folder
from org_chaos.spec.keys import NAME, SERVICE_KEYS, Key, Toml
from org_chaos.spec.validate import Catalogue

BLOCK = Key("block", NAME, "The `#+NAME` of a source block, which is run as Babel would run it.")

_PURPOSES = dict.fromkeys(("check", "ready", "cas"), Purpose.VERDICT)
_PURPOSES |= dict.fromkeys(("observe", "same", "read"), Purpose.ANSWER)
_AFTER_A_PROBLEM = "false"  # Any command will do, so that the key is not refused a second time.


def named_blocks(document: Document) -> dict[str, Block]:
    """By name in lower case. As in Org, the first of a name counts."""
    usable = (block for block in reversed(document.blocks) if not block.heading.commented)
    return {block.name.lower(): block for block in usable if block.name}


class NamedCode:
    """`place` is the heading of the experiment. Without one, blocks are only checked: any project may `use` them."""

    def __init__(
        self, document: Document, search: BlockSearch, place: Heading | None, line_of: Callable[[str], int]
    ) -> None:
        self.problems: list[Problem] = []
        self._document, self._search, self._place, self._line_of = document, search, place, line_of

    def resolved(self, written: Toml, catalogue: Catalogue) -> dict[str, object]:
        keys = self._table(written, catalogue.keys)
        if isinstance(services := keys.get("service"), dict):
            keys["service"] = {
                name: self._table(own, SERVICE_KEYS) if isinstance(own, dict) else own for name, own in services.items()
            }
        if "fault" in keys:
            keys["fault"] = self._fault(keys["fault"], catalogue)
        return keys

    def _fault(self, wish: object, catalogue: Catalogue) -> object:
        if isinstance(wish, list):
            return [self._fault(each, catalogue) for each in wish]
        if isinstance(wish, dict) and isinstance(kind := wish.get("kind"), str) and kind in catalogue.faults:
            return self._table(wish, catalogue.faults[kind].keys)
        return wish

    def _table(self, written: Toml, known: Sequence[Key[object]]) -> dict[str, object]:
        commands = {key.name for key in known if key.shape.is_command}
        resolved = {name: self._value(name, value) if name in commands else value for name, value in written.items()}
        for key in known:
            if key.shape.keys and isinstance(inner := written.get(key.name), dict):
                resolved[key.name] = self._table(inner, key.shape.keys)
        return resolved

    def _value(self, key: str, value: object) -> object:
        if isinstance(value, list):
            return [self._value(key, item) for item in value]
        if not isinstance(value, dict):
            return value
        try:
            args = header_args(self._document, self._block(key, value), evaluated=True)
            return command_of(args, self._search, _PURPOSES.get(key, Purpose.WORK), self._folder(args))
        except NeedsEmacsError as error:
            self.problems.append(error.without_emacs)
        except NoteError as error:
            self.problems += error.problems
        return _AFTER_A_PROBLEM

    def _block(self, key: str, wish: Toml) -> Block:
        if len(wish) != 1 or not isinstance(name := wish.get(BLOCK.name), str):
            message = f'"{key}" must be a command in quotes, or name a source block, as in {{ block = "NAME" }}'
            raise NoteError(Problem(message, self._document.path, self._line_of(key)))
        blocks = named_blocks(self._document)
        if name.lower() not in blocks:
            names = (block.name or "" for block in blocks.values())
            remedy = suggest(name, names, f"put #+NAME: {name} above one, outside any COMMENT")
            message = f'no source block is named "{name}"; {remedy}'
            raise NoteError(Problem(message, self._document.path, self._line_of(name)))
        return blocks[name.lower()]

    def _folder(self, args: HeaderArgs) -> str:
        """`:dir` starts from the note, and a command from a copy of the project folder."""
        if not (wish := args.get(":dir")) or not self._place:
            return "."
        paths = (self._document.own(heading, "PROJECT_PATH") for heading in self._place.lineage())
        if not (stated := next((path for path in paths if path and path.value), None)):
            raise args.refusal(f":dir {wish} must be placed within the project; give the project a :PROJECT_PATH:")
        project = project_folder(self._document, "", stated, stated.line)
        folder = Path(os.path.abspath(self._document.path.parent / os.path.expanduser(wish)))
        if not folder.is_relative_to(project):
            raise args.refusal(f":dir {wish} is outside the project folder, and a trial has no other; correct it")
        return str(folder.relative_to(project))
