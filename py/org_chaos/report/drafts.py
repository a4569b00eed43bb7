"""What `draft` found, as JSON and as text."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from org_chaos.core.draft import Draft, Offer
from org_chaos.errors import Problem, short_path
from org_chaos.report.format import ResultsJson
from org_chaos.report.results import FINE, UNDECIDED, WRONG, CriterionResult, ProjectResult, Results
from org_chaos.words import count

_SOURCES = {"tests": "From the tests", "run": "From watching it", "llm": "Proposed"}


class Drafted(NamedTuple):
    projects: list[ProjectResult]  # With only the criteria that have no experiment.
    problems: tuple[Problem, ...]

    @property
    def _criteria(self) -> list[CriterionResult]:
        return [chosen for project in self.projects for chosen in project.criteria]

    @property
    def _served(self) -> int:
        offers = (chosen.offer for chosen in self._criteria if chosen.offer)
        return sum(any(draft.control == "passed" for draft in offer.drafts) for offer in offers)

    @property
    def exit_status(self) -> int:
        return WRONG if self.problems else FINE if self._served or (self.projects and not self._criteria) else UNDECIDED

    def to_json(self) -> ResultsJson:
        return Results(self.projects, self.problems, tested=False).to_json()

    def lines(self) -> Iterator[str]:
        """Blocks start at the margin, to be copied."""
        for result in self.projects:
            project = result.project
            state = f": not ready: {project.waiting}" if project.waiting else ""
            yield f"{project.name} ({short_path(project.note)}:{project.line or 1}){state}"
            for chosen in (chosen for chosen in result.criteria if chosen.offer):
                yield from _offer_lines(chosen)
            yield from (f"\nNote: {notice}" for notice in result.notices)
        if not self.problems:
            yield "\n" * bool(self.projects) + self._summary()

    def _summary(self) -> str:
        if not self.projects:
            return "No project was found. Mark a heading with a :BUILD: property, or run `org-chaos init`."
        if not self._criteria:
            return 'No criterion lacks an experiment. A new one is a TODO heading under "Success Criteria".'
        if written := sum(bool(chosen.written) for chosen in self._criteria):
            notes = {short_path(each.project.note) for each in self.projects if any(c.written for c in each.criteria)}
            return f"Added {count(written, 'block')}. Now run: org-chaos actuate {shlex.join(sorted(notes))}"
        if not any(chosen.offer for chosen in self._criteria):
            return "Nothing was run: only a project that is ready gets drafts."
        advice = " Read them; --write adds the first of each to the note."
        if not self._served:
            advice = " To watch a command that changes data: --setup COMMAND --run COMMAND."
        return f"Drafts passed their control for {self._served} of {count(len(self._criteria), 'criterion')}.{advice}"


def explanation(draft: Draft) -> str:
    return f"{_SOURCES[draft.source]}: {draft.why}."


def omissions(offer: Offer) -> list[str]:
    return [f"No {'other ' * bool(offer.drafts)}draft: {remark}." for remark in offer.remarks]


def _offer_lines(chosen: CriterionResult) -> Iterator[str]:
    assert chosen.offer
    yield f"\n{chosen.criterion.keyword} {chosen.criterion.title}"
    for draft in chosen.offer.drafts:
        yield f"  {explanation(draft)}" + " Added to the note." * (draft is chosen.written)
        yield from draft.lines
    yield from (f"  {omission}" for omission in omissions(chosen.offer))
