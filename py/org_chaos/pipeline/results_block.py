"""The `#+RESULTS:` that an earlier `C-c C-c` left under a block must not contradict a later verdict."""

import re

from org_chaos.core.verdict import Held, Verdict
from org_chaos.org.document import Document
from org_chaos.org.edit import Editor
from org_chaos.org.indentation import margin_of
from org_chaos.report.quoting import example
from org_chaos.report.results import CriterionResult
from org_chaos.report.text import verdict_lines
from org_chaos.spec.project import Criterion

_RESULTS = re.compile(r"\s*#\+RESULTS(\[.*\])?:", re.IGNORECASE)
_VERDICT = re.compile(r"\s*(?:: )?(held|fractured|inconclusive)(?: \(|,|$)")


def renew(editor: Editor, note: Document, criterion: Criterion, chosen: CriterionResult) -> None:
    """`criterion` is the one of `note`, with the same experiments as were tested."""
    ends = {block.line: block.end_line for block in note.blocks}
    for number, experiment in enumerate(criterion.experiments):
        verdict = _verdict_of(chosen, number)
        if verdict and (old := _result_after(note, ends[experiment.line])) and old[0] != verdict.name:
            margin = margin_of(note.text.lines[old[1].start - 1])
            editor.replace(old[1], [margin + line for line in example("\n".join(verdict_lines(verdict))).split("\n")])


def _verdict_of(chosen: CriterionResult, number: int) -> Verdict | None:
    """A result that is reused has only the verdict of its whole criterion."""
    if number < len(chosen.of_experiments):
        return chosen.of_experiments[number]
    return chosen.verdict if isinstance(chosen.verdict, Held) or len(chosen.criterion.experiments) == 1 else None


def _result_after(note: Document, end: int) -> tuple[str, range] | None:
    """The verdict that it gives, and its lines. None if it is not one of ours."""
    heading, lines = note.heading_at(end), ["", *note.text.lines, "", ""]
    title = next((number for number in range(end + 1, heading.last_line + 1) if lines[number].strip()), None)
    if not title or not _RESULTS.match(lines[title]):
        return None
    first = stop = title + 1
    if last := dict(heading.literal_blocks).get(first):  # Org puts a long one into an example block.
        said, stop = _VERDICT.match(lines[first + 1]), last + 1
    else:
        said = _VERDICT.match(lines[first])
        while re.match(r"\s*:( |$)", lines[stop]):
            stop += 1
    return (said[1], range(first, stop)) if said and stop > first else None
