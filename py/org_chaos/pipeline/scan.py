"""Finding notes and their projects. Nothing is run or written here."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem, in_order, short_path, suggest
from org_chaos.org.parse import read, setup_file
from org_chaos.pipeline.notes import Place, default_folder, notes_in
from org_chaos.report.results import CriterionResult, ProjectResult, Results
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Project

_MARK_IN_ANY_CASE = re.compile(rb":(?:build\+?:|(?<=#\+build:)|(?<=#\+property:)[ \t]*build)")
_SETUP_FILE = re.compile(rb"#\+setupfile:([^\r\n]*)")


def scan(*paths: Place, notes: Place | None = None) -> Results:
    """List the projects in notes or folders of notes, whether each is ready, and their criteria."""
    problems: list[Problem] = []
    projects = select(paths, notes, problems)
    problems += (problem for project in projects for problem in project.problems)
    return Results([with_last_results(unrun(project)) for project in projects], in_order(problems), tested=False)


def with_last_results(result: ProjectResult) -> ProjectResult:
    project = result.project
    if project.path and os.path.exists(f"{project.path}/docs/Chaos_Report.org"):
        from org_chaos.pipeline.freshness import Freshness  # Most notes of a large folder have never been run.

        previous = Freshness(project, read(project.note)).previous()
        for chosen in result.criteria:
            if last := previous.get(chosen.criterion.identity):
                chosen.last_verdict, chosen.changes = last.result["verdict"], last.changes
                chosen.record = last.record
    return result


def unrun(project: Project) -> ProjectResult:
    return ProjectResult(project, [CriterionResult(criterion) for criterion in project.criteria])


def select(targets: Iterable[Place], notes: Place | None, problems: list[Problem]) -> list[Project]:
    """The projects that the targets mean, each a note, a folder of notes or a project's name.

    A note that cannot be read is added to `problems`; a target that means nothing raises `NoteError`.
    """
    chosen: dict[tuple[Path, int], Project] = {}
    wrong: list[Problem] = []
    for target in list(targets) or [default_folder(notes)]:
        try:
            chosen |= {(project.note, project.line): project for project in _meant_by(target, notes, problems)}
        except NoteError as error:
            wrong += error.problems
    if wrong:
        raise NoteError(*wrong, *problems)
    return list(chosen.values())


def _meant_by(target: Place, notes: Place | None, problems: list[Problem]) -> list[Project]:
    name, is_note = str(target), str(target).lower().endswith(".org")
    found = list(_projects(notes_in(target), problems)) if os.path.exists(target) else []
    if found or (os.path.isfile(target) and is_note) or (os.path.isdir(target) and isinstance(target, os.PathLike)):
        return found
    # A project's folder may have the project's name.
    folder = default_folder(notes)
    known = list(_projects(notes_in(folder), []))
    named = [project for project in known if project.name.casefold() == name.casefold()]
    if len(named) > 1:
        message = f'{len(named)} projects are named "{name}"; give the note instead, or rename one with :PROJECT:'
        raise NoteError(*(Problem(message, project.note, project.line or 1) for project in named))
    if named or os.path.exists(target):
        return named
    if is_note or os.sep in name:
        near = suggest(name, map(short_path, notes_in(Path(target).parent))) if Path(target).parent.is_dir() else ""
        raise NoteError(Problem(f"there is no such note or folder{near and '; '}{near}", Path(target)))
    near = suggest(name, (project.name for project in known))
    raise NoteError(Problem(f'no project is named "{name}" in {short_path(folder)}; {near}'))


def _projects(notes: Iterable[str], problems: list[Problem]) -> Iterator[Project]:
    setup_files: dict[str, bool] = {}
    for note in notes:
        try:
            if may_hold_a_mark(note, setup_files):
                yield from projects_in(read(Path(note)), CATALOGUE)
        except NoteError as error:
            problems += error.problems


def may_hold_a_mark(path: str, setup_files: dict[str, bool]) -> bool:
    """Most notes are about other things, and a search is far cheaper than a parse."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.readall()
    except OSError:
        return True  # The parse will say why.
    lowered = data.lower()
    if b"\0" in data[:4] or (b"build" in lowered and (b"BUILD" in data or _MARK_IN_ANY_CASE.search(lowered))):
        return True
    for keyword in _SETUP_FILE.finditer(lowered) if b"#+setupfile:" in lowered else ():
        if not (name := data[keyword.start(1) : keyword.end(1)].strip()).isascii():
            return True
        if (setup := setup_file(path, name.decode())) not in setup_files:
            setup_files[setup] = True  # What a cycle gets.
            setup_files[setup] = os.path.isfile(setup) and may_hold_a_mark(setup, setup_files)
        if setup_files[setup]:
            return True
    return False
