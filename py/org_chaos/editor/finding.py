"""Which project the user means, from wherever they are."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from org_chaos.editor.request import Reply, Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.pipeline import memory
from org_chaos.pipeline.notes import default_folder, notes_in
from org_chaos.pipeline.point import project_at
from org_chaos.pipeline.reports import note_of, report_path
from org_chaos.pipeline.scan import may_hold_a_mark, select
from org_chaos.report.saved import saved_parts
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Project

_LAST = "last project"


def names(request: Request) -> Reply:
    """Every project's name, and the one to offer."""
    at_point = project_at(request.document(), request.line) if request.fields.get("file") else None
    near = [*own(request), *around(request), *_last(request)]
    try:
        found = near + in_folder(request, [])
    except NoteError:
        if not (found := near):
            raise
    if not found:
        remedy = "give a heading a BUILD property, or run `org-chaos init` in the project's folder"
        raise NoteError(Problem(f"no project is in or around {request.fields['notes']}; {remedy}"))
    default = at_point or next(iter(near), None)
    return {"names": list(dict.fromkeys(each.name for each in found)), "default": default and default.name}


def named(request: Request) -> Project:
    """The nearest project of that name: in the current note, around the current file, or in the folder of notes."""
    name, problems, known = request.fields["name"] or "", list[Problem](), list[Project]()
    places: list[Callable[[Request], list[Project]]] = [own, around, lambda _: in_folder(request, problems), _last]
    for place in places:
        try:
            known += place(request)
        except NoteError as error:
            problems += error.problems
        found = [project for project in known if project.name.casefold() == name.casefold()]
        if len(found) > 1 and place is not around:
            message = f'{len(found)} projects are named "{name}"; visit the note first, or rename one with :PROJECT:'
            raise NoteError(*(Problem(message, project.note, project.line or 1) for project in found))
        if found:
            return found[0]
    near = suggest(name, (project.name for project in known))
    raise NoteError(Problem(f'no project is named "{name}" in {request.fields["notes"]}; {near}'), *problems)


def remember(project: Project) -> None:
    memory.store_json([str(project.note), project.name], _LAST)


def own(request: Request) -> list[Project]:
    """The projects of the current note, or those that the current report is about."""
    if not request.fields.get("file"):
        return []
    if request.file == report_path(request.file.parent.parent):
        return _in_report(request, request.file)
    return projects_in(request.document(), CATALOGUE)


def around(request: Request) -> list[Project]:
    """Those whose folder holds the current file or folder, or whose note it is. The innermost comes first."""
    if not (place := request.fields.get("place")):
        return []
    here = Path(os.path.realpath(place))
    found = [*reported(request, here), *_last(request)]
    found += (project for note in _notes_near(request, here) for project in _projects(request, note))
    folders = ((project, Path(os.path.realpath(project.path))) for project in found if project.path)
    holding = {
        (note, project.line): (note != here, -len(folder.parts), number, project)
        for number, (project, folder) in reversed(list(enumerate(folders)))
        if (note := Path(os.path.realpath(project.note))) == here or here.is_relative_to(folder)
    }
    return [ranked[-1] for ranked in sorted(holding.values(), key=lambda ranked: ranked[:3])]


def reported(request: Request, place: Path) -> list[Project]:
    """Those that have a report in that folder, or in one above it."""
    return [project for folder in (place, *place.parents) for project in _in_report(request, report_path(folder))]


def in_folder(request: Request, problems: list[Problem]) -> list[Project]:
    folder = default_folder(request.fields["notes"])
    found = [project for project in select([folder], None, problems) if request.text(project.note) is None]
    for file in request.open_files:
        if file.is_relative_to(folder) or Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder)):
            found += projects_in(request.document(file), CATALOGUE)
    return found


def _notes_near(request: Request, here: Path) -> Iterator[Path]:
    """The open ones, those of `org-chaos-notes`, and those on the way up to the top of the repository."""
    yield from map(Path, request.fields.get("open_notes") or ())
    paths = list(notes_in(request.fields["notes"])) if request.fields.get("has_notes") else []
    for folder in (here, *here.parents):
        paths += [*map(str, sorted(folder.glob("[!.]*.org"))), *notes_in(folder / "notes")]
        if folder == Path.home() or os.path.exists(folder / ".git"):
            break
    yield from (Path(path) for path in paths if os.path.isfile(path) and may_hold_a_mark(path, {}))


def _last(request: Request) -> list[Project]:
    match memory.recall_json(_LAST):
        case [str(note), name]:
            return [project for project in _projects(request, Path(note)) if project.name == name]
    return []


def _in_report(request: Request, report: Path) -> list[Project]:
    try:
        parts = saved_parts(report) if os.path.isfile(report) else []
    except NoteError:
        return []
    return [each for part in parts for each in _projects(request, note_of(report, part)) if each.name == part["name"]]


def _projects(request: Request, note: Path) -> list[Project]:
    try:
        return projects_in(request.document(note), CATALOGUE)
    except NoteError:
        return []
