"""What a review found."""

import hashlib
from dataclasses import dataclass, field

from org_chaos.core.fix import SEVERITIES, Severity
from org_chaos.core.verdict import Fracture
from org_chaos.report.results import FINE, FRACTURE, UNDECIDED


@dataclass(frozen=True)
class Finding:
    title: str
    severity: Severity
    why: str
    how: str
    steps: tuple[str, ...]
    current: str = ""
    required: str = ""  # Empty if no fix survived.
    quote: str = ""
    model: str = ""  # The TOML of a block that shows it. Empty if it was only argued.
    fixed_model: str = ""  # The same with the fix, if that held.
    is_lasting: bool = False  # It binds later work too, not only this plan.
    known_from: str = ""
    decision_source: str = ""
    decision_quote: str = ""

    @property
    def id(self) -> str:
        """It ties a ruling to the very finding that it is about."""
        return hashlib.sha256(ascii((self.title, self.quote, self.steps, self.required)).encode()).hexdigest()[:6]

    @classmethod
    def of(cls, fracture: Fracture) -> "Finding":
        current, required = fracture.fix or ("", "")
        why = f"Under {fracture.fault}, {fracture.observed}." if fracture.fault != "none" else f"{fracture.observed}."
        how, steps = fracture.explanation, fracture.trace
        return cls(fracture.title, fracture.severity, why, how, steps, current, required, model=fracture.replay)


@dataclass
class Outcome:
    title: str
    lens: str
    findings: list[Finding] = field(default_factory=list)
    invariants: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Why it cannot be an approval, even with no finding.
    states: list[int] = field(default_factory=list)  # Of each of the proposal's own models that held.
    was_read: bool = False  # By a language model.
    soundness: str = ""
    translations: dict[str, str] = field(default_factory=dict)
    drafts: list[tuple[str, str]] = field(default_factory=list)
    second_prompt: str = ""  # If the user has yet to get it answered.
    notices: list[str] = field(default_factory=list)

    @property
    def worst_first(self) -> list[Finding]:
        return sorted(self.findings, key=lambda finding: (SEVERITIES.index(finding.severity), not finding.model))

    @property
    def exit_status(self) -> int:
        return FRACTURE if self.findings else UNDECIDED if self.doubts else FINE
