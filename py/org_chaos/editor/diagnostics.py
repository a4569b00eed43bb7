"""What the last results say about the lines of a note, a report or a source file. Nothing is run here."""

import os
from collections.abc import Iterator
from pathlib import Path

from org_chaos.editor.finding import reported
from org_chaos.editor.request import Reply, Request
from org_chaos.org.document import Document
from org_chaos.pipeline.freshness import Freshness
from org_chaos.pipeline.places import line_in, note_line, path_of
from org_chaos.pipeline.reports import report_path
from org_chaos.report.format import FractureJson
from org_chaos.report.phrases import stray, why_stale
from org_chaos.spec.project import Project


def in_note(note: Document, project: Project) -> Iterator[Reply]:
    yield from (_mark(line, "warning", stray(line)) for line in project.strays)
    freshness = Freshness(project, note)
    for last in freshness.previous().values():
        result = last.result
        if last.changes:
            yield _mark(
                result["line"], "warning", f"stale: {result['verdict']} last time, but {why_stale(last.changes)}"
            )
        for fracture in result["fractures"]:
            if (source := fracture["source"]) and (line := note_line(project, freshness.files or [], source)):
                yield _fracture(line, fracture, bool(last.changes))


def in_file(request: Request) -> list[Reply]:
    """For any other file in a project's folder, and for its report."""
    path, marks = os.path.realpath(request.file), list[Reply]()
    text = request.text(request.file) or ""
    for project in reported(request, Path(path)):
        assert project.path
        is_report = path == os.path.realpath(report_path(project.path))
        name = os.path.relpath(path, os.path.realpath(project.path))
        for last in Freshness(project, request.document(project.note)).previous().values():
            result = last.result
            if last.changes and (is_report or (("file", name) in last.changes and result["verdict"] == "held")):
                said = f'stale: "{result["title"]}" {result["verdict"]} last time, but {why_stale(last.changes)}'
                marks.append(_mark(1, "warning", said))
            for fracture in result["fractures"]:
                source = fracture["source"]
                if source and path_of(project, source) == path and (line := line_in(text, source)):
                    marks.append(_fracture(line, fracture, bool(last.changes)))
    return marks


def _fracture(line: int, fracture: FractureJson, is_stale: bool) -> Reply:
    said = f"{fracture['title']}. {fracture['explanation']}"
    return _mark(line, "warning", f"stale: last time, {said}") if is_stale else _mark(line, "error", said)


def _mark(line: int, kind: str, message: str) -> Reply:
    return {"line": max(line, 1), "type": kind, "message": message}
