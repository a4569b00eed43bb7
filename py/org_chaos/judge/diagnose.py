"""Naming the cause of a breach. A cause that fits the trace must also survive an experiment before it is reported."""

from collections.abc import Callable
from dataclasses import replace

from org_chaos.judge.causes import durability, failing, racing, unfinished
from org_chaos.judge.invariants import judge_trial
from org_chaos.judge.scene import Mend, Scene, Suspicion
from org_chaos.judge.verdict import Severity
from org_chaos.lab.record import KILLED, Run
from org_chaos.lab.state import shown

Cause = Callable[[Scene], Suspicion | list[Suspicion] | None]

_UNFINISHED: tuple[Cause, ...] = (
    unfinished.acknowledged_early,
    unfinished.removed_before_replaced,
    unfinished.written_in_place,
    unfinished.leftovers,
    unfinished.several_transactions,
    unfinished.no_commit_point,
)
# The most particular first.
_CAUSES: dict[str, tuple[Cause, ...]] = {
    "crash": _UNFINISHED,
    "power-loss": (
        durability.renamed_before_sync,
        durability.folder_not_synced,
        durability.acknowledged_before_durable,
        durability.no_barrier,
        durability.torn_in_place,
        durability.new_name_not_synced,
        *_UNFINISHED,
    ),
    "io-error": (
        failing.ignored_short_write,
        failing.destructive_clean_up,
        failing.swallowed_failure,
        failing.cut_in_place,
        *_UNFINISHED,
    ),
    "interrupt": (failing.destructive_clean_up, *_UNFINISHED),
    "hangup": (failing.destructive_clean_up, *_UNFINISHED),
    "retry": (
        unfinished.removed_before_replaced,
        unfinished.written_in_place,
        unfinished.leftovers,
        failing.not_idempotent,
    ),
    "race": (
        racing.lock_trouble,
        racing.seen_between_names,
        racing.check_then_act,
        racing.lost_update,
        racing.shared_temporary,
        racing.half_written_read,
    ),
    "damage": (failing.damage_unnoticed,),
    "missing": (failing.swallowed_failure,),
    "limit": (failing.swallowed_failure, failing.needs_too_much),
}


def suspicions(scene: Scene) -> list[Suspicion]:
    causes = _CAUSES.get(scene.fault, ()) if scene.harms_files else (failing.hidden_cause, failing.leaked_child)
    if scene.trial.run.hung and scene.fault != "race":
        return []  # What it left says nothing of why it does not end.
    findings = filter(None, (cause(scene) for cause in causes))
    return [suspicion for found in findings for suspicion in (found if isinstance(found, list) else [found])]


def diagnose(scene: Scene) -> Suspicion:
    """This runs commands, and leaves the files in no particular state."""
    for suspicion in suspicions(scene):
        if not suspicion.proofs or any(all(_helps(scene, mend) for mend in proof) for proof in suspicion.proofs):
            return suspicion._replace(severity="critical") if scene.breach.kind == "recover" else suspicion
    harmed = [path for path in scene.left if shown(path) in scene.breach.files] or scene.lost
    severity: Severity = "critical" if scene.lost or scene.breach.kind == "recover" else "major"
    explanation = "This is no pattern that org-chaos knows, so it says only what it saw."
    return Suspicion("unknown", severity, explanation, None, tuple(harmed))


def _helps(scene: Scene, mend: Mend) -> bool:
    scene.stage.reset(scene.left | mend.files)
    trial = replace(scene.trial, run=Run(KILLED), cut_short=True) if mend.silent else scene.trial
    breach = judge_trial(scene.stage, scene.control.standard, trial).breach
    return breach is None or breach.kind in ("blame", "leak")
