"""Adding a review to a plan, between two comments by which it can be found again."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem
from org_chaos.files import exclusive, write_atomically
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.text import Text
from org_chaos.review.forms import Form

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


def add_review(plan: Path, review: str, subject: str, form: Form) -> bool:
    """True if it took the place of an earlier review of the subject. One that someone has edited is kept."""
    lines = review.split("\n")
    replaced: list[Added] = []
    lines = [form.comment(f"org-chaos review {subject} {_checksum(lines)}"), *lines, ""]
    lines.append(form.comment("end of org-chaos review"))

    def edit(text: Text) -> None:
        replaced.extend(old for old in reviews_in(text.lines) if old.subject == subject and old.is_untouched)
        if replaced:
            text.splice(replaced[-1].start, replaced[-1].stop, lines)
        else:
            text.splice(len(text.lines), len(text.lines), [""] * bool(text.lines) + lines)

    rewrite(plan, edit)
    return bool(replaced)


def _checksum(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).strip().encode(errors="replace")).hexdigest()[:8]


def rewrite(path: Path, edit: Callable[[Text], None]) -> None:
    """Change or create a text file in one step, keeping its encoding and its line ends."""
    try:
        with exclusive(path):
            if unsaved_in_emacs(path):
                raise NoteError(Problem("this file has unsaved changes in Emacs; save it first", path))
            if path.exists() and not os.access(path, os.W_OK):
                raise NoteError(Problem("this file is read-only", path))
            text = Text.read(path) if path.exists() else Text.of("")
            if any("\0" in line for line in text.lines):
                raise NoteError(Problem("this file is not text", path))
            edit(text)
            write_atomically(path, text.encode())
    except OSError as error:
        raise NoteError(Problem(f"cannot write this file: {error.strerror}", path)) from None
    except UnicodeError:
        raise NoteError(Problem("this file's encoding cannot hold the review; save it as UTF-8", path)) from None
