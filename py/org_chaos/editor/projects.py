"""The list of projects, and telling which have changed. Nothing is run here."""

import os
from collections import Counter

from org_chaos.editor import finding
from org_chaos.editor.request import Reply, Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem, in_order
from org_chaos.org.document import Document
from org_chaos.pipeline import memory
from org_chaos.pipeline.freshness import Freshness
from org_chaos.pipeline.point import project_at
from org_chaos.pipeline.reports import last_results, report_path
from org_chaos.pipeline.settings import files_inside
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Project


def overview(request: Request) -> Reply:
    problems: list[Problem] = []
    own = finding.own(request) or finding.around(request)
    listed = {(os.path.realpath(project.note), project.line) for project in own}
    others = [p for p in finding.in_folder(request, problems) if (os.path.realpath(p.note), p.line) not in listed]
    notes = {note: request.document(note) for note in {project.note for project in own + others}}
    rows = [_row(project, notes[project.note]) for project in own + others]
    return {"projects": rows, "problems": list(map(str, in_order(problems)))}


def ready_at(request: Request) -> str | None:
    project = project_at(request.document(), request.line)
    return project.name if project and project.ready else None


def news(request: Request) -> list[int]:
    """The lines of the projects that have become ready, or whose blocks have changed, since anybody last asked."""
    note = request.document()
    projects = {_fingerprint(note, project): project for project in projects_in(note, CATALOGUE) if project.ready}
    seen = memory.recall(*_seen_in(note))
    memory.store(list(projects), *_seen_in(note))
    return [project.line or 1 for fingerprint, project in projects.items() if fingerprint not in seen]


def see(note: Document, project: Project) -> None:
    """A project that was just actuated is no news."""
    fingerprint = _fingerprint(note, project)
    of_name = fingerprint.partition(":")[0]
    others = [seen for seen in memory.recall(*_seen_in(note)) if not seen.startswith(of_name)]
    memory.store([*others, fingerprint], *_seen_in(note))


def _seen_in(note: Document) -> tuple[str, str]:
    return "seen", os.path.realpath(note.path)


def _fingerprint(note: Document, project: Project) -> str:
    """A digest of its name, a colon, and one of all that it runs. Nothing that a run writes is part of this."""
    assert project.path
    try:
        files = files_inside(project.path, note)
    except NoteError:
        files = []
    woven = [part for file in files for parts in file.references.values() for part in parts]
    code = [(file.path, [block.code for block in file.blocks]) for file in files], [part.code for part in woven]
    experiments = [
        (experiment.written, experiment.model and [row.to_keys() for row in experiment.model.rows])
        for criterion in project.criteria
        for experiment in criterion.experiments
    ]
    return f"{memory.digest(project.name)}:{memory.digest(project.test, experiments, code)}"


def _row(project: Project, note: Document) -> Reply:
    results = last_results(project)
    stale = {identity for identity, last in Freshness(project, note).previous(results).items() if last.changes}
    verdicts = Counter("stale" if (each["title"], each["occurrence"]) in stale else each["verdict"] for each in results)
    worst_first = [name for name in ("fractured", "inconclusive", "stale", "held", "untested") if verdicts[name]]
    done = {heading.line for heading in note.root.subtree() if note.is_done(heading)}
    return {
        "name": project.name,
        "file": str(project.note),
        "line": project.line or 1,
        "reason": project.waiting or next((f"line {p.line}: {p.message}" for p in project.problems), None),
        "done": sum(criterion.line in done for criterion in project.criteria if criterion.keyword),
        "criteria": sum(bool(criterion.keyword) for criterion in project.criteria),
        "verdict": next(iter(worst_first), None),
        "result": ", ".join(f"{verdicts[name]} {name}" for name in worst_first),
        "report": str(report_path(project.path)) if project.path and verdicts else None,
    }
