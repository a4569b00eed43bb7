"""The whole pipeline."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from org_chaos.engine.options import Budget, do_nothing
from org_chaos.errors import NoteError, Problem, in_order, suggest
from org_chaos.files import undisturbed
from org_chaos.org.document import Document
from org_chaos.org.parse import read
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.attack import attack
from org_chaos.pipeline.notes import Place
from org_chaos.pipeline.reports import obstacles
from org_chaos.pipeline.reuse import choose
from org_chaos.pipeline.scan import select, unrun
from org_chaos.pipeline.settings import Progress, Settings, files_inside
from org_chaos.pipeline.tangle import objections, write
from org_chaos.report import junit as junit_xml
from org_chaos.report.results import ProjectResult, Results


class Interrupted(KeyboardInterrupt):
    def __init__(self, results: Results) -> None:
        self.results = results  # Criteria that were not reached have no verdict.


def actuate(
    *targets: Place,
    notes: Place | None = None,
    only: str | None = None,
    jobs: int | None = None,
    seed: int = 0,
    strict: bool = False,
    no_write: bool = False,
    dry_run: bool = False,
    force: bool = False,
    evaluate: bool = False,
    unconfined: bool = False,
    junit: Place | None = None,
    failed: bool = False,
    changed: bool = False,
    budget: float | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: threading.Event | None = None,
) -> Results:
    """Tangle, test, attack, report on and mark each target: a project's name, a note or a folder of notes.

    A wrong call raises `NoteError`. What is wrong in a note is in the result's `problems`, and nothing of that note
    is run or written. Setting `cancel`, from any thread, ends the run with `Cancelled`. Ctrl-C raises `Interrupted`,
    once what was finished has been written.
    """
    if budget is not None and not 0 < budget < math.inf:
        raise NoteError(Problem(f"the budget is {budget}; it must be a number of seconds above 0"))
    whole = Budget(end := time.monotonic() + budget, end) if budget else None
    settings = Settings(jobs, seed, unconfined, on_progress, cancel or threading.Event(), evaluate and not dry_run)
    settings = replace(settings, no_write=no_write, failed=failed, changed=changed)
    problems: list[Problem] = []
    if junit:
        junit_xml.check_place(Path(junit))
    try:
        results = narrowed([unrun(project) for project in select(targets, notes, problems)], only)
    except NoteError as error:
        _recorded(Results([], error.problems), junit)  # Or CI would show the file of an earlier run.
        raise
    wrong_notes = {result.project.note for result in results if result.project.problems}
    may_evaluate = [settings.evaluate and result.project.note not in wrong_notes for result in results]
    notes_read = {path: read(path) for path in {result.project.note for result in results}}
    files = [
        prepare(result, notes_read[result.project.note], not no_write, force, may)
        for result, may in zip(results, may_evaluate, strict=True)
    ]
    problems += (problem for result in results for problem in result.project.problems)
    wrong_notes |= {result.project.note for result in results if result.project.problems}
    left = sum(result.project.ready for result in results)
    for result, own_files in zip(results, files, strict=True):
        if result.project.ready and result.project.note in wrong_notes:
            result.failure = "another project of its note has mistakes"
        elif result.project.ready and not dry_run:
            settings, left = replace(settings, budget=whole and whole.part(left)), left - 1
            try:
                _actuate(result, notes_read[result.project.note], own_files, settings)
            except NoteError as error:
                problems += error.problems
            except KeyboardInterrupt:
                raise Interrupted(Results(results, in_order(problems), strict=strict)) from None
    return _recorded(Results(results, in_order(problems), tested=not dry_run, strict=strict), junit)


def _recorded(results: Results, junit: Place | None) -> Results:
    try:
        if junit:
            junit_xml.write(results, Path(junit))
    except NoteError as error:
        results.problems += error.problems
    return results


def narrowed(results: list[ProjectResult], only: str | None) -> list[ProjectResult]:
    if only is None:
        return results
    titles = [chosen.criterion.title for result in results for chosen in result.criteria]
    for result in results:
        result.criteria = [chosen for chosen in result.criteria if only.casefold() in chosen.criterion.title.casefold()]
    if not (left := [result for result in results if result.criteria]):
        raise NoteError(Problem(f'no criterion has "{only}" in its title; {suggest(only, titles)}'))
    return left


def prepare(
    result: ProjectResult, note: Document | None, writes: bool, force: bool = False, evaluate: bool = False
) -> list[Tangled]:
    """The project's tangled files, from `note` or the saved one. All that would stop it is added to its problems."""
    project, files = result.project, []
    if project.waiting or not project.path:
        return []
    problems = list(project.problems)
    try:
        files = files_inside(project.path, note or read(project.note), evaluate)
        problems += objections(files, force) if writes else []
    except NoteError as error:
        problems += error.problems
    problems += obstacles(project.path) if writes else []
    result.project = replace(project, problems=in_order(problems))
    return files


def tangle_and_attack(result: ProjectResult, note: Document, files: list[Tangled], settings: Settings) -> None:
    settings.on_progress(Progress(result.project.name, "tangling"))
    if not settings.no_write:
        result.notices += write(files).notices
    if settings.failed or settings.changed:
        choose(result, note, files, settings)
    attack(result, note, files, settings, do_nothing if settings.no_write else _load_report)


def _actuate(result: ProjectResult, note: Document, files: list[Tangled], settings: Settings) -> None:
    try:
        tangle_and_attack(result, note, files, settings)
    except KeyboardInterrupt:
        with undisturbed():
            if result.has_run:
                _publish(result, settings)
        raise
    _publish(result, settings)


def _publish(result: ProjectResult, settings: Settings) -> None:
    if not settings.no_write and not result.failure:
        from org_chaos.pipeline.publish import publish

        settings.on_progress(Progress(result.project.name, "writing the report"))
        publish(result)


def _load_report() -> None:
    """Writing it needs a third of all the imports, so they wait until a worker has been given something to do."""
    import org_chaos.org.reread
    import org_chaos.pipeline.pictures
    import org_chaos.pipeline.publish  # noqa: F401
    from org_chaos.report.org import template

    template()
