"""A proposal in Org, Markdown or plain text, and the models that stand in it."""

import os
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Block, Document
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from org_chaos.review.into import without_reviews
from org_chaos.review.markdown import as_org
from org_chaos.spec.blocks import BlockReader, is_model
from org_chaos.spec.discover import projects_in
from org_chaos.spec.experiment import Experiment

_MAX_SLUG = 60


def is_org(path: Path) -> bool:
    return path.suffix.lower() == ".org"


@dataclass(frozen=True)
class Proposal:
    path: Path
    text: str
    title: str
    document: Document  # As Org, line for line.
    whole: Document  # The file that it may be only a part of. Tables and used blocks are looked up there.

    @classmethod
    def of(cls, text: str, path: Path, topic: str | None = None, part: tuple[int, int] | None = None) -> "Proposal":
        """`part` is the first and the last line, if not all of the text is proposed."""
        path, lines = Path(os.path.abspath(path)), without_reviews(Text.of(text.removeprefix("\ufeff")).lines)
        own = [""] * (part[0] - 1) + lines[part[0] - 1 : part[1]] if part else lines
        text = "\n".join(own)
        if "\0" in text or not text.strip():
            wrong = "is not text" if "\0" in text else "is empty"
            raise NoteError(Problem(f"this proposal {wrong}; write it in Org, Markdown or plain text", path))
        document = _document(own, path)
        whole = _document(lines, path) if part else document
        return cls(path, text.strip("\n"), topic or _title(document) or path.stem, document, whole)

    @property
    def slug(self) -> str:
        return re.sub(r"[\W_]+", "-", self.title.lower())[:_MAX_SLUG].strip("-") or "proposal"

    def models(self) -> list[Experiment]:
        """Blocks with commands are never run here. Nor is one outside a criterion that only serves as defaults."""
        reader = BlockReader(self.whole, CATALOGUE)
        keys = reader.check(self.document.live_headings())
        used = {(reader.own_keys(block) or {}).get("use") for block in keys} - {None}
        models = (block for block in keys if is_model(keys[block]))
        chosen = (block for block in models if block.name not in used or self._is_under_a_todo(block))
        experiments = list(filter(None, map(reader.experiment, chosen)))
        if reader.problems:
            raise NoteError(*reader.problems)
        return experiments

    def _is_under_a_todo(self, block: Block) -> bool:
        """At any depth, since a criterion may keep experiments under subheadings. A project's own keyword is none."""
        projects = {project.line for project in projects_in(self.whole, CATALOGUE)}
        heading = self.whole.heading_at(block.line)
        within = takewhile(lambda above: above.line not in projects, heading.lineage())
        return bool(heading.keyword) or any(above.keyword not in (None, "BUILD") for above in within)


def _document(lines: list[str], path: Path) -> Document:
    if is_org(path):
        return parse(Text.of("\n".join(lines)), path)
    document = parse(Text.of("\n".join(as_org(lines))), path)
    for heading in document.root.subtree():  # Only in Org do COMMENT and :ARCHIVE: switch a heading off.
        heading.commented = heading.archived = False
    return document


def _title(document: Document) -> str | None:
    stated = (keyword.value for keyword in document.keywords if keyword.name == "TITLE")
    top = [heading.plain_title for heading in document.root.children]
    return next(stated, top[0] if len(top) == 1 else None)
