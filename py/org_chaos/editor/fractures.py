"""The fracture at point: the one around it in a report, or the worst of the criterion around it in a note."""

import os

from org_chaos.editor.blocks import verdict_text
from org_chaos.editor.request import Reply, Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Document
from org_chaos.pipeline.regression import regression
from org_chaos.pipeline.reports import last_results, note_of, report_path
from org_chaos.pipeline.single import fractures_in, place_to_keep, run_block
from org_chaos.report.saved import saved_parts
from org_chaos.spec.discover import projects_in


def replay(request: Request) -> Reply:
    report, name = _at_point(request)
    kept = place_to_keep(name)
    verdict = run_block(report, fractures_in(report)[name].line, request.settings, kept, request.permit)
    text = f"{name} {'breaks again' if verdict.name == 'fractured' else 'did not break'}: {verdict_text(verdict)}"
    return {"text": text, "folder": f"{kept}/project" if os.path.isdir(kept) else None}  # A model leaves no files.


def keep(request: Request) -> Reply:
    """What to insert where, to keep the fracture as an experiment of its criterion."""
    report, name = _at_point(request)
    for part in saved_parts(report.path):
        for saved, fracture in ((c, f) for c in part["criteria"] for f in c["fractures"] if f["id"] == name):
            note = request.document(note_of(report.path, part))
            criteria = (c for p in projects_in(note, CATALOGUE) if p.name == part["name"] for c in p.criteria)
            if criterion := next((c for c in criteria if c.identity == (saved["title"], saved["occurrence"])), None):
                block = regression(note, criterion, fracture, fractures_in(report)[name])
                return {"file": str(note.path), **block._asdict()}
    raise NoteError(Problem("the note no longer has the criterion of this fracture; actuate again", report.path))


def _at_point(request: Request) -> tuple[Document, str]:
    here = request.document()
    if fractures := fractures_in(here):
        name = here.inherited(here.heading_at(request.line), "CUSTOM_ID")
        if name not in fractures and len(fractures) > 1:
            raise NoteError(Problem("there is no fracture here; go to one of the 💥 headings", here.path, request.line))
        return here, name if name in fractures else next(iter(fractures))
    project, criterion = request.criterion(here)
    for saved in last_results(project):
        if project.path and saved["line"] == criterion.line and saved["fractures"]:
            report, name = request.document(report_path(project.path)), saved["fractures"][0]["id"]
            if name in fractures_in(report):
                return report, name
    raise NoteError(Problem("the report has no fracture of this criterion", here.path, criterion.line))
