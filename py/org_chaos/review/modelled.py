"""Exploring the model that a language model wrote for a finding, and the model of its fix."""

import ast
import threading
import time
import tomllib
from collections.abc import Iterator

from org_chaos.core.verdict import Fracture, Fractured, Held, Inconclusive, Verdict
from org_chaos.engine.design import explore_model
from org_chaos.errors import NoteError
from org_chaos.review.replies import Row, WrittenModel
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.model_keys import dumps_model
from org_chaos.spec.model_reader import read_model

_MAX_STATES, _MAX_SECONDS = 100_000, 60


class ModelledClaim:
    """Only the keys of a model are ever taken from the reply, so nothing in it can become a command."""

    def __init__(self, written: WrittenModel, cancel: threading.Event) -> None:
        self._written, self._cancel = written, cancel
        self._experiment = self._read(written["rows"], "")
        self._verdict = self._explore(self._experiment)

    @property
    def is_destroyed(self) -> bool:
        return isinstance(self._verdict, Held)

    @property
    def fracture(self) -> Fracture | None:
        """One that bears the claim out: it takes a step, and is no mere side effect of a missing `idle`."""
        found = self._verdict.fractures if isinstance(self._verdict, Fractured) else ()
        real: Iterator[Fracture] = (fracture for fracture in found if len(fracture.trace) > 1)
        if self._written["always"]:
            real = filter(_breaks_a_rule, real)
        return next(real, None)

    def fixed_model(self) -> str:
        """Its block, if it keeps the same invariants under the same faults, and not by leaving the work undone."""
        fixed = self._read(self._written["fixed_rows"], self._written["fixed_state"])
        if not fixed or not fixed.model or not self._experiment or not (model := self._experiment.model):
            return ""
        work = {name for rule in model.rules for name in rule.reads} & model.written
        holds = work <= fixed.model.written and isinstance(self._explore(fixed), Held)
        return dumps_model(fixed.model, fixed.written) if holds else ""

    def _read(self, rows: list[Row], more_state: str) -> Experiment | None:
        written = self._written
        try:
            keys: dict[str, object] = {"model": rows, "state": _state(more_state) | _state(written["state"])}
            keys["fault"] = written["faults"] or "none"
            for kind in ("always", "finally"):
                keys[kind] = {rule["says"] or rule["test"]: rule["test"] for rule in written[kind]}
            keys["idle"] = [actor for actor in written["idle"] if any(row["actor"] == actor for row in rows)]
            return read_model({name: value for name, value in keys.items() if value} | {"max_states": _MAX_STATES})
        except (NoteError, SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            return None

    def _explore(self, experiment: Experiment | None) -> Verdict:
        deadline = time.monotonic() + _MAX_SECONDS

        def keep_time(*progress: object) -> None:
            if time.monotonic() > deadline:
                raise TimeoutError

        try:
            return explore_model(experiment, "", keep_time, self._cancel) if experiment else Inconclusive("it is wrong")
        except TimeoutError:
            return Inconclusive("it cannot be searched")


def _breaks_a_rule(fracture: Fracture) -> bool:
    """A replay keeps just the rule that broke, and so has none if an actor was left waiting."""
    return not tomllib.loads(fracture.replay).keys().isdisjoint(("always", "finally"))


def _state(text: str) -> dict[str, object]:
    """From `paid = False; charged = 0`."""
    state: dict[str, object] = {}
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Name("true" | "false" as word)):
                state[name] = word == "true"
            case ast.Assign([ast.Name(name)], value):
                state[name] = ast.literal_eval(value)
            case _:
                raise ValueError
    return state
