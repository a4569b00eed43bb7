"""The standing documents that a language model gets beside a proposal."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from org_chaos.errors import NoteError
from org_chaos.org.text import Text
from org_chaos.review.proposal import Proposal
from org_chaos.words import count, listing

REFERENCES = "docs/external-references"
FOLDERS = ("docs/adr", "docs/architecture", "docs/learning", REFERENCES)

_SUFFIXES = (".md", ".markdown", ".org", ".txt", ".rst", ".adoc")
_SHARES = 4  # One long document must not crowd out the others.
_LEAST_EXCERPT = 300


@dataclass(frozen=True)
class Context:
    documents: dict[str, str]  # By path from the root, most relevant first.
    cut: list[str]
    left_out: list[str]
    budget: int

    def __str__(self) -> str:
        if not self.documents and not self.left_out:
            return f"No standing documents were found in {listing(f'{folder}/' for folder in FOLDERS)}."
        said = [f"Read {count(len(self.documents), 'standing document')}, within {count(self.budget, 'character')}"]
        said += [f"cut short: {listing(self.cut)}"] * bool(self.cut)
        said += [f"left out: {listing(self.left_out)}"] * bool(self.left_out)
        return "; ".join(said) + "."


def root_of(folder: Path) -> Path:
    """The nearest folder that has standing documents or is the top of a repository."""
    above = (folder, *folder.parents)
    marked = (place for place in above if any((place / name).exists() for name in (*FOLDERS, ".git")))
    return next(marked, folder.parent if folder.name == "docs" else folder)


def saved_name(proposal: Proposal) -> str:
    return f"{REFERENCES}/{proposal.slug}-stress-test.md"


def gather(proposal: Proposal, root: Path, budget: int) -> Context:
    """An earlier review of the topic comes first, then the documents that share most words with the proposal."""
    texts = dict(_documents(root, proposal.path))
    words = _words(proposal.text)

    def rank(name: str) -> tuple[bool, float]:
        own = _words(f"{name} {texts[name]}")
        return name != saved_name(proposal), -len(own & words) / math.sqrt(len(own))

    sizes, left = dict.fromkeys(sorted(texts, key=rank), 0), budget
    for most in (budget // _SHARES, budget):
        for name, size in sizes.items():
            wanted = min(len(texts[name]), most, size + left)
            if wanted >= min(len(texts[name]), _LEAST_EXCERPT):
                sizes[name], left = wanted, left - (wanted - size)
    documents = {name: texts[name][:size] for name, size in sizes.items() if size}
    cut = [name for name, text in documents.items() if text != texts[name]]
    return Context(documents, cut, [name for name in sizes if name not in documents], budget)


def _documents(root: Path, proposal: Path) -> Iterator[tuple[str, str]]:
    for path in (path for folder in FOLDERS for path in sorted((root / folder).rglob("[!.]*"))):
        if path.suffix.lower() not in _SUFFIXES or not path.is_file():
            continue
        real = path.resolve()
        if real != proposal.resolve() and real.is_relative_to(root.resolve()):  # A link must not send other files away.
            with contextlib.suppress(NoteError):
                if text := "\n".join(Text.read(path).lines).strip():
                    yield path.relative_to(root).as_posix(), text


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text.lower()))
