"""A proposal in Org, Markdown or plain text, and the models that stand in it."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from org_chaos.errors import NoteError, Problem
from org_chaos.faults.registry import FAULTS, GAUNTLET
from org_chaos.org.document import Document
from org_chaos.org.indentation import code_of
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from org_chaos.plan.blocks import BlockReader, is_chaos, is_model
from org_chaos.plan.experiment import Experiment
from org_chaos.plan.validate import Catalogue
from org_chaos.review.into import reviews_in

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^\s`]*)[^`]*")
_NAME = re.compile(r"\s*<!--\s*name:\s*(.*?)\s*-->\s*", re.IGNORECASE)
_MAX_SLUG = 60


def is_org(path: Path) -> bool:
    return path.suffix.lower() == ".org"


@dataclass(frozen=True)
class Proposal:
    path: Path
    text: str
    title: str
    document: Document  # As Org, line for line.

    @classmethod
    def of(cls, text: str, path: Path, topic: str | None = None) -> "Proposal":
        path, lines = Path(os.path.abspath(path)), Text.of(text.removeprefix("\ufeff")).lines
        for earlier in reviews_in(lines):  # A review that was added to the proposal is no part of it.
            lines[earlier.start : earlier.stop] = [""] * (earlier.stop - earlier.start)
        text = "\n".join(lines)
        if "\0" in text or not text.strip():
            wrong = "is not text" if "\0" in text else "is empty"
            raise NoteError(Problem(f"this proposal {wrong}; write it in Org, Markdown or plain text", path))
        document = parse(Text.of(text if is_org(path) else "\n".join(_as_org(lines))), path)
        return cls(path, text.strip("\n"), topic or _title(document) or path.stem, document)

    @property
    def slug(self) -> str:
        return re.sub(r"[\W_]+", "-", self.title.lower())[:_MAX_SLUG].strip("-") or "proposal"

    def models(self) -> list[Experiment]:
        """Blocks with commands are never run here. Nor is one outside a criterion that only serves as defaults."""
        document = self.document
        reader = BlockReader(document, Catalogue(FAULTS, GAUNTLET))
        live = [heading for heading in document.root.subtree() if not heading.commented and not heading.archived]
        for heading in live:
            reader.find_unclosed(heading)
        keys = {b: own for heading in live for b in filter(is_chaos, heading.blocks) if (own := reader.keys(b))}
        used = {tomllib.loads(code_of(block)).get("use") for block in keys} - {None}
        chosen = (b for b in keys if is_model(keys[b]) and (b.heading.keyword or b.name not in used))
        experiments = list(filter(None, map(reader.experiment, chosen)))
        if reader.problems:
            raise NoteError(*reader.problems)
        return experiments


def _title(document: Document) -> str | None:
    stated = (keyword.value for keyword in document.keywords if keyword.name == "TITLE")
    top = [heading.plain_title for heading in document.root.children]
    return next(stated, top[0] if len(top) == 1 else None)


def _as_org(lines: list[str]) -> Iterator[str]:
    """Markdown's top headings, names and `chaos` fences in Org's spelling. Its tables need no change."""
    opened = None
    for line in lines:
        fence = _FENCE.fullmatch(line)
        if opened and fence and fence[1].startswith(opened[1]) and not fence[2]:
            yield "#+end_src" if opened[2].lower() == "chaos" else ""
            opened = None
        elif fence and not opened:
            yield "#+begin_src chaos" if fence[2].lower() == "chaos" else ""
            opened = fence
        elif name := _NAME.fullmatch(line):
            yield f"#+name: {name[1]}"
        else:
            yield f"* {line[2:]}" if line.startswith("# ") and not opened else f" {line}"
