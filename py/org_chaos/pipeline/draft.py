"""Drafts for a project's criteria that have no experiment. No real file changes here."""

import tomllib
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from org_chaos.core.draft import Offer
from org_chaos.core.errors import NoEvidence
from org_chaos.draft.from_run import from_run
from org_chaos.draft.from_tests import from_tests
from org_chaos.draft.lab import Lab
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError
from org_chaos.org.document import Document
from org_chaos.pipeline.consent import Deeds, deeds
from org_chaos.pipeline.session import Session
from org_chaos.pipeline.settings import Progress, Settings, files_inside
from org_chaos.review.speaker import Speaker
from org_chaos.spec.discover import GAUNTLET
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.project import Criterion, Project
from org_chaos.spec.validate import standalone

Permit = Callable[[Deeds], None]
"""Sees all that would be run, and may raise."""

_NOTHING_TO_WATCH = "nothing was run: name the project's test command in a :TEST: property, or give a command to watch"


class Work(NamedTuple):
    """A command to watch in place of the tests."""

    setup: str | None = None
    run: str | None = None


class Drafter(Session):
    """Each method gives one offer for each of the criteria."""

    def __init__(self, note: Document, project: Project, criteria: list[Criterion], settings: Settings) -> None:
        if project.problems or not project.path:
            raise NoteError(*project.problems)
        self._folder, self._files = project.path, files_inside(project.path, note, settings.evaluate)
        super().__init__(settings, project.path, project.exclude, self._files)
        self._note, self._subject, self._titles = note, project, [criterion.title for criterion in criteria]
        self._material: dict[str, str] = {}  # What was seen, for a language model.

    def seen(self, work: Work, permit: Permit, is_meant: bool) -> list[Offer]:
        """From the tests, or from `work`, which `is_meant` for these criteria or else has to fit them."""
        test, keys = self._subject.test, {name: text for name, text in work._asdict().items() if text is not None}
        if not keys and not test:
            return [Offer(remarks=(_NOTHING_TO_WATCH,))] * len(self._titles)
        experiment = standalone(keys or {"suite": test}, CATALOGUE)
        permit(deeds(self._folder, None, [("the command to watch" if keys else GAUNTLET, experiment)], self._files))
        self._tell(f"watching {'the command' if keys else 'its tests'}")
        try:
            return self._of_tests(experiment) if experiment.is_suite else self._of_run(experiment, is_meant)
        except NoEvidence as error:
            return [Offer(remarks=(str(error),))] * len(self._titles)

    def proposed(self, speaker: Speaker) -> list[Offer]:
        """These have not been run, and must be `tried` before they are offered."""
        from org_chaos.draft.from_llm import from_llm

        self._tell("asking the language model")
        heading = self._note.heading_at(self._subject.line) if self._subject.line else self._note.root
        text = "\n".join(self._note.text.lines[max(heading.line - 1, 0) : heading.subtree_end])
        return from_llm(speaker, self._titles, {"note": text, **self._material})

    def tried(self, proposals: list[Offer], permit: Permit) -> list[Offer]:
        pairs = ((title, draft) for title, own in zip(self._titles, proposals, strict=True) for draft in own.drafts)
        if blocks := [
            (f"{title} (by a language model)", standalone(tomllib.loads(draft.toml), CATALOGUE))
            for title, draft in pairs
        ]:
            permit(deeds(self._folder, None, blocks, self._files))
        return list(map(self._vetted, proposals))

    @cached_property
    def _lab(self) -> Lab:
        return Lab(self.pool)

    def _of_tests(self, suite: Experiment) -> list[Offer]:
        tests = self._lab.tests(suite)
        lines = (f"{test.name} calls {', '.join(test.entries)} and changes {', '.join(test.data)}" for test in tests)
        self._material["tests that change data"] = "\n".join(lines)
        return [self._vetted(from_tests(title, suite.run, tests)) for title in self._titles]

    def _of_run(self, experiment: Experiment, is_meant: bool) -> list[Offer]:
        seen = self._lab.watch(experiment)
        self._material["a command of the project"] = f"{dict(experiment.written)}\n{seen}"
        self._tell("running controls")
        return [from_run(title, experiment.written, seen, is_meant, self._lab.vetted) for title in self._titles]

    def _vetted(self, offer: Offer) -> Offer:
        self._tell("running controls")
        try:
            return self._lab.sifted(offer) if offer.drafts else offer
        except NoEvidence as error:  # This system cannot run it.
            return Offer(remarks=(str(error),))

    def _tell(self, doing: str) -> None:
        self._settings.on_progress(Progress(self._subject.name, doing))
