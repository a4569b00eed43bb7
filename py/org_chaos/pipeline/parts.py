"""The parts of a report: one project's new results on top of what earlier runs left, as the notes are now."""

import os
import shlex
from collections import Counter
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError
from org_chaos.org.document import Document
from org_chaos.org.parse import read
from org_chaos.pipeline.freshness import Freshness
from org_chaos.pipeline.marks import counterpart
from org_chaos.pipeline.places import note_line
from org_chaos.pipeline.reports import as_in_note, note_of
from org_chaos.report.format import CriterionJson, ProjectJson
from org_chaos.report.results import ProjectResult
from org_chaos.report.saved import saved_parts
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Project

_SAME_TIME, _NOISE = 2, 0.05  # Times within this factor, and these seconds more, differ only by noise.


def parts_of(result: ProjectResult, report: Path, note: Document) -> list[ProjectJson]:
    project, location = result.project, os.path.relpath(result.project.note, report.parent)
    parts = saved_parts(report)
    earlier = next((part for part in parts if (part["note"], part["name"]) == (location, project.name)), None)
    own = _merged(result, location, earlier)
    located: list[ProjectJson] = []
    for part in [own if part is earlier else part for part in parts] if earlier else [*parts, own]:
        if part is own:
            located.append(_located(own, counterpart(project, projects_in(note, CATALOGUE)) or project, note))
        elif (report.parent / part["note"]).exists():
            located += _carried(part, note if part["note"] == location else note_of(report, part))
    return located


def _merged(result: ProjectResult, location: str, saved: ProjectJson | None) -> ProjectJson:
    own = result.to_json()
    earlier, confinement = (saved["criteria"], saved["confinement"]) if saved else ([], None)
    last = {(criterion["title"], criterion["occurrence"]): criterion for criterion in earlier}
    keeps_drafts = any(chosen.reused and not chosen.criterion.keyword for chosen in result.criteria)
    for criterion, chosen in zip(own["criteria"], result.criteria, strict=True):
        criterion["occurrence"] = chosen.criterion.occurrence
        if chosen.verdict and (old := last.get(chosen.criterion.identity)):
            _keep_times(criterion, old)
            if keeps_drafts and "drafts" in old:  # They come from a run of the tests.
                criterion["drafts"], criterion["draft_remarks"] = old["drafts"], old["draft_remarks"]
    pairs = zip(own["criteria"], result.criteria, strict=True)
    new = [criterion for criterion, chosen in pairs if chosen.verdict and not chosen.leaves_last_result]
    own["confinement"] = own["confinement"] if result.has_run else confinement
    return {
        **own,
        "note": location,
        "path": "..",
        "exclude": shlex.join(result.project.exclude),
        "criteria": earlier + new,
    }


def _keep_times(new: CriterionJson, old: CriterionJson) -> None:
    """So that a second run with the same results leaves the report as it is."""
    for tried, before in zip(new["coverage"], old["coverage"], strict=False):
        now, then = tried["recovery"], before["recovery"]
        if now and then and tried["fault"] == before["fault"]:
            pairs = (sorted((now[key], then[key])) for key in now)
            if all(more <= _SAME_TIME * less + _NOISE for less, more in pairs):
                tried["recovery"] = then


def _carried(part: ProjectJson, note: Document | Path) -> list[ProjectJson]:
    """Nothing if its project has gone."""
    try:
        note = note if isinstance(note, Document) else read(note)
    except NoteError:
        return [part]
    projects = [project for project in projects_in(note, CATALOGUE) if project.name == part["name"]]
    return [_located(part, project, note) for project in projects[:1]]


def _located(part: ProjectJson, project: Project, note: Document) -> ProjectJson:
    part = as_in_note(part, project)
    titles = Counter(" ".join(heading.plain_title.casefold().split()) for heading in note.root.subtree())
    freshness = Freshness(project, note)
    previous = freshness.previous(part["criteria"]) if project.path else {}
    for criterion in part["criteria"]:
        heading = note.heading_at(criterion["line"])
        is_unique = heading.plain_title and titles[" ".join(heading.plain_title.casefold().split())] == 1
        criterion["search"] = (
            f"*{heading.plain_title}" if is_unique else str(criterion["line"] if heading.level else "")
        )
        last = previous.get((criterion["title"], criterion["occurrence"]))
        criterion["changes"] = last.changes if last else []
        criterion["stale"] = bool(criterion["changes"])
        for source in filter(None, (fracture["source"] for fracture in criterion["fractures"])):
            source["note_line"] = note_line(project, freshness.files or [], source) if project.path else None
    return part
