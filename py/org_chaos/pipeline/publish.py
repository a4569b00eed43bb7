"""Putting results on disk. The report comes first, so that no keyword ever changes without it."""

import os
import shlex
from pathlib import Path

from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.files import exclusive, write_atomically
from org_chaos.org.document import Document
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import parse, read
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.marks import counterpart, mark
from org_chaos.pipeline.scan import CATALOGUE
from org_chaos.pipeline.settings import files_inside, name_in
from org_chaos.plan.discover import projects_in
from org_chaos.plan.project import Project
from org_chaos.report.org import render
from org_chaos.report.results import Json, ProjectResult
from org_chaos.report.saved import saved_parts


def report_path(folder: Path) -> Path:
    return folder / "docs" / "Chaos_Report.org"


def obstacles(folder: Path) -> tuple[Problem, ...]:
    """Why no report can be written for the project in this folder."""
    report = report_path(folder)
    if os.path.lexists(report.parent) and not report.parent.is_dir():
        return (Problem("the report belongs in a folder of this name; move the file away", report.parent),)
    try:
        saved_parts(report)
    except NoteError as error:
        return error.problems
    return ()


def publish(result: ProjectResult, files: list[Tangled]) -> None:
    project = result.project
    assert project.path
    report = writing = report_path(project.path)
    try:
        report.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(report, project.note):
            # The note is marked in memory first, so that the report's links have the lines as they will be.
            original, marked = _marked_note(result, report)
            _link_to_note(result, files, marked)
            write_atomically(report, render(_parts(result, report, marked)).encode(errors="replace"))
            result.report, writing = report, project.note
            if project.note.read_bytes() != original or unsaved_in_emacs(project.note):
                original, marked = _marked_note(result, report)
            if marked.text.encode() != original:
                write_atomically(project.note, marked.text.encode())
    except (OSError, UnicodeError) as error:
        for chosen in result.criteria:
            chosen.marked = None
        raise NoteError(Problem(f"cannot write this file: {getattr(error, 'strerror', error)}", writing)) from None


def _marked_note(result: ProjectResult, report: Path) -> tuple[bytes, Document]:
    """The note's bytes as they are now, and the note as it should be."""
    note = result.project.note
    document = read(note)
    original = document.text.encode()
    for chosen in result.criteria:
        chosen.marked = None
    if unsaved_in_emacs(note):
        notices = [f"{short_path(note)} has unsaved changes in Emacs, so it was not marked; save it and run again"]
    elif not os.access(note, os.W_OK):
        notices = [f"{short_path(note)} is read-only, so it was not marked"]
    else:
        notices = mark(document, result, report)
    result.notices += (notice for notice in notices if notice not in result.notices)
    return original, parse(document.text, note)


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


def _parts(result: ProjectResult, report: Path, note: Document) -> list[Json]:
    """The report's parts: this project's anew, on top of what earlier runs left."""
    project, projects = result.project, projects_in(note, CATALOGUE)
    location = os.path.relpath(project.note, report.parent)
    own: Json = result.to_json() | {
        "note": location,
        "path": "..",
        "exclude": shlex.join(project.exclude),
        "report": None,
    }
    for criterion, chosen in zip(own["criteria"], result.criteria, strict=True):
        criterion["occurrence"] = chosen.criterion.occurrence
    parts = []
    for part in saved_parts(report):
        if (part["note"], part["name"]) == (location, project.name):
            parts.append(own | {"criteria": part["criteria"] + own["criteria"]})
        elif (report.parent / part["note"]).exists():
            parts.append(part)
    if not any((part["note"], part["name"]) == (location, project.name) for part in parts):
        parts.append(own)
    by_name = {other.name: other for other in projects} | {project.name: counterpart(project, projects) or project}
    return [
        _as_in_note(part, by_name[part["name"]]) if part["note"] == location else part
        for part in parts
        if part["note"] != location or part["name"] in by_name
    ]


def _as_in_note(part: Json, project: Project) -> Json:
    """With the latest result of each criterion that the note still has, at its present line."""
    latest = {(criterion["title"], criterion["occurrence"]): criterion for criterion in part["criteria"]}
    kept = [latest[c.identity] | {"line": c.line} for c in project.criteria if c.identity in latest]
    return part | {"criteria": kept}
