"""The `#+RESULTS:` that an earlier `C-c C-c` left under a block must not contradict a later verdict."""

import re

from org_chaos.core.verdict import Held, Verdict
from org_chaos.org.document import Block, Document
from org_chaos.org.edit import Editor
from org_chaos.org.indentation import margin_of
from org_chaos.report.quoting import example
from org_chaos.report.results import CriterionResult
from org_chaos.report.text import verdict_lines
from org_chaos.spec.project import Criterion

_RESULTS = re.compile(r"\s*#\+RESULTS(\[.*\])?:(.*)", re.IGNORECASE)
_VERDICT = re.compile(r"\s*(?:: )?(held|fractured|inconclusive)(?: \(|,|$)")


def renew(editor: Editor, note: Document, criterion: Criterion, chosen: CriterionResult) -> None:
    """`criterion` is the one of `note`, with the same experiments as were tested."""
    blocks = {block.line: block for block in note.blocks}
    for number, experiment in enumerate(criterion.experiments):
        verdict = _verdict_of(chosen, number)
        if verdict and (old := _result_of(note, blocks[experiment.line])) and old[0] != verdict.name:
            margin = margin_of(note.text.lines[old[1].start - 1])
            editor.replace(old[1], [margin + line for line in example("\n".join(verdict_lines(verdict))).split("\n")])


def _verdict_of(chosen: CriterionResult, number: int) -> Verdict | None:
    """A result that is reused has only the verdict of its whole criterion."""
    if number < len(chosen.of_experiments):
        return chosen.of_experiments[number]
    return chosen.verdict if isinstance(chosen.verdict, Held) or len(chosen.criterion.experiments) == 1 else None


def _result_of(note: Document, block: Block) -> tuple[str, range] | None:
    """The verdict that it gives, and its lines. None if it is not one of ours."""
    lines = ["", *note.text.lines, "", ""]
    titles = {number: found[2].strip() for number, line in enumerate(lines) if (found := _RESULTS.match(line))}
    below = next((number for number in range(block.end_line + 1, len(lines)) if lines[number].strip()), 0)
    own = [number for number, name in titles.items() if name == block.name]  # A named one may stand anywhere.
    if not (own := own or [below] * (below in titles)):
        return None
    heading, first = note.heading_at(own[0]), own[0] + 1
    if last := dict((*heading.literal_blocks, *heading.other_drawers)).get(first):  # A long one, or `:results drawer`.
        said, stop = _VERDICT.match(lines[first + 1]), last + 1
    else:
        said, stop = _VERDICT.match(lines[first]), first
        while re.match(r"\s*:( |$)", lines[stop]):
            stop += 1
    return (said[1], range(first, stop)) if said and stop > first else None
