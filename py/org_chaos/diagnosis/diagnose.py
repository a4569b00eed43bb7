"""Naming the cause of a failure. A cause that fits the history must also survive an experiment to be reported."""

from collections.abc import Callable

from org_chaos.core.fix import Severity
from org_chaos.core.state import shown
from org_chaos.diagnosis.failure import Failure, Hypothesis, Intervention
from org_chaos.diagnosis.registry import CAUSES


def hypotheses(failure: Failure) -> dict[str, list[Hypothesis]]:
    """By the name in the registry, the most particular first."""
    found = ((name, cause(failure)) for name, cause in CAUSES.items())
    return {name: fitting if isinstance(fitting, list) else [fitting] for name, fitting in found if fitting}


def symptoms(failure: Failure) -> tuple[str, ...]:
    """Failures with the same ones are taken to have one cause."""
    return failure.harm, *dict.fromkeys(one.cause for fitting in hypotheses(failure).values() for one in fitting)


def diagnose(failure: Failure, helps: Callable[[Intervention], bool]) -> Hypothesis:
    for hypothesis in (one for fitting in hypotheses(failure).values() for one in fitting):
        if not hypothesis.proofs or any(all(map(helps, proof)) for proof in hypothesis.proofs):
            return hypothesis._replace(severity="critical") if failure.blocks_recovery else hypothesis
    harmed = [path for path in failure.trial.left if shown(path) in failure.violation.files] or failure.lost
    severity: Severity = "critical" if failure.lost or failure.blocks_recovery else "major"
    explanation = "This is no pattern that org-chaos knows, so it says only what it saw."
    return Hypothesis("unknown", severity, explanation, None, tuple(harmed))
