"""A model from start to verdict. No command runs, so no worker is needed."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from org_chaos.core.errors import Cancelled
from org_chaos.core.fix import Fix
from org_chaos.core.verdict import (
    Coverage,
    Evidence,
    Fracture,
    Fractured,
    Held,
    Inconclusive,
    Verdict,
    worst_first,
)
from org_chaos.model import story
from org_chaos.model.machine import compile_model
from org_chaos.model.search import Breach, Survey, Tick, survey
from org_chaos.model.shapes import diagnose
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.model import Model, Rule
from org_chaos.spec.model_keys import dumps_model
from org_chaos.words import listing

Faults = tuple[str, ...]


def explore_model(
    experiment: Experiment, name: str, on_trial: Callable[[str, int, int], None], cancel: threading.Event
) -> Verdict:
    """Each state is a point and a trial."""
    model = experiment.model
    assert model

    def tick(faults: Faults, states: int = 0) -> None:
        if cancel.is_set():
            raise Cancelled
        on_trial(f"{_label(faults)}, {states:,} states" if states else _label(faults), 0, 0)

    surveys = {}
    for faults in _scenarios(experiment):
        tick(faults)
        machine = compile_model(model, faults, partial(tick, faults))
        surveys[faults] = survey(machine, model.max_states, partial(tick, faults))
    evidence = _evidence(surveys)
    if fractures := _fractures(experiment, name, surveys, partial(tick, ("diagnosis",))):
        return Fractured(worst_first(fractures), evidence)
    for faults, result in surveys.items():
        if result.mistake:  # It shows only now, and must not cost the other criteria their verdicts.
            return Inconclusive(f"{result.mistake} (under {_label(faults)})")
    if doubts := list(_doubts(model, surveys)):
        return Inconclusive("; ".join(dict.fromkeys(doubts)), evidence)
    return Held(evidence + Evidence(basis=("model",)))


def _scenarios(experiment: Experiment) -> list[Faults]:
    kinds = [fault.kind for fault in experiment.faults]
    together = tuple(kind for kind in kinds if kind != "none")
    alone: list[Faults] = [(kind,) for kind in kinds]
    return [*alone, together] if len(together) > 1 else alone


def _label(faults: Faults) -> str:
    return " + ".join(faults)


def _evidence(surveys: dict[Faults, Survey]) -> Evidence:
    coverage, gaps = [], []
    for faults, result in surveys.items():
        survived = result.states - result.broken_states
        coverage.append(Coverage(_label(faults), result.states, result.states, survived, unit="state"))
        if result.cut_short:
            gaps.append(f"the rest of the model under {_label(faults)}, as {result.cut_short}")
    return Evidence(tuple(coverage), gaps=(*gaps, "whether the code is like its model"))


def _doubts(model: Model, surveys: dict[Faults, Survey]) -> Iterator[str]:
    """Why a model in which nothing broke is no evidence."""
    if cuts := [result.cut_short for result in surveys.values() if result.cut_short]:
        yield from (f"the model was not searched to its end, as {cut}" for cut in cuts)
        return
    made = [result.machine.moves[move] for result in surveys.values() for move in result.made]
    fired = {id(move.row) for move in made if move.kind == "fire"}  # Two rows may have the same text.
    if dead := [f'"{row.name}"' for row in model.rows if id(row) not in fired]:
        rows = f"the row {dead[0]} never fires" if len(dead) == 1 else f"the rows {listing(dead)} never fire"
        yield f"{rows}, so part of the design was not tested; look at the conditions"
    for kind in (faults[0] for faults in surveys if len(faults) == 1):
        if kind != "none" and not model.actors:
            yield f"{kind} has no point to fire at: it happens to actors, and the table has only events"
        elif kind == "crash" and all(move.kind != "crash" for move in made):
            yield "crash has no point to fire at: it comes between two rows of an actor, and none gets that far"
    if any(rule.kind == "finally" for rule in model.rules) and not any(s.comes_to_rest for s in surveys.values()):
        yield "`finally` was never tested, because some row can always fire; bound the events, or use `always`"
    if not model.rules and not model.may_get_stuck:
        yield "the model states no invariant; add `always` or `finally`"
    elif model.rules and all(rule.reads.isdisjoint(model.written) for rule in model.rules):
        yield "its invariants cannot fail, because they read nothing that a row assigns"


def _fractures(experiment: Experiment, name: str, surveys: dict[Faults, Survey], tick: Tick) -> list[Fracture]:
    """One for each invariant and cause. Faults together count only where they break it sooner than any alone."""
    shortest: dict[Rule | None, int] = {}
    alike: dict[str, list[Fracture]] = {}
    for faults, result in surveys.items():
        stuck = result.breaches.get(None)
        for rule, breach in result.breaches.items():
            if rule and rule.kind == "finally" and stuck and stuck.state == breach.state:
                continue  # The work is unfinished because an actor is stuck, which is the fracture.
            is_sooner = rule not in shortest or len(breach.trace) < shortest[rule]
            if is_sooner:
                shortest[rule] = len(breach.trace)
            if is_sooner or len(faults) == 1:
                fracture = _fracture(experiment, name, faults, result, breach, tick)
                alike.setdefault(fracture.id, []).append(fracture)
    return list(map(_merged, alike.values()))


def _merged(fractures: list[Fracture]) -> Fracture:
    first, *others = sorted(fractures, key=lambda fracture: len(fracture.trace))
    failed = sum(fracture.failed_trials for fracture in fractures)
    return replace(first, failed_trials=failed, also_under=tuple(other.fault for other in others))


def _fracture(
    experiment: Experiment, name: str, faults: Faults, result: Survey, breach: Breach, tick: Tick
) -> Fracture:
    machine = result.machine
    flaw = diagnose(machine, breach, tick)
    cause, ending = flaw.cause if flaw else "unknown", story.ending(machine, breach)
    never_recovers = not breach.rule and any(not step.move.row for step in breach.trace)
    return Fracture(
        id=hashlib.sha256(f"{name}\n{breach.rule}\n{cause}".encode(errors="replace")).hexdigest()[:8],
        fault=_label(faults),
        cause=cause,
        severity="critical" if never_recovers else "major",
        title=story.title(breach),
        explanation=flaw.explanation if flaw else f"The steps below lead to this: {ending}.",
        trace=story.trace(machine, breach),
        observed=story.observed(breach),
        fix=flaw and Fix(flaw.current, flaw.required),
        replay=_replay(experiment, faults, breach.rule),
        failed_trials=result.broken_states,
    )


def _replay(experiment: Experiment, faults: Faults, rule: Rule | None) -> str:
    assert experiment.model
    keys = {name: value for name, value in experiment.written.items() if name not in ("always", "finally")}
    keys["fault"] = faults[0] if len(faults) == 1 else faults
    return dumps_model(experiment.model, keys | ({rule.kind: {rule.name: rule.test}} if rule else {}))
