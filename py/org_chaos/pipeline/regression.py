"""A fracture of a report as an experiment of its note."""

import tomllib
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Block, Document
from org_chaos.org.indentation import code_of
from org_chaos.report.format import (
    FractureJson,
)
from org_chaos.report.quoting import inline
from org_chaos.spec import toml
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.project import Criterion

# A pinned fault never holds, and the fix will move its point. So the block tries every point of that fault.
_PINS = ("at", "step", "order", "turns")


class Regression(NamedTuple):
    line: int  # Where it starts.
    text: str  # To be inserted before that line; empty if the note has it already.


def regression(note: Document, criterion: Criterion, fracture: FractureJson, replay: Block) -> Regression:
    name = f"regression-{fracture['id']}"
    if kept := next((block for block in note.blocks if block.name == name), None):
        return Regression(kept.line, "")
    try:
        keys = tomllib.loads(code_of(replay))
    except tomllib.TOMLDecodeError as error:
        raise NoteError(Problem(f"the replay block is not TOML any more ({error}); actuate again")) from None
    if isinstance(fault := keys.get("fault"), dict):
        keys["fault"] = _unpinned(fault)
    elif "depth" in keys and isinstance(fault, list):
        kinds = [_unpinned(each) for each in fault]
        keys["fault"] = [each for place, each in enumerate(kinds) if each not in kinds[:place]]
    models = [experiment for experiment in criterion.experiments if experiment.model]
    if "model" in keys and models:  # A replay has a copy of the rows, which no fix to the note's table would reach.
        keys["model"] = _source(keys, models, note, criterion)
    if tried := next((each for each in criterion.experiments if _covers(each, keys)), None):
        return Regression(tried.line, "")
    heading = note.heading_at(criterion.line)
    last = max(line for line in range(heading.line, heading.last_line + 1) if note.text.lines[line - 1].strip())
    lines = ["", f"Once broken: {inline(fracture['title'])}", f"#+NAME: {name}", "#+begin_src chaos", toml.dumps(keys)]
    return Regression(last + 1, "\n".join([*lines, "#+end_src", ""]))


def _covers(experiment: Experiment, keys: dict[str, object]) -> bool:
    """Whether it makes all the trials that a block with these keys would."""
    own, faults = experiment.written, keys.get("fault")
    if experiment.model:
        rules = [{rule.name: rule.test} for rule in experiment.model.rules]
        has_rules = all(keys[kind] in rules for kind in ("always", "finally") if kind in keys)
        is_alike = has_rules and all(own.get(name) == keys.get(name) for name in ("model", "state", "idle"))
    else:
        narrowing = {"fault", "depth"} | ({"test"} - own.keys())
        is_alike = all(own.get(name) == keys.get(name) for name in {*own, *keys} - narrowing)
    named = [{"kind": fault.kind, **fault.written} for fault in experiment.faults]
    wanted = faults if isinstance(faults, list) else [faults] * bool(faults)
    is_deep_enough = experiment.depth >= int(str(keys.get("depth", 1)))
    return is_alike and is_deep_enough and all(_as_table(fault) in named for fault in wanted)


def _as_table(fault: object) -> object:
    return fault if isinstance(fault, dict) else {"kind": fault}


def _unpinned(fault: object) -> object:
    if not isinstance(fault, dict):
        return fault
    settings = {setting: value for setting, value in fault.items() if setting not in _PINS}
    return settings if len(settings) > 1 else fault.get("kind")


def _source(replay: dict[str, object], models: list[Experiment], note: Document, criterion: Criterion) -> object:
    """The `model` of the experiment that a replay came from, which may have been edited since."""
    best = max(_likeness(replay, experiment) for experiment in models)
    first, *others = (each.written["model"] for each in models if _likeness(replay, each) == best)
    if not best[0] and any(other != first for other in others):
        message = "the model of this fracture has changed, and several here could be it; actuate again"
        raise NoteError(Problem(message, note.path, criterion.line))
    return first


def _likeness(replay: dict[str, object], experiment: Experiment) -> tuple[bool, ...]:
    """Whether they share the rows, the first state, the invariant and the faults."""
    model, fault = experiment.model, replay.get("fault")
    assert model
    faults = fault if isinstance(fault, list) else [fault]
    return (
        replay["model"] == [row.to_keys() for row in model.rows],
        replay.get("state") == experiment.written.get("state"),
        any(replay.get(rule.kind) == {rule.name: rule.test} for rule in model.rules),
        all(kind in [own.kind for own in experiment.faults] for kind in faults),
    )
