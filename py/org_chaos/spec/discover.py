"""Finding the projects of a note, and their criteria."""

import re
import shlex
from collections import Counter
from collections.abc import Container, Iterator

from org_chaos.errors import NoteError, Problem, in_order
from org_chaos.org.document import Document, Heading, Property
from org_chaos.spec.blocks import BlockReader, is_chaos
from org_chaos.spec.folders import folder_problem, project_folder
from org_chaos.spec.project import Criterion, Project
from org_chaos.spec.strays import strays, with_unclaimed
from org_chaos.spec.validate import Catalogue, build

READY = ("", "t", "yes", "true", "ready", "done", "passed")
NOT_READY = ("nil", "no", "false", "wip", "todo", "failed", "blocked")
GAUNTLET = "The Chaos Gauntlet"

_PHASE = re.compile(r"phase +\w+ *:", re.IGNORECASE)

Marks = dict[Heading, dict[Heading, Property]]
"""For each project's heading, its BUILD marks by the heading that bears them: itself, or one of its phases."""


def projects_in(document: Document, catalogue: Catalogue) -> list[Project]:
    marks: Marks = {}
    for heading in document.live_headings():
        if mark := _mark(document, heading):
            owner = heading.parent if heading.parent and _PHASE.match(_name(heading)) else heading
            marks.setdefault(owner, {})[heading] = mark
    projects = [_project(document, owner, marks, catalogue) for owner in sorted(marks, key=lambda owner: owner.line)]
    return with_unclaimed(document, projects)


def _name(heading: Heading) -> str:
    # BUILD may be a keyword of the user's Emacs, which the note does not declare.
    return heading.plain_title if heading.keyword else heading.plain_title.removeprefix("BUILD ").strip()


def _mark(document: Document, heading: Heading) -> Property | None:
    if stated := document.own(heading, "BUILD"):
        return stated
    if heading is document.root and (keyword := next((k for k in document.keywords if k.name == "BUILD"), None)):
        return keyword
    marked = "BUILD" in heading.tags or heading.keyword == "BUILD" or _name(heading) != heading.plain_title
    return Property("BUILD", "", max(heading.line, 1)) if marked else None


def _project(document: Document, owner: Heading, marks: Marks, catalogue: Catalogue) -> Project:
    def setting(name: str) -> Property | None:
        found = (document.own(heading, name) for heading in (*marks[owner], owner))
        return next((stated for stated in found if stated and stated.value), None)

    def text(name: str) -> str | None:
        return stated.value if (stated := setting(name)) else None

    name = text("PROJECT") or (_name(owner) if owner.level else document.path.stem)
    line = owner.line or next(iter(marks[owner].values())).line
    waiting = next((f"BUILD is {m.value}" for m in marks[owner].values() if m.value.lower() in NOT_READY), None)
    reader = BlockReader(document, catalogue)
    criteria = tuple(_criteria(document, owner, marks, reader, {key.name for key in catalogue.keys}))
    problems, folder, stated = reader.problems, None, setting("PROJECT_PATH")
    try:
        folder = project_folder(document, name, stated, line)
        problems += filter(None, [folder_problem(document, folder, stated.line if stated else line)])
    except NoteError as error:
        problems += error.problems
    # Work in progress is allowed to be unfinished.
    problems = [*(() if waiting else problems), *_bad_marks(document, marks[owner])]
    if (test := setting("TEST")) and not any(criterion.experiments for criterion in criteria):
        criteria += (_gauntlet(test, line, catalogue),)
    exclude = _globs(text("CHAOS_EXCLUDE") or "")
    return Project(
        name, document.path, owner.line, folder, waiting, text("TEST"), exclude, criteria, in_order(problems)
    )


def _gauntlet(test: Property, line: int, catalogue: Catalogue) -> Criterion:
    """A project with no experiment is attacked through its tests."""
    experiment = build({"suite": test.value}, test.line, catalogue, lambda word, message: None)
    return Criterion(GAUNTLET, line, "", (experiment,) if experiment else ())


def _bad_marks(document: Document, marks: dict[Heading, Property]) -> Iterator[Problem]:
    for mark in marks.values():
        if mark.value.lower() not in READY + NOT_READY:
            message = f'BUILD is "{mark.value}", but it only says whether a project is ready (t or nil)'
            yield Problem(f"{message}; a command that builds or tests it belongs in :TEST:", document.path, mark.line)


def _globs(text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError:
        words = text.split()
    return tuple(filter(None, (word.rstrip(",") for word in words)))


def _criteria(
    document: Document, owner: Heading, marks: Marks, reader: BlockReader, keys: set[str]
) -> Iterator[Criterion]:
    titles: Counter[str] = Counter()
    for heading in owner.subtree():
        lineage = list(heading.lineage())
        if not heading.is_live or next(above for above in lineage if above in marks) is not owner:
            continue
        if not heading.keyword or heading.keyword == "BUILD":
            reader.check([heading])
            continue
        reader.find_unclosed(heading)
        blocks = list(filter(is_chaos, heading.blocks))
        listed = any("success criteria" in above.title.lower() for above in lineage[1 : lineage.index(owner) + 1])
        cancelled = heading.keyword in document.sequence_of(heading.keyword).done[1:]
        sections = list(_plain_below(heading, marks)) if heading is not owner else []
        below = [block for section in sections for block in section.blocks if is_chaos(block)]
        astray = tuple(why for section in (heading, *sections) for why in strays(document, section, keys))
        # A block with a name may be there only for others to use.
        if (blocks or listed or astray or not all(block.name for block in below)) and not cancelled:
            experiments = tuple(filter(None, map(reader.experiment, blocks + below)))
            yield Criterion(
                heading.plain_title, heading.line, heading.keyword, experiments, titles[heading.plain_title], astray
            )
            titles[heading.plain_title] += 1


def _plain_below(heading: Heading, projects: Container[Heading]) -> Iterator[Heading]:
    """The subheadings under which a criterion may keep experiments."""
    for child in heading.children:
        if child.is_live and not child.keyword and child not in projects:
            yield from (child, *_plain_below(child, projects))
