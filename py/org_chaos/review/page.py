"""The text of a review."""

import re
import tomllib
from collections.abc import Iterator

from org_chaos.review.finding import Finding, Outcome
from org_chaos.review.forms import Form
from org_chaos.review.labels import Label
from org_chaos.spec import toml
from org_chaos.words import count

_TOP_RISKS = 4
_CITATION = re.compile(r"- .*(?:: “.*”|\(docs/.*\)\. .*)")


def has_language_model_findings(lines: list[str]) -> bool:
    """Only those quote the proposal or name a standing document, and that looks the same in every language."""
    return any(map(_CITATION.match, lines))


class Page:
    def __init__(self, outcome: Outcome, form: Form) -> None:
        self._outcome, self._form, self._is_stress = outcome, form, outcome.lens == "stress"

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self._parts()))

    def say(self, label: Label) -> str:
        return self._outcome.translations.get(label.value) or label.value

    def remedy(self, finding: Finding) -> str:
        return _sentence(finding.required or self.say(Label.NO_FIX))

    def grounds(self, finding: Finding) -> list[str]:
        """How a finding was tested, and the words that it rests on."""
        tested = [Label.CHECKED if finding.model else Label.ARGUED, *[Label.FIX_CHECKED] * bool(finding.fixed_model)]
        grounds = [" ".join(map(self.say, tested))]
        grounds += [f"{self.say(Label.QUOTE)}: “{finding.quote}”"] * bool(finding.quote)
        decision = f"{self.say(Label.DECISION)} ({finding.decision_source}): “{finding.decision_quote}”"
        return grounds + [decision] * bool(finding.decision_quote)

    def _parts(self) -> Iterator[str]:
        outcome, form = self._outcome, self._form
        yield form.heading(1, f"{self.say(Label.REVIEW)}: {outcome.title}")
        if outcome.findings or outcome.doubts:
            yield from self._summary()
        else:
            yield from (form.text(self.say(Label.PROCEED)), form.text(self._reassurance()))
        for finding in outcome.worst_first:
            yield from () if finding.known_from else self._finding(finding)
        if outcome.drafts:
            yield form.heading(2, self.say(Label.DRAFTS))
        for criterion, block in outcome.drafts:
            yield from (form.text(criterion), self._draft(block))

    def _reassurance(self) -> str:
        outcome, invariants = self._outcome, "; ".join(text.rstrip(".") for text in self._outcome.invariants)
        states = f"{count(sum(outcome.states), 'state')} of {count(len(outcome.states), 'model')}"
        if not outcome.was_read:
            held = f"These held in all {states}: {invariants}."
            return f"{held} No language model read the proposal, so what its models leave out was not reviewed."
        held = f" The proposal's own invariants held in all {states}." * bool(outcome.states)
        return f"{outcome.soundness} {self.say(Label.UNBROKEN)}: {invariants}.{held}"

    def _summary(self) -> Iterator[str]:
        outcome, form, findings = self._outcome, self._form, self._outcome.worst_first
        if self._is_stress and findings:
            yield form.heading(2, self.say(Label.TOP_RISKS))
            yield form.numbered(f"{self._rated(finding)}. {self.remedy(finding)}" for finding in findings[:_TOP_RISKS])
        steps = [] if self._is_stress else [f.required or f"{f.title}. {self.remedy(f)}" for f in findings]
        if steps or outcome.doubts:
            yield form.heading(2, self.say(Label.WHAT_TO_DO))
            yield form.numbered(dict.fromkeys(map(_sentence, (*steps, *outcome.doubts))))
        if steps:
            yield from (form.heading(2, self.say(Label.WHY)), form.items(dict.fromkeys(f.why for f in findings)))
        if outcome.invariants:
            yield from (form.heading(2, self.say(Label.INVARIANTS)), form.items(outcome.invariants))
        if known := [finding for finding in findings if finding.known_from]:
            yield form.heading(2, self.say(Label.KNOWN))
            yield form.items(f"{self._rated(f)} ({f.known_from}). {self.grounds(f)[0]}" for f in known)

    def _rated(self, finding: Finding) -> str:
        return f"{self.say(Label[finding.severity.upper()])}: " * self._is_stress + finding.title

    def _finding(self, finding: Finding) -> Iterator[str]:
        form = self._form
        yield form.heading(2, self._rated(finding) if self._is_stress else f"💥 {finding.title}")
        yield form.items(self.grounds(finding))
        yield from (form.heading(3, self.say(Label.HOW)), form.text(finding.how))
        yield from (form.heading(3, self.say(Label.TRACE)), form.numbered(finding.steps))
        if self._is_stress:
            yield from (form.heading(3, self.say(Label.MITIGATION)), form.text(self.remedy(finding)))
        else:
            current = [f"{self.say(Label.CURRENT)}: {_sentence(finding.current)}"] if finding.current else []
            yield form.heading(3, self.say(Label.FIX))
            yield form.items([*current, f"{self.say(Label.REQUIRED)}: {self.remedy(finding)}"])
        for label, model in ((Label.MODEL, finding.model), (Label.FIXED_MODEL, finding.fixed_model)):
            yield from (form.heading(3, self.say(label)), form.model(model)) if model else ()

    def _draft(self, block: str) -> str:
        """Written anew where it is TOML, so that it is exact and yet cannot end its block."""
        try:
            keys = tomllib.loads(block)
        except (tomllib.TOMLDecodeError, RecursionError):
            keys = {}
        is_plain = keys and all(re.fullmatch(r"\w+", name) for name in keys)
        return self._form.draft(toml.dumps(keys)) if is_plain else self._form.verbatim(block)


def _sentence(text: str) -> str:
    """Our own fixes are clauses, and those of a language model are sentences."""
    return re.sub(r"^[a-z](?=[a-z]* )", lambda first: first[0].upper(), re.sub(r'(?<=[\w")`])$', ".", text))
