"""Criteria as pytest tests. They run on copies, so no note, report or tangled file is written."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from org_chaos.errors import NoteError, Problem, in_order
from org_chaos.org.parse import read
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.actuate import prepare
from org_chaos.pipeline.attack import attack
from org_chaos.pipeline.scan import select, unrun
from org_chaos.pipeline.settings import Settings
from org_chaos.report.junit import Outcome, case_name, legal, outcome
from org_chaos.report.results import CriterionResult, ProjectResult
from org_chaos.spec.experiment import IN_TEST
from org_chaos.spec.project import Criterion, Project


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "org_chaos: a criterion of an Org note")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() == ".org" and not file_path.name.startswith("."):
        return Note.from_parent(parent, path=file_path)
    return None


class Note(pytest.File):
    def collect(self) -> Iterator[pytest.Collector]:
        problems: list[Problem] = []
        results = [unrun(project) for project in select([self.path], None, problems)]
        files = [prepare(result, None, writes=False) for result in results]
        problems += (problem for result in results for problem in result.project.problems)
        if problems:
            raise self.CollectError("\n".join(map(str, in_order(problems))))
        names = [result.project.name for result in results]
        for index, (result, own) in enumerate(zip(results, files, strict=True)):
            name = case_name(names[index], names[:index].count(names[index]))
            yield ProjectTests.from_parent(self, name=name, project=result.project, files=own)


class ProjectTests(pytest.Collector):
    def __init__(self, *, project: Project, files: list[Tangled], **node: Any) -> None:
        super().__init__(**node)
        self.project, self._files = project, files
        self._first: ProjectResult | None = None  # The run that had the project's TEST before it.

    def collect(self) -> Iterator[pytest.Item]:
        for criterion in self.project.criteria:
            item = CriterionTest.from_parent(self, name=case_name(*criterion.identity), criterion=criterion)
            item.add_marker("org_chaos")
            if os.environ.get(IN_TEST):
                item.add_marker(pytest.mark.skip("this pytest is itself a project's TEST"))
            yield item

    def judge(self, criterion: Criterion) -> Outcome:
        """The project's TEST runs once in each pytest process."""
        option = self.config.option
        project = replace(self.project, test=None) if self._first else self.project
        result = ProjectResult(project, [CriterionResult(criterion)])
        if self._first and self._first.failure:
            result = self._first
        elif self.project.ready:
            shares_cores = hasattr(self.config, "workerinput") and option.org_chaos_jobs is None
            jobs = 1 if shares_cores else option.org_chaos_jobs
            settings = Settings(jobs, option.org_chaos_seed, option.org_chaos_unconfined, no_write=True)
            attack(result, read(project.note), self._files, settings)
            self._first = self._first or result
        return outcome(result, result.criteria[0], option.org_chaos_strict)


class CriterionTest(pytest.Item):
    def __init__(self, *, criterion: Criterion, **node: Any) -> None:
        super().__init__(**node)
        self._criterion = criterion

    def runtest(self) -> None:
        assert isinstance(self.parent, ProjectTests)
        try:
            kind, message, details = self.parent.judge(self._criterion)
        except NoteError as error:
            kind, message, details = "error", str(error), ""
        message, details = legal(message), legal(details)
        if kind == "skipped":
            raise pytest.skip.Exception(message, _use_item_location=True)
        if kind:
            raise pytest.fail.Exception(f"{message}\n{details}".strip(), pytrace=False)
        self.add_report_section("call", "evidence", details)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._criterion.line - 1, self.nodeid.partition("::")[2]
