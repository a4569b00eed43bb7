"""`--failed` and `--changed`: choosing the criteria to run by their last results."""

from org_chaos.core.verdict import Inconclusive
from org_chaos.org.document import Document
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline import memory
from org_chaos.pipeline.dependencies import subject
from org_chaos.pipeline.freshness import Freshness
from org_chaos.pipeline.settings import Settings
from org_chaos.report.restore import verdict_from
from org_chaos.report.results import ProjectResult
from org_chaos.spec.project import Project
from org_chaos.words import count


def choose(result: ProjectResult, note: Document, files: list[Tangled], settings: Settings) -> None:
    """Drop the criteria that `failed` leaves out, and give their verdicts to those that `changed` can reuse."""
    failed, seed = settings.failed, settings.seed
    previous = Freshness(result.project, note, files).previous()
    held = {identity: last for identity, last in previous.items() if last.result["verdict"] == "held"}
    if settings.changed:
        for chosen in result.criteria:
            last = previous.get(identity := chosen.criterion.identity)
            if last and last.is_reusable(seed, bool(settings.budget)) and (identity in held or not failed):
                chosen.verdict, chosen.reused = verdict_from(last.result), last.result
    elif failed:
        dropped = [chosen for chosen in result.criteria if chosen.criterion.identity in held]
        result.criteria = [chosen for chosen in result.criteria if chosen.criterion.identity not in held]
        result.left_out = len(dropped)
        if stale := sum(bool(held[chosen.criterion.identity].changes) for chosen in dropped):
            result.notices.append(f"{count(stale, 'result')} that held last time may no longer: add --changed")


def keep_what_was_known(result: ProjectResult, note: Document, files: list[Tangled]) -> None:
    """A run that was cut short takes no fracture of the same code away, nor any result if it has found nothing."""
    cut = [chosen for chosen in result.criteria if chosen.verdict and chosen.verdict.evidence.is_cut_short]
    previous = Freshness(result.project, note, files).previous() if cut else {}
    for chosen in cut:
        if not (last := previous.get(chosen.criterion.identity)):
            continue
        if len(last.result["fractures"]) > len(chosen.fractures) and not last.changes:
            chosen.verdict, chosen.reused, chosen.of_experiments = verdict_from(last.result), last.result, []
        elif isinstance(chosen.verdict, Inconclusive) and chosen.verdict.system_only:
            chosen.leaves_last_result = True


def has_passed(project: Project, fingerprint: str) -> bool:
    """Whether its TEST did, when the whole project had this fingerprint."""
    return memory.recall(*subject(project, None)) == [memory.digest(project.test, fingerprint)]


def note_passing(project: Project, fingerprint: str) -> None:
    memory.store([memory.digest(project.test, fingerprint)], *subject(project, None))
