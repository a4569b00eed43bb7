"""Putting drafts into a note, under their criteria."""

import os
from collections.abc import Iterable, Mapping

from org_chaos.core.draft import Draft
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem
from org_chaos.files import exclusive, write_atomically
from org_chaos.org.document import Document
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import parse, read
from org_chaos.pipeline.marks import counterpart
from org_chaos.spec import toml
from org_chaos.spec.discover import GAUNTLET, projects_in
from org_chaos.spec.project import Criterion, Project

_ENDS_GAUNTLET = (
    f'a project with an experiment no longer gets "{GAUNTLET}"; to keep attacking all its tests, '
    "give a criterion a block with only `suite`"
)


def with_draft(note: Document, project: Project, identity: tuple[str, int], draft: Draft) -> Document:
    """`project` may be from an earlier version of the note. The text of `note` is changed."""
    if not (criterion := _find(note, project, identity)):
        raise NoteError(Problem(f'the note no longer has the criterion "{identity[0]}"; draft again', note.path))
    if criterion.experiments:
        message = f'"{criterion.title}" has an experiment by now, so it was left alone'
        raise NoteError(Problem(message, note.path, criterion.line))
    heading = note.heading_at(criterion.line)
    last = max(line for line in range(heading.line, heading.last_line + 1) if note.text.lines[line - 1].strip())
    note.text.splice(last, last, draft.lines)
    changed = parse(note.text, note.path)
    if draft.control == "passed" and not ((now := _find(changed, project, identity)) and now.experiments):
        message = "a block would not be read as an experiment here; see what is left open above it"
        raise NoteError(Problem(message, note.path, last))
    return changed


def adopt(project: Project, drafts: Mapping[tuple[str, int], Draft]) -> None:
    """All of them in one step, or else none."""
    path = project.note
    try:
        with exclusive(path):
            if unsaved_in_emacs(path):
                raise NoteError(Problem("this note has unsaved changes in Emacs; save it and draft again", path))
            if not os.access(path, os.W_OK):
                raise NoteError(Problem("this note is read-only, so no draft was added", path))
            note = read(path)
            for identity, draft in drafts.items():
                note = with_draft(note, project, identity, draft)
            write_atomically(path, note.text.encode())
    except (OSError, UnicodeError) as error:
        raise NoteError(Problem(f"cannot write this file: {getattr(error, 'strerror', error)}", path)) from None


def side_effect(project: Project, drafts: Iterable[Draft]) -> str | None:
    """What the user must be told once the drafts are in the note."""
    blocks = {draft.toml for draft in drafts if draft.control == "passed"}
    had_gauntlet = any(not criterion.keyword for criterion in project.criteria)
    return _ENDS_GAUNTLET if had_gauntlet and blocks and toml.dumps({"suite": project.test}) not in blocks else None


def _find(note: Document, project: Project, identity: tuple[str, int]) -> Criterion | None:
    now = counterpart(project, projects_in(note, CATALOGUE))
    return next((each for each in (now.criteria if now else ()) if each.identity == identity and each.keyword), None)
