"""From a ready project to the verdicts of its criteria. No real file changes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from org_chaos.core.errors import NoEvidence
from org_chaos.core.verdict import Evidence, Fracture, Fractured, Held, Inconclusive, told_apart, worst, worst_first
from org_chaos.engine.options import Options, do_nothing
from org_chaos.org.document import Document
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.dependencies import Dependencies
from org_chaos.pipeline.project_view import ProjectView, is_own_work, unmarked
from org_chaos.pipeline.reuse import has_passed, keep_what_was_known
from org_chaos.pipeline.session import Session
from org_chaos.pipeline.settings import Progress, Settings
from org_chaos.report.results import CriterionResult, ProjectResult
from org_chaos.spec.experiment import IN_TEST
from org_chaos.words import listing

if TYPE_CHECKING:
    from org_chaos.core.draft import SeenTest


def attack(
    result: ProjectResult,
    note: Document,
    files: list[Tangled],
    settings: Settings,
    meanwhile: Callable[[], None] = do_nothing,
) -> None:
    """Run the project's TEST, then give a verdict to each of the result's criteria that is not reused."""
    project = result.project
    assert project.path
    with Session(settings, project.path, project.exclude, files) as session:
        try:
            _Attack(session, result, note, files, settings, meanwhile).run()
        finally:
            result.confinement = session.confinement
            keep_what_was_known(result, note, files)
            result.tell_fractures_apart()


class _Attack:
    def __init__(
        self,
        session: Session,
        result: ProjectResult,
        note: Document,
        files: list[Tangled],
        settings: Settings,
        meanwhile: Callable[[], None],
    ) -> None:
        self._session, self._result, self._project, self._settings = session, result, result.project, settings
        self._note, self._files, self._meanwhile = note, files, meanwhile
        self._read: set[str] = set()
        self._left = sum(len(each.criterion.experiments) for each in result.criteria if not each.reused)
        self._is_idle = not self._left
        self._whole = (
            ProjectView(result.project, note, files).of_all() if self._project.test or not self._is_idle else ""
        )

    def run(self) -> None:
        result, project = self._result, self._project
        is_spared = self._is_idle and (result.left_out or any(chosen.reused for chosen in result.criteria))
        if project.test and not (is_spared and has_passed(project, self._whole)):
            self._settings.on_progress(Progress(project.name, "running its tests"))
            self._test(project.test)
        for index, chosen in enumerate(result.criteria):
            if result.failure:
                chosen.verdict = chosen.reused = None
            elif not chosen.reused:
                self._judge(index, chosen)
        self._spend_the_rest()
        assert project.path
        own = (name for name in sorted(self._read) if is_own_work(name) and project.path / name != project.note)
        if unsaved := [name for name in own if name != "." and unsaved_in_emacs(Path(project.path, name))]:
            result.notices.append(f"the unsaved changes to {listing(unsaved)} were not tested; save and run again")

    def _spend_the_rest(self) -> None:
        """Criteria that the budget has cut short are tried again, if the others have left them twice the time."""
        held = (each for each in enumerate(self._result.criteria) if isinstance(each[1].verdict, Held))
        cut = [(index, chosen) for index, chosen in held if chosen.verdict and chosen.verdict.evidence.is_cut_short]
        budget = self._settings.budget
        if budget and budget.share - time.monotonic() > 2 * sum(chosen.seconds for _, chosen in cut):
            self._left = sum(len(chosen.criterion.experiments) for _, chosen in cut)
            for index, chosen in cut:
                self._judge(index, chosen)

    def _test(self, command: str) -> None:
        from org_chaos.engine.gate import run_tests  # It loads the runner, which would delay the first worker's start.

        result = self._result
        try:
            tests, read_only = run_tests(self._session.pool, f"export {IN_TEST}=1; {command}", self._settings.no_write)
        except NoEvidence as error:
            result.failure = str(error)
            return
        if not tests.status:
            result.tests_passed_on = self._whole
            return
        ending = "does not end" if tests.hung else f"exits with {tests.status}"
        result.failure, result.test_output = f"its TEST ({command}) {ending}", tests.output
        if read_only:
            result.failure += f"; no real file may change, so links could not write to {listing(read_only)}"

    def _judge(self, index: int, chosen: CriterionResult) -> None:
        result, project, settings, criterion = self._result, self._project, self._settings, chosen.criterion
        sentences = [other for other in result.criteria if not other.criterion.experiments]
        surveys: list[tuple[SeenTest, ...]] = []
        on_tests = surveys.append if sentences and not criterion.keyword else None  # The gauntlet has no heading.

        def on_trial(fault: str, done: int, total: int) -> None:
            doing, place = f"{fault}: {criterion.title}", (index, len(result.criteria))
            settings.on_progress(Progress(project.name, doing, place, (done, total), fault))

        def on_fracture(fracture: Fracture) -> None:
            if fracture.id not in found:
                place = index, len(result.criteria)
                settings.on_progress(Progress(project.name, criterion.title, place, found=fracture))
            found[fracture.id] = fracture

        dependencies, found = Dependencies(criterion), dict[str, Fracture]()
        began, chosen.of_experiments = time.monotonic(), []
        try:
            for number, experiment in enumerate(criterion.experiments):
                name, budget = project.name_of(criterion, number), settings.budget and settings.budget.part(self._left)
                options = Options(settings.seed, name, on_trial, None, self._meanwhile, on_tests, on_fracture, budget)
                chosen.of_experiments.append(self._session.verdict(experiment, options))
                self._left -= 1
                self._take_reads(dependencies)
        except KeyboardInterrupt:
            if found:
                self._take_reads(dependencies)
                rest = Evidence(
                    gaps=(f'the rest of "{criterion.title}", as the run was interrupted',), is_cut_short=True
                )
                chosen.verdict, chosen.is_unfinished = Fractured(told_apart(worst_first(found.values())), rest), True
                self._keep(chosen, dependencies)
            raise
        chosen.verdict = worst([*chosen.of_experiments, *map(Inconclusive, criterion.strays)])
        if criterion.experiments or criterion.strays:
            self._keep(chosen, dependencies)
        chosen.seconds = time.monotonic() - began
        if surveys:
            settings.on_progress(Progress(project.name, "drafting"))
            self._offer(sentences, surveys[0])

    def _take_reads(self, dependencies: Dependencies) -> None:
        if reads := self._session.take_reads():
            dependencies.add(reads, self._tested(), self._session.pool.stocked_at, self._whole)

    def _tested(self) -> ProjectView:
        return ProjectView(self._project, self._note, self._files, f"{self._session.pool.layout.pristine}/project")

    def _keep(self, chosen: CriterionResult, dependencies: Dependencies) -> None:
        for source in filter(None, (fracture.source for fracture in chosen.fractures)):
            source.text = self._tested().line(source.file, source.line)
        chosen.rests_on = dependencies.in_report()
        self._read |= dependencies.names
        # What this system could not do, or what ended before a command began, may go otherwise next time.
        doubts = [each for each in chosen.of_experiments if isinstance(each, Inconclusive)]
        is_lasting = not chosen.is_unfinished and not any(each.system_only or not dependencies.names for each in doubts)
        seed = self._settings.seed if is_lasting else None
        assert self._project.path and chosen.verdict
        is_cut = chosen.verdict.evidence.is_cut_short
        chosen.record = dependencies.record(chosen.to_json(), seed, is_cut, unmarked(self._note), self._project.path)

    def _offer(self, sentences: list[CriterionResult], tests: "tuple[SeenTest, ...]") -> None:
        from org_chaos.draft.from_tests import from_tests
        from org_chaos.draft.lab import Lab

        lab = Lab(self._session.pool)
        for chosen in sentences:
            chosen.offer = lab.sifted(from_tests(chosen.criterion.title, self._project.test or "", tests))
        self._session.take_reads()
