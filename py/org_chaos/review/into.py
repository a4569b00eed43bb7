"""Adding a review to a plan, between two comments by which it can be found again."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.org.coding import local_variables
from org_chaos.org.text import Text
from org_chaos.review.footer import footer_of
from org_chaos.review.forms import Form, Org
from org_chaos.review.page import has_language_model_findings
from org_chaos.review.rewrite import rewrite

_BEGIN = re.compile(r"(?:#|<!--) org-chaos review (\S+ \S+) (\w+)(?: -->)?\s*")
_END = re.compile(r"(?:#|<!--) end of org-chaos review(?: -->)?\s*")


class Added(NamedTuple):
    subject: str
    start: int
    stop: int
    is_untouched: bool


def reviews_in(lines: list[str]) -> Iterator[Added]:
    begun = None
    for index, line in enumerate(lines):
        if found := _BEGIN.fullmatch(line):
            begun = index, found
        elif begun and _END.fullmatch(line):
            (start, found), begun = begun, None
            yield Added(found[1], start, index + 1, found[2] == _checksum(lines[start + 1 : index]))


def without_reviews(lines: list[str]) -> list[str]:
    """Every other line keeps its number."""
    rest = list(lines)
    for review in reviews_in(lines):
        rest[review.start : review.stop] = [""] * (review.stop - review.start)
    return rest


def add_review(plan: Path, review: str, subject: str, form: Form, was_read: bool) -> str:
    """Says what was done. It takes the place of earlier reviews of the subject, except any that someone has edited.

    One with a language model's findings gives way only to another that a language model has read.
    """
    lines = review.split("\n")
    lines = [form.comment(f"org-chaos review {subject} {_checksum(lines)}"), *lines, ""]
    lines.append(form.comment("end of org-chaos review"))
    replaced: list[Added] = []
    kept: list[Added] = []

    def edit(text: Text) -> None:
        for old in reviews_in(text.lines):
            if old.subject == subject and old.is_untouched:
                is_settled = was_read or not has_language_model_findings(text.lines[old.start : old.stop])
                (replaced if is_settled else kept).append(old)
        _put(text, lines, replaced, plan, isinstance(form, Org))

    rewrite(plan, edit)
    done = f"{'Replaced the earlier review in' if replaced else 'Added the review to'} {short_path(plan)}."
    return done + " A language model's earlier findings stay there, since nothing re-examined them." * bool(kept)


def _put(text: Text, lines: list[str], replaced: list[Added], plan: Path, is_org: bool) -> None:
    footer, variables = footer_of(without_reviews(text.lines), plan, is_org), local_variables("\n".join(text.lines))
    end = footer.start if footer and footer.is_last else len(text.lines)
    place = next((old for old in reversed(replaced) if old.stop <= end), None)
    edits = [(old.start, old.stop, lines if old is place else []) for old in replaced]
    if not place:
        gap = [""] * bool(end and text.lines[end - 1].strip())
        edits.append((end, end, gap + lines + [""] * (end < len(text.lines))))
    for start, stop, new in sorted(edits, reverse=True):
        text.splice(start, stop, new)
    if footer and variables.keys() - local_variables("\n".join(text.lines)).keys():
        message = "the review would put these local variables out of Emacs's reach; move them to the end of the file"
        raise NoteError(Problem(message, plan, footer.start + 1))


def _checksum(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).strip().encode(errors="replace")).hexdigest()[:8]
