"""Drafts for the criterion at point.

`draft` watches and asks the language model. What that proposes needs a consent of its own, so `vet` runs it. `accept`
gets the note's text as it is by then, and answers with the edits.
"""

import os
from typing import NamedTuple

from org_chaos.core.draft import Offer
from org_chaos.editor.edits import edits
from org_chaos.editor.request import Reply, Request
from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Document
from org_chaos.pipeline.adopt import side_effect, with_draft
from org_chaos.pipeline.draft import Drafter, Work
from org_chaos.report.drafts import explanation, omissions
from org_chaos.report.quoting import printable
from org_chaos.review.lenses import TIMEOUT
from org_chaos.review.speaker import Speaker
from org_chaos.spec.project import Criterion, Project

_KEPT = 32


class _Found(NamedTuple):
    note: Document
    project: Project
    criterion: Criterion
    offer: Offer
    proposal: Offer = Offer()


class Drafts:
    def __init__(self) -> None:
        self._found: dict[str, _Found] = {}

    def draft(self, request: Request) -> Reply:
        project, criterion = request.criterion(note := request.document())
        if project.waiting or criterion.experiments:
            why = f"the project is not ready: {project.waiting}" if project.waiting else "it has an experiment"
            raise NoteError(Problem(f"this criterion gets no draft, as {why}", note.path, criterion.line))
        fields, settings = request.fields, request.settings
        speaker = Speaker(name, {}, TIMEOUT, settings.cancel) if (name := fields.get("llm")) else None
        with Drafter(note, project, [criterion], settings) as drafter:
            (offer,) = drafter.seen(Work(fields.get("setup"), fields.get("command")), request.permit, is_meant=True)
            (proposal,) = drafter.proposed(speaker) if speaker else (Offer(),)
        offer = offer.plus(Offer(remarks=proposal.remarks))
        return self._shown(_Found(note, project, criterion, offer, Offer(proposal.drafts)))

    def vet(self, request: Request) -> Reply:
        note, project, criterion, offer, proposal = self._recalled(request)
        with Drafter(note, project, [criterion], request.settings) as drafter:
            (more,) = drafter.tried([proposal], request.permit)
        return self._shown(_Found(note, project, criterion, offer.plus(more)))

    def accept(self, request: Request) -> Reply:
        _, project, criterion, offer, _ = self._recalled(request)
        note, draft = request.document(), offer.drafts[request.fields["number"]]
        before = str(note.text)
        after = str(with_draft(note, project, criterion.identity, draft).text)
        return {"edits": edits(before, after), "notice": side_effect(project, [draft])}

    def _recalled(self, request: Request) -> _Found:
        if not (found := self._found.get(request.fields["run"])):
            raise NoteError(Problem("these drafts are too old; draft again"))
        return found

    def _shown(self, found: _Found) -> Reply:
        name = os.urandom(8).hex()
        self._found = dict(list(self._found.items())[-_KEPT:]) | {name: found}
        return {
            "run": name,
            "file": str(found.note.path),
            "title": printable(found.criterion.title),
            "remarks": list(map(printable, omissions(found.offer))),
            "drafts": [
                {"why": printable(explanation(draft)), "text": "\n".join(draft.lines)} for draft in found.offer.drafts
            ],
            "pending": bool(found.proposal.drafts) or None,
        }
