"""The whole pipeline."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from org_chaos.core.errors import NoEvidence
from org_chaos.core.verdict import Inconclusive, Verdict, worst
from org_chaos.engine.options import Options, do_nothing
from org_chaos.errors import NoteError, Problem, in_order, suggest
from org_chaos.org.document import Document
from org_chaos.org.parse import read
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.notes import Place
from org_chaos.pipeline.reports import obstacles
from org_chaos.pipeline.scan import select, unrun
from org_chaos.pipeline.session import Session
from org_chaos.pipeline.settings import Progress, Settings, files_inside
from org_chaos.pipeline.tangle import objections, write
from org_chaos.report import junit as junit_xml
from org_chaos.report.results import CriterionResult, ProjectResult, Results
from org_chaos.spec.experiment import IN_TEST
from org_chaos.words import listing

if TYPE_CHECKING:
    from org_chaos.core.draft import SeenTest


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
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: threading.Event | None = None,
) -> Results:
    """Tangle, test, attack, report on and mark each target: a project's name, a note or a folder of notes.

    A wrong call raises `NoteError`. What is wrong in a note is in the result's `problems`, and nothing of that note
    is run or written. Setting `cancel`, from any thread, ends the run with `Cancelled`.
    """
    settings = Settings(jobs, seed, unconfined, on_progress, cancel or threading.Event(), evaluate and not dry_run)
    settings = replace(settings, no_write=no_write)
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
    files = [prepare(r, None, not no_write, force, may) for r, may in zip(results, may_evaluate, strict=True)]
    problems += (problem for result in results for problem in result.project.problems)
    wrong_notes |= {result.project.note for result in results if result.project.problems}
    for result, own_files in zip(results, files, strict=True):
        if result.project.ready and result.project.note in wrong_notes:
            result.failure = "another project of its note has mistakes"
        elif result.project.ready and not dry_run:
            try:
                _actuate(result, own_files, settings, writes=not no_write)
            except NoteError as error:
                problems += error.problems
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


def _actuate(result: ProjectResult, files: list[Tangled], settings: Settings, writes: bool) -> None:
    settings.on_progress(Progress(result.project.name, "tangling"))
    if writes:
        result.notices += write(files).notices
    attack(result, files, settings, _load_report if writes else do_nothing)
    if writes and not result.failure:
        from org_chaos.pipeline.publish import publish

        settings.on_progress(Progress(result.project.name, "writing the report"))
        publish(result, files)


def _load_report() -> None:
    """Writing it needs a third of all the imports, so they wait until a worker has been given something to do."""
    import org_chaos.pipeline.publish  # noqa: F401
    from org_chaos.report.org import template

    template()


def attack(
    result: ProjectResult, files: list[Tangled], settings: Settings, meanwhile: Callable[[], None] = do_nothing
) -> None:
    """Run a ready project's TEST, then give each of the result's criteria its verdict. No real file changes."""
    project = result.project
    assert project.path
    with Session(settings, project.path, project.exclude, files) as session:
        if project.test:
            settings.on_progress(Progress(project.name, "running its tests"))
            _test(session, result, project.test, settings.no_write)
        for index, chosen in enumerate(() if result.failure else result.criteria):
            start = time.monotonic()
            chosen.verdict = _verdict(session, result, index, settings, meanwhile)
            chosen.seconds = time.monotonic() - start
        result.confinement = session.confinement
    result.tell_fractures_apart()


def _test(session: Session, result: ProjectResult, command: str, no_write: bool) -> None:
    from org_chaos.engine.gate import run_tests  # It loads the runner, which would delay the first worker's start.

    try:
        tests, read_only = run_tests(session.pool, f"export {IN_TEST}=1; {command}", no_write)
    except NoEvidence as error:
        result.failure = str(error)
        return
    if tests.status:
        ending = "does not end" if tests.hung else f"exits with {tests.status}"
        result.failure, result.test_output = f"its TEST ({command}) {ending}", tests.output
        if read_only:
            result.failure += f"; no real file may change, so links could not write to {listing(read_only)}"


def _verdict(
    session: Session, result: ProjectResult, index: int, settings: Settings, meanwhile: Callable[[], None]
) -> Verdict:
    project, criterion = result.project, result.criteria[index].criterion
    sentences = [chosen for chosen in result.criteria if not chosen.criterion.experiments]
    surveys: list[tuple[SeenTest, ...]] = []

    def on_trial(fault: str, done: int, total: int) -> None:
        settings.on_progress(
            Progress(project.name, f"{fault}: {criterion.title}", (index, len(result.criteria)), (done, total), fault)
        )

    def options(number: int) -> Options:
        name = f"{project.name} {criterion.identity} {number}"
        on_tests = surveys.append if sentences and not criterion.keyword else None  # The gauntlet has no heading.
        return Options(settings.seed, name, on_trial, meanwhile=meanwhile, on_tests=on_tests)

    verdicts = [session.verdict(experiment, options(number)) for number, experiment in enumerate(criterion.experiments)]
    if surveys:
        settings.on_progress(Progress(project.name, "drafting"))
        _offer(session, sentences, project.test or "", surveys[0])
    return worst([*verdicts, *map(Inconclusive, criterion.strays)])


def _offer(session: Session, sentences: list[CriterionResult], command: str, tests: "tuple[SeenTest, ...]") -> None:
    from org_chaos.draft.from_tests import from_tests
    from org_chaos.draft.lab import Lab

    lab = Lab(session.pool)
    for chosen in sentences:
        chosen.offer = lab.sifted(from_tests(chosen.criterion.title, command, tests))
