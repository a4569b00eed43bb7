"""`org-chaos draft`: from targets to drafts, and with `write` into their notes."""

from collections.abc import Callable

from org_chaos.core.draft import Offer
from org_chaos.errors import NoteError, Problem, in_order
from org_chaos.org.parse import read
from org_chaos.pipeline.actuate import narrowed
from org_chaos.pipeline.adopt import adopt, side_effect
from org_chaos.pipeline.consent import ConsentNeeded, Deeds
from org_chaos.pipeline.draft import Drafter, Work
from org_chaos.pipeline.notes import Place
from org_chaos.pipeline.scan import select, unrun
from org_chaos.pipeline.settings import Settings
from org_chaos.report.drafts import Drafted
from org_chaos.report.results import ProjectResult
from org_chaos.review.speaker import Speaker

_REFUSED = Offer(remarks=("the language model's draft was not run, for want of your consent; see --yes",))


def draft(
    targets: tuple[Place, ...],
    notes: Place | None,
    only: str | None,
    work: Work,
    settings: Settings,
    speaker: Speaker | None,
    agrees: Callable[[str], bool],
    write: bool,
) -> Drafted:
    """The call is consent to what the note and `work` say. Whether the user `agrees` to a model's commands is asked."""
    problems: list[Problem] = []
    results = narrowed([unrun(project) for project in select(targets, notes, problems)], only)
    if work.run is not None and len(results) > 1:
        raise NoteError(Problem(f"--run is for one project, and there are {len(results)}; give its name"))
    for result in results:
        problems += result.project.problems
        result.criteria = [chosen for chosen in result.criteria if not chosen.criterion.experiments]
        if result.project.ready and result.criteria:
            try:
                _offer(result, work, settings, speaker, agrees, is_meant=only is not None or len(result.criteria) == 1)
                if write:
                    _write(result)
            except NoteError as error:
                problems += error.problems
    return Drafted(results, in_order(problems))


def _offer(
    result: ProjectResult,
    work: Work,
    settings: Settings,
    speaker: Speaker | None,
    agrees: Callable[[str], bool],
    is_meant: bool,
) -> None:
    def permit(deeds: Deeds) -> None:
        if not agrees((question := ConsentNeeded(deeds, set())).text):
            raise question

    criteria = [chosen.criterion for chosen in result.criteria]
    with Drafter(read(result.project.note), result.project, criteria, settings) as drafter:
        offers = drafter.seen(work, lambda deeds: None, is_meant)
        if speaker:
            proposals = drafter.proposed(speaker)
            try:
                more = drafter.tried(proposals, permit)
            except ConsentNeeded:
                more = [_REFUSED if proposal.drafts else proposal for proposal in proposals]
            offers = list(map(Offer.plus, offers, more))
        result.confinement = drafter.confinement
    for chosen, offer in zip(result.criteria, offers, strict=True):
        chosen.offer = offer


def _write(result: ProjectResult) -> None:
    best = {
        chosen.criterion.identity: draft
        for chosen in result.criteria
        for draft in reversed(chosen.offer.drafts if chosen.offer else ())
        if draft.control == "passed"
    }
    if best:
        adopt(result.project, best)
        for chosen in result.criteria:
            chosen.written = best.get(chosen.criterion.identity)
        result.notices += filter(None, [side_effect(result.project, best.values())])
