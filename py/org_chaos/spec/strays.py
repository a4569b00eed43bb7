"""Blocks that were meant as experiments, and that nothing would run."""

import re
import tomllib
from collections.abc import Container, Iterator
from dataclasses import replace

from org_chaos.org.document import Block, Document, Heading
from org_chaos.spec.blocks import is_chaos
from org_chaos.spec.project import Project

_OPENER = re.compile(r"\s*#?\+\s*(?:begin|beg\w*|\w*src)[\w:-]*[\s_]*(?:\w*[\s_]+)?chaos\s*(?::.*)?$", re.IGNORECASE)
_WORK = ("run", "suite", "use", "model", "linearizable")


def strays(document: Document, heading: Heading, keys: Container[str]) -> Iterator[str]:
    """Why each one in the heading's own section was not run. `keys` are those of an experiment."""
    for block in heading.blocks:
        if block.language.lower() != "chaos" and _is_meant(block, keys):
            has = f'the language "{block.language}"' if block.language else "no language"
            yield f'the block at line {block.line} was not run, because it has {has}; did you mean "chaos"?'
    inside = [(block.line, block.end_line) for block in heading.blocks] + list(heading.literal_blocks)
    for line in range(heading.body_line, heading.last_line + 1):
        text = document.text.lines[line - 1]
        is_opener = "chaos" in text.lower() and _OPENER.match(text) and line not in heading.unclosed_lines
        if is_opener and not any(first <= line <= last for first, last in inside):
            yield f'the block at line {line} was not run, because it does not begin with "#+begin_src chaos"'


def with_unclaimed(document: Document, projects: list[Project]) -> list[Project]:
    """Each `chaos` block that belongs to no criterion goes to the project that it stands in, or follows."""
    claimed = {criterion.line for project in projects for criterion in project.criteria if criterion.keyword}
    by_line = {project.line: project for project in projects}
    for block in filter(is_chaos, document.blocks) if projects else ():
        lineage = list(block.heading.lineage())
        owner = next((above for above in lineage if above.keyword or above.line in by_line), None)
        is_cancelled = owner and owner.keyword and owner.keyword in document.sequence_of(owner.keyword).done[1:]
        is_claimed = owner and owner.line in claimed and (owner.line not in by_line or owner is block.heading)
        if block.heading.is_live and not is_claimed and not is_cancelled and not _is_for_others(document, block):
            around = (above.line for above in lineage if above.line in by_line)
            line = next(around, max((line for line in by_line if line < block.line), default=projects[0].line))
            by_line[line] = replace(by_line[line], strays=(*by_line[line].strays, block.line))
    return list(by_line.values())


def _is_for_others(document: Document, block: Block) -> bool:
    """A name says so, unless nothing uses it and its heading begins with what may be a keyword of the user's Emacs."""
    if re.search(r":(tangle|noweb-ref)\b", " ".join((block.arguments, *block.header_lines))):
        return True
    if not block.name or block.heading.keyword or not re.match(r"[A-Z][A-Z_-]{2,} ", block.heading.title):
        return bool(block.name)
    return any(block.name in other.code for other in document.blocks if other is not block)


def _is_meant(block: Block, keys: Container[str]) -> bool:
    if _is_near(block.language.lower()):
        return True
    is_used = block.name or re.search(r":(tangle|noweb-ref|eval)\b", " ".join((block.arguments, *block.header_lines)))
    if is_used or block.language.lower() not in ("", "toml", "conf", "conf-toml") or "=" not in block.code:
        return False
    try:
        written = tomllib.loads(block.code)
    except (tomllib.TOMLDecodeError, RecursionError):
        return False
    return any(name in written for name in _WORK) and all(name in keys for name in written)


def _is_near(language: str) -> bool:
    """It holds the word, or is one slip of the hand away."""
    shorter = {"chaos"[:at] + "chaos"[at + 1 :] for at in range(5)}
    own = {language, *(language[:at] + language[at + 1 :] for at in range(len(language)))}
    return "chaos" in language or sorted(language) == sorted("chaos") or not own.isdisjoint({"chaos", *shorter})
