"""One review, from the proposal to what survived. Nothing is written here."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from org_chaos.core.verdict import Fractured, Inconclusive
from org_chaos.engine.design import explore_model
from org_chaos.errors import NoteError, Problem, short_path, suggest
from org_chaos.review import gate
from org_chaos.review.context import Context, gather, root_of
from org_chaos.review.finding import Finding, Outcome
from org_chaos.review.labels import Label
from org_chaos.review.lenses import BUDGET, LENSES, TIMEOUT
from org_chaos.review.prompts import attack_prompt, refutation_prompt
from org_chaos.review.proposal import Proposal
from org_chaos.review.replies import Findings
from org_chaos.review.schema import FINDINGS, has_reply, malformed, read_findings, read_rulings, rulings_schema
from org_chaos.review.speaker import Speaker
from org_chaos.words import clip, count


@dataclass(frozen=True)
class Request:
    lens: str = "pressure"
    llm: str | None = None
    answer: str | None = None  # The first reply, and after it perhaps the second.
    budget: int = BUDGET
    timeout: float = TIMEOUT
    options: dict[str, str] = field(default_factory=dict)
    cancel: threading.Event = field(default_factory=threading.Event)
    on_progress: Callable[[str], None] = lambda doing: None

    def __post_init__(self) -> None:
        if self.lens not in LENSES:
            raise NoteError(Problem(f'there is no lens "{self.lens}"; {suggest(self.lens, LENSES)}'))

    def context(self, proposal: Proposal) -> Context:
        return gather(proposal, root_of(proposal.path.parent), self.budget)


def conduct(proposal: Proposal, request: Request) -> Outcome:
    outcome = Outcome(proposal.title, request.lens, was_read=bool(request.llm) or request.answer is not None)
    experiments = proposal.models()
    speaker = Speaker(request.llm, request.options, request.timeout, request.cancel) if request.llm else None
    for experiment in experiments:
        assert experiment.model
        verdict = explore_model(experiment, "", lambda doing, *_: request.on_progress(doing), request.cancel)
        outcome.invariants += experiment.model.invariants
        if isinstance(verdict, Fractured):
            outcome.findings += map(Finding.of, verdict.fractures)
        elif isinstance(verdict, Inconclusive):
            place = f"{short_path(proposal.path)}:{experiment.line}"
            outcome.doubts.append(f"Get real evidence from the model at {place}: {verdict.reason}")
        else:
            outcome.states.append(verdict.evidence.points)
    if outcome.was_read:
        _consult(proposal, request, speaker, outcome)
    outcome.invariants = list(dict.fromkeys(outcome.invariants))
    outcome.findings = list({finding.id: finding for finding in outcome.findings}.values())
    return outcome


def _consult(proposal: Proposal, request: Request, speaker: Speaker | None, outcome: Outcome) -> None:
    context, answer = request.context(proposal), request.answer
    outcome.notices.append(str(context))
    if speaker and answer is None:
        request.on_progress(f"asking {request.llm}")
        text = speaker.ask(attack_prompt(proposal, context, request.lens), FINDINGS)
    else:
        text = answer or ""
    reply = read_findings(text)
    _take_words(reply, outcome)
    findings = gate.screen(reply["findings"], proposal.text, context, request.cancel)
    outcome.findings += (finding for finding in findings if finding.model)
    if not (argued := [finding for finding in findings if not finding.model]):
        return
    prompt, schema = refutation_prompt(proposal, context, argued), rulings_schema([finding.id for finding in argued])
    if answer and has_reply(answer, "rulings"):
        text = answer
    elif speaker:
        request.on_progress(f"asking {request.llm} to refute {count(len(argued), 'finding')}")
        text = speaker.ask(prompt, schema)
    else:
        outcome.second_prompt = prompt
        outcome.doubts.append(
            f"Finish this review: the second pass is still to come, for {count(len(argued), 'finding')}. Put the "
            "request below into a new chat, add its reply to the end of the first, and give that as the answer"
        )
        return
    outcome.findings += gate.upheld(argued, read_rulings(text, schema)["rulings"])


def _take_words(reply: Findings, outcome: Outcome) -> None:
    if not reply["findings"] and not reply["soundness"]:
        raise malformed("it has no finding, and does not say why the design is sound", "findings")
    outcome.invariants[:0] = reply["invariants"]
    outcome.soundness = "" if reply["findings"] else reply["soundness"]  # It might speak of one that is dropped.
    outcome.drafts = [(draft["criterion"], draft["block"]) for draft in reply["drafts"] if draft["block"]]
    translations = {pair["english"]: clip(pair["translation"], 200) for pair in reply["labels"]}
    is_in_earnest = sum(label.value in translations for label in Label) > len(Label) / 2
    if is_in_earnest and not reply["language"].lower().startswith("en"):
        outcome.translations = translations
