"""What a verdict changes in a note."""

import os
from pathlib import Path

from org_chaos.core.verdict import Fractured, Held, Inconclusive, Verdict
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import short_path
from org_chaos.org.document import Document, Heading
from org_chaos.org.edit import Editor, UnsafeEdit
from org_chaos.org.repeaters import repeats
from org_chaos.pipeline.results_block import renew
from org_chaos.report.quoting import file_link
from org_chaos.report.results import ProjectResult
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Criterion, Project

VERDICT, BASIS, MARKED, REPORT = "CHAOS_VERDICT", "CHAOS_BASIS", "CHAOS_MARKED", "CHAOS_REPORT"


def counterpart(project: Project, projects: list[Project]) -> Project | None:
    """The same project in a later version of its note."""
    alike = [other for other in projects if (other.name, other.path) == (project.name, project.path)]
    return min(alike, key=lambda other: abs(other.line - project.line), default=None)


def mark(document: Document, result: ProjectResult, report: Path, sets_keywords: bool = True) -> list[str]:
    """Change the text of a freshly read note, and say what had to be left alone."""
    project = counterpart(result.project, projects_in(document, CATALOGUE))
    if not project:
        return ["the project left its note during the run, so nothing was marked"]
    editor, notices = Editor(document), []
    headings = {heading.line: heading for heading in document.root.subtree()}
    current = {criterion.identity: criterion for criterion in project.criteria}
    properties: dict[Heading, dict[str, str | None]] = {}
    for chosen in result.criteria:
        tested, verdict = chosen.criterion, chosen.verdict
        if not verdict or chosen.leaves_last_result or not (tested.experiments or tested.strays) or not tested.keyword:
            continue
        criterion = current.get(tested.identity)
        if not criterion or _is_edited(criterion, tested):
            notices.append(f'"{tested.title}" was edited during the run, so it was left alone')
        elif chosen.is_unfinished and not document.is_done(headings[criterion.line]):
            continue
        elif repeats(document, heading := headings[criterion.line]):
            notices.append(f'"{tested.title}" repeats, so it was left alone')
        else:
            keyword, properties[heading] = _changes(document, heading, verdict)
            if sets_keywords:
                editor.set_keyword(heading, keyword)
            renew(editor, document, criterion, chosen)
            chosen.marked = keyword if keyword != heading.keyword else None
    link = file_link(os.path.relpath(report, document.path.parent))
    if properties or not any(chosen.is_unfinished for chosen in result.criteria):
        properties.setdefault(headings[project.line], {})[REPORT] = link
    for heading, values in properties.items():
        editor.set_properties(heading, values)
    try:
        editor.finish()
    except UnsafeEdit:
        for chosen in result.criteria:
            chosen.marked = None
        harm = "that would have changed its headings beyond their keywords; set them by hand from the report"
        return [f"{short_path(document.path)} was not marked, because {harm}"]
    return notices


def _is_edited(now: Criterion, tested: Criterion) -> bool:
    blocks = [([each.placeless for each in own.experiments], len(own.strays)) for own in (now, tested)]
    return blocks[0] != blocks[1]


def _changes(document: Document, heading: Heading, verdict: Verdict) -> tuple[str, dict[str, str | None]]:
    assert heading.keyword
    sequence, is_done = document.sequence_of(heading.keyword), document.is_done(heading)
    todo = next(iter(sequence.open), heading.keyword)
    plain: dict[str, str | None] = {VERDICT: verdict.name, BASIS: None}
    if isinstance(verdict, Held) and sequence.done:
        done = sequence.done[0]
        return done, plain | {BASIS: ", ".join(verdict.evidence.basis) or None} | ({} if is_done else {MARKED: done})
    if isinstance(verdict, Inconclusive) and verdict.system_only and is_done:
        return heading.keyword, {}
    reopens = isinstance(verdict, Fractured) or (is_done and heading.get(MARKED))
    return todo if reopens else heading.keyword, plain | {MARKED: None}
