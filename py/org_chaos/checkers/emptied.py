"""The invariant that is built in: a file with content before and after the control is never empty or missing."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from org_chaos.checkers.checker import Checker
from org_chaos.core.effects import (
    Damaged,
)
from org_chaos.core.history import Phase
from org_chaos.core.state import State, has_content, is_noise, same, shown
from org_chaos.core.trial import Baseline, Judgement, Trial, Valid, Violation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Voids(NamedTuple):
    """Files that had content after `setup`, and have none now."""

    files: State


class NothingEmptied(Checker):
    @property
    def applies(self) -> bool:
        return not self.experiment.check and {"atomic", "observe", "linearizable"}.isdisjoint(self.settings)

    @property
    def promise(self) -> str:
        return "no file that had content may be left empty or missing"

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        changes = runner.own_changes() if baseline.trial is not runner.trial else runner.sandbox.disk.delta()
        had = (path for path in sorted(changes) if has_content(runner.fixture.before(path)) and not is_noise(path))
        runner.record(Voids({path: changes[path] for path in had if not has_content(changes[path])}), phase)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        now, intended = (each.history.last(Voids) or Voids({}) for each in (trial, baseline.trial))
        damaged = dict(trial.effects(Damaged))
        for path, entry in now.files.items():
            is_excused = path in intended.files or (path in damaged and same(entry, damaged[path]))
            if not is_excused and (entry is None or entry.kind == "file"):
                name = shown(path)
                return Violation("files", name, f"{name} is {'empty' if entry else 'missing'}", files=(name,))
        return Valid()
