"""Putting results on disk. The report comes first, so that no keyword ever changes without it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.files import exclusive, write_atomically
from org_chaos.fs.fingerprints import stamp
from org_chaos.org.document import Document
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import parse, read
from org_chaos.pipeline import memory
from org_chaos.pipeline.dependencies import subject
from org_chaos.pipeline.marks import mark
from org_chaos.pipeline.parts import parts_of
from org_chaos.pipeline.reports import report_path
from org_chaos.pipeline.reuse import note_passing
from org_chaos.report.format import ProjectJson
from org_chaos.report.results import ProjectResult
from org_chaos.report.saved import pack

Marking = Literal["all", "properties", "read-only", "done"]
"""What of a note in an editor is ours to change. With `properties`, the editor sets the keywords itself."""


def publish(result: ProjectResult) -> None:
    note = result.project.note
    with _turn_to_write(result) as report:
        # The note is marked in memory first, so that the report's links have the lines as they will be.
        original, marked = _marked_note(result, report)
        _write_report(result, report, marked)
        if note.read_bytes() != original or unsaved_in_emacs(note):
            original, marked = _marked_note(result, report)
        if marked.text.encode() != original:
            write_atomically(note, marked.text.encode())


def publish_for_editor(result: ProjectResult, note: Document, marking: Marking) -> Document:
    """Write the report, and give the note as it should be. The editor that holds the note makes the changes."""
    with _turn_to_write(result) as report:
        if marking != "done":
            obstacle = "is read-only, so it was not marked" if marking == "read-only" else None
            note = _marked(result, report, note, obstacle, sets_keywords=marking == "all")
        _write_report(result, report, note)
    return note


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


def _write_report(result: ProjectResult, report: Path, marked: Document) -> None:
    _keep_records(result)
    parts = parts_of(result, report, marked)
    location = os.path.relpath(result.project.note, report.parent)
    own = next(part for part in parts if (part["note"], part["name"]) == (location, result.project.name))
    result.take_from_report(own)
    # Loading the templates would take longer than all the rest of a run that reuses everything.
    if result.has_run or memory.recall("report", str(report)) != [_digest(parts, report)]:
        from org_chaos.pipeline.pictures import write_pictures
        from org_chaos.report.org import render

        write_pictures(report.parent, parts)
        write_atomically(report, render(parts).encode(errors="replace"))
        memory.store([_digest(parts, report)], "report", str(report))
    result.report = report


def _digest(parts: list[ProjectJson], report: Path) -> str:
    criteria = [criterion for part in parts for criterion in part["criteria"]]
    places = [(each.get("search"), [fracture["source"] for fracture in each["fractures"]]) for each in criteria]
    return memory.digest(pack(parts), places, [part["strays"] for part in parts], stamp(str(report)))


def _keep_records(result: ProjectResult) -> None:
    for chosen in result.criteria:
        if chosen.rests_on and not chosen.reused and not chosen.leaves_last_result:
            memory.store_json(chosen.record, *subject(result.project, chosen.criterion.identity))
    if result.tests_passed_on:
        note_passing(result.project, result.tests_passed_on)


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


def _marked(
    result: ProjectResult, report: Path, note: Document, obstacle: str | None, sets_keywords: bool = True
) -> Document:
    for chosen in result.criteria:
        chosen.marked = None
    notices = [f"{short_path(note.path)} {obstacle}"] if obstacle else mark(note, result, report, sets_keywords)
    result.notices += (notice for notice in notices if notice not in result.notices)
    return parse(note.text, note.path)
