"""Where a project's report is, and what an earlier run left in it."""

import os
from pathlib import Path

from org_chaos.errors import NoteError, Problem
from org_chaos.report.format import (
    CriterionJson,
    ProjectJson,
)
from org_chaos.report.saved import saved_parts
from org_chaos.spec.project import Project


def report_path(folder: Path) -> Path:
    return folder / "docs" / "Chaos_Report.org"


def note_of(report: Path, part: ProjectJson) -> Path:
    return Path(os.path.abspath(report.parent / part["note"]))


def last_results(project: Project) -> list[CriterionJson]:
    """What the report says of the project's criteria, if there is one."""
    if not project.path:
        return []
    report = report_path(project.path)
    try:
        parts = [part for part in saved_parts(report) if part["name"] == project.name]
    except NoteError:
        return []
    own = (part for part in parts if os.path.realpath(note_of(report, part)) == os.path.realpath(project.note))
    return [criterion for part in own for criterion in as_in_note(part, project)["criteria"]]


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


def as_in_note(part: ProjectJson, project: Project) -> ProjectJson:
    """With the latest result of each criterion that the note still has, at its present line."""
    latest = {(criterion["title"], criterion["occurrence"]): criterion for criterion in part["criteria"]}
    kept = (criterion for criterion in project.criteria if criterion.identity in latest)
    attacked = {identity for identity, criterion in latest.items() if criterion["experiments"]}
    return {
        **part,
        "criteria": [{**latest[criterion.identity], "line": criterion.line} for criterion in kept],
        "strays": list(project.strays),
        "untested": sum(not criterion.experiments for criterion in project.criteria),
        "not_run": sum(bool(each.experiments) and each.identity not in attacked for each in project.criteria),
    }
