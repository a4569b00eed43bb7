"""Putting results on disk. The report comes first, so that no keyword ever changes without it."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.files import exclusive, write_atomically
from org_chaos.org.document import Document
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import parse, read
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.marks import counterpart, mark
from org_chaos.pipeline.pictures import write_pictures
from org_chaos.pipeline.reports import as_in_note, report_path
from org_chaos.pipeline.settings import files_inside, name_in
from org_chaos.report.format import (
    ProjectJson,
)
from org_chaos.report.org import render
from org_chaos.report.results import ProjectResult
from org_chaos.report.saved import saved_parts
from org_chaos.spec.discover import projects_in


def publish(result: ProjectResult, files: list[Tangled]) -> None:
    note = result.project.note
    with _turn_to_write(result) as report:
        # The note is marked in memory first, so that the report's links have the lines as they will be.
        original, marked = _marked_note(result, report)
        _write_report(result, files, report, marked)
        if note.read_bytes() != original or unsaved_in_emacs(note):
            original, marked = _marked_note(result, report)
        if marked.text.encode() != original:
            write_atomically(note, marked.text.encode())


def publish_for_editor(result: ProjectResult, files: list[Tangled], note: Document, read_only: bool) -> Document:
    """Write the report, and give the note as it should be. The editor that holds the note makes the changes."""
    with _turn_to_write(result) as report:
        marked = _marked(result, report, note, "is read-only, so it was not marked" if read_only else None)
        _write_report(result, files, report, marked)
    return marked


@contextmanager
def _turn_to_write(result: ProjectResult) -> Iterator[Path]:
    """Gives the place of the report, while no other run may change it or the note."""
    assert result.project.path
    report, note = report_path(result.project.path), result.project.note
    try:
        report.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(report, note):
            yield report
    except (OSError, UnicodeError) as error:
        for chosen in result.criteria:
            chosen.marked = None
        message = f"cannot write this file: {getattr(error, 'strerror', error)}"
        raise NoteError(Problem(message, note if result.report else report)) from None


def _write_report(result: ProjectResult, files: list[Tangled], report: Path, marked: Document) -> None:
    _link_to_note(result, files, marked)
    parts = _parts(result, report, marked)
    write_pictures(report.parent, parts)
    write_atomically(report, render(parts).encode(errors="replace"))
    result.report = report


def _marked_note(result: ProjectResult, report: Path) -> tuple[bytes, Document]:
    """The note's bytes as they are now, and the note as it should be."""
    note = result.project.note
    document = read(note)
    original = document.text.encode()
    if unsaved_in_emacs(note):
        obstacle: str | None = "has unsaved changes in Emacs, so it was not marked; save it and run again"
    else:
        obstacle = None if os.access(note, os.W_OK) else "is read-only, so it was not marked"
    return original, _marked(result, report, document, obstacle)


def _marked(result: ProjectResult, report: Path, note: Document, obstacle: str | None) -> Document:
    for chosen in result.criteria:
        chosen.marked = None
    notices = [f"{short_path(note.path)} {obstacle}"] if obstacle else mark(note, result, report)
    result.notices += (notice for notice in notices if notice not in result.notices)
    return parse(note.text, note.path)


def _link_to_note(result: ProjectResult, files: list[Tangled], note: Document) -> None:
    """Find the line of the note behind each fracture's source line, if that file is tangled as it was tested."""
    folder = result.project.path
    assert folder
    wanted = [fracture.source for chosen in result.criteria for fracture in chosen.fractures if fracture.source]
    try:
        tested = {file.path: file.content for file in files}
        current = (
            [file for file in files_inside(folder, note) if file.content == tested.get(file.path)] if wanted else []
        )
    except NoteError:
        return
    for source in wanted:
        origins = (file.note_line(source.line) for file in current if name_in(folder, file.path) == source.file)
        source.note_line = next(origins, None)


def _parts(result: ProjectResult, report: Path, note: Document) -> list[ProjectJson]:
    """The report's parts: this project's anew, on top of what earlier runs left."""
    project, projects = result.project, projects_in(note, CATALOGUE)
    location = os.path.relpath(project.note, report.parent)
    own: ProjectJson = {
        **result.to_json(),
        "note": location,
        "path": "..",
        "exclude": shlex.join(project.exclude),
        "report": None,
    }
    for criterion, chosen in zip(own["criteria"], result.criteria, strict=True):
        criterion["occurrence"] = chosen.criterion.occurrence
    parts: list[ProjectJson] = []
    for part in saved_parts(report):
        if (part["note"], part["name"]) == (location, project.name):
            parts.append(own | {"criteria": part["criteria"] + own["criteria"]})
        elif (report.parent / part["note"]).exists():
            parts.append(part)
    if not any((part["note"], part["name"]) == (location, project.name) for part in parts):
        parts.append(own)
    by_name = {other.name: other for other in projects} | {project.name: counterpart(project, projects) or project}
    return [
        as_in_note(part, by_name[part["name"]]) if part["note"] == location else part
        for part in parts
        if part["note"] != location or part["name"] in by_name
    ]
