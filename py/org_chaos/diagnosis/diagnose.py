"""Naming the cause of a failure. A cause that fits the history must also survive an experiment to be reported."""

from collections.abc import Callable
from pathlib import PurePath

from org_chaos.core.fewest import fewest
from org_chaos.core.fix import Severity
from org_chaos.core.state import is_folder, same, shown
from org_chaos.diagnosis.failure import Failure, Hypothesis, Intervention, is_lock
from org_chaos.diagnosis.registry import CAUSES

Helps = Callable[[Intervention], bool]

_MENDS, _MENDS_OF_A_HANG = 20, 3  # Trials to spend on finding the files that matter.


def hypotheses(failure: Failure) -> dict[str, list[Hypothesis]]:
    """By the name in the registry, the most particular first."""
    found = ((name, cause(failure)) for name, cause in CAUSES.items())
    return {name: fitting if isinstance(fitting, list) else [fitting] for name, fitting in found if fitting}


def symptoms(failure: Failure) -> tuple[str, ...]:
    """Failures with the same ones are taken to have one cause."""
    return failure.harm, *dict.fromkeys(one.cause for fitting in hypotheses(failure).values() for one in fitting)


def diagnose(failure: Failure, helps: Helps) -> Hypothesis:
    for name, fitting in hypotheses(failure).items():
        for one in fitting:
            stands = not one.proofs or any(all(map(helps, proof)) for proof in one.proofs)
            if stands and (hypothesis := _narrowed(failure, name, one, helps)):
                return hypothesis._replace(severity="critical") if failure.blocks_recovery else hypothesis
    harmed = [path for path in failure.trial.left if shown(path) in failure.violation.files] or failure.lost
    severity: Severity = "critical" if failure.lost or failure.blocks_recovery else "major"
    explanation = "This is no pattern that org-chaos knows, so it says only what it saw."
    return Hypothesis("unknown", severity, explanation, None, tuple(harmed))


def _narrowed(failure: Failure, name: str, hypothesis: Hypothesis, helps: Helps) -> Hypothesis | None:
    """About only the files that have to be mended. None if the cause does not concern those."""
    mend = {path: entry for path, entry in hypothesis.mend.items() if not same(entry, failure.now(path))}
    folders = {path: entry for path, entry in mend.items() if is_folder(entry)}  # Files need a place to be.
    files = sorted(mend.keys() - folders.keys(), key=lambda path: (not is_lock(path), path))

    def suffice(paths: list[str]) -> bool:
        chosen = set(paths)  # A folder goes only with all that is in it.
        own = {path: mend[path] for path in files if not chosen.isdisjoint((path, *map(str, PurePath(path).parents)))}
        return helps(Intervention(folders | own))

    if not mend or not suffice(files):
        return hypothesis
    needed = fewest(files, suffice, _MENDS_OF_A_HANG if failure.harm == "hang" else _MENDS)
    found = CAUSES[name](failure.narrowed(needed or folders))
    return next(iter(found), None) if isinstance(found, list) else found
