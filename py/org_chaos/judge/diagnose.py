"""Naming the cause of a breach. A cause that fits the trace must also survive an experiment before it is reported."""

from collections.abc import Callable

from org_chaos.core.state import shown
from org_chaos.core.verdict import Severity
from org_chaos.judge.causes import circumstances, durability, failing, network, racing, unfinished
from org_chaos.judge.invariants import judge_trial
from org_chaos.judge.scene import Mend, Scene, Suspicion
from org_chaos.runner.record import KILLED, Run

Cause = Callable[[Scene], Suspicion | list[Suspicion] | None]

_UNFINISHED: tuple[Cause, ...] = (
    unfinished.acknowledged_early,
    unfinished.removed_before_replaced,
    unfinished.written_in_place,
    unfinished.leftovers,
    unfinished.several_transactions,
    unfinished.no_commit_point,
)
_UNANSWERED: tuple[Cause, ...] = (failing.destroyed_in_advance, failing.swallowed_failure)
# The most particular first.
_CAUSES: dict[str, tuple[Cause, ...]] = {
    "crash": (*_UNFINISHED, network.only_in_memory),
    "power-loss": (
        durability.renamed_before_sync,
        durability.folder_not_synced,
        durability.acknowledged_before_durable,
        durability.no_barrier,
        durability.torn_in_place,
        durability.new_name_not_synced,
        *_UNFINISHED,
        network.only_in_memory,
    ),
    "io-error": (
        failing.ignored_short_write,
        failing.destructive_clean_up,
        failing.swallowed_failure,
        failing.cut_in_place,
        *_UNFINISHED,
    ),
    "interrupt": (failing.destructive_clean_up, *_UNFINISHED, network.only_in_memory),
    "hangup": (failing.destroyed_on_leaving, *_UNFINISHED),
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
    "load": (network.not_serialised,),
    **dict.fromkeys(("down", "freeze", "reset", "blackhole"), _UNANSWERED),
    "restart": (network.only_in_memory, *_UNANSWERED),
    "lost-reply": (network.repeated_request, *_UNANSWERED),
    "duplicate": (network.copy_acted_on,),
    "cut": (network.repeated_request, network.part_trusted, *_UNANSWERED),
    "garble": (network.repeated_request, network.nonsense_trusted, *_UNANSWERED),
    "http-status": (network.error_page_trusted, *_UNANSWERED),
    "slow": (network.one_read_one_message, *_UNANSWERED),
    "growth": (circumstances.runaway_cost,),
    "matrix": (circumstances.independent_flags,),
    "input": (circumstances.text_as_code,),
    "drift": (circumstances.two_owners,),
    "upgrade": (circumstances.no_migration,),
    "damage": (failing.damage_unnoticed,),
    "missing": (failing.swallowed_failure,),
    "limit": (failing.swallowed_failure, failing.needs_too_much),
}


def suspicions(scene: Scene) -> list[Suspicion]:
    causes = _CAUSES.get(scene.fault, ())
    if scene.breach.kind in ("secret", "blame", "leak"):
        causes = (circumstances.secret_shown, failing.hidden_cause, failing.leaked_child)
    elif scene.trial.run.hung and not scene.trial.run.copies:  # Only among copies do the steps tell why it waits.
        causes = (network.no_deadline,) if scene.fault_type.needs_service or scene.stage.target else ()
    causes = (*causes, network.no_way_back)
    findings = filter(None, (cause(scene) for cause in causes))
    return [suspicion for found in findings for suspicion in (found if isinstance(found, list) else [found])]


def diagnose(scene: Scene) -> Suspicion:
    """This runs commands, and leaves the files in no particular state."""
    for suspicion in suspicions(scene):
        if not suspicion.proofs or any(all(_helps(scene, mend) for mend in proof) for proof in suspicion.proofs):
            return suspicion._replace(severity="critical") if scene.blocks_recovery else suspicion
    harmed = [path for path in scene.left if shown(path) in scene.breach.files] or scene.lost
    severity: Severity = "critical" if scene.lost or scene.blocks_recovery else "major"
    explanation = "This is no pattern that org-chaos knows, so it says only what it saw."
    return Suspicion("unknown", severity, explanation, None, tuple(harmed))


def _helps(scene: Scene, mend: Mend) -> bool:
    trial = scene.rewind(mend.files)
    trial = trial._replace(run=Run(KILLED), cut_short=True) if mend.silent else trial
    breach = judge_trial(scene.stage, scene.control.standard, trial).breach
    return breach is None or breach.kind in ("blame", "leak")
