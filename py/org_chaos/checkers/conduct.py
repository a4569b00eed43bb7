"""How `run` behaves when it fails: it leaves no process behind, and says what went wrong."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from org_chaos.checkers.checker import Calibration, Checker
from org_chaos.core.effects import (
    Signalled,
)
from org_chaos.core.history import Result
from org_chaos.core.trial import Baseline, Judgement, Trial, Unknown, Valid, Violation
from org_chaos.spec.keys import PATTERN, Key
from org_chaos.words import clip, code

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner

# No two have a word in common, so a pattern that matches them all tells no message from another.
_ANY_MESSAGES = ("Something went wrong.\n", "Error 7: no\n", "Quit, by jam!\n")


class NoLeak(Checker):
    after = ("check",)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        if trial.in_last_run(Signalled) and (left := trial.run.survivors):
            return Violation("leak", "process", f'the process "{clip(left[0], 60)}" stays behind')
        return Valid()


class Blame(Checker):
    after = ("check",)
    pattern = Key("blame", PATTERN, "What `run` must print when a fault makes it fail.")

    @property
    def promise(self) -> str:
        return f"if the program fails, its message must match the pattern {code(self.pattern or '')}"

    def calibrate(self, runner: Runner, control: Trial) -> Calibration:
        if self._matches("") or all(map(self._matches, _ANY_MESSAGES)):
            return Calibration(
                vacuity=f"`blame` cannot fail: /{self.pattern}/ matches any message; name the cause in it"
            )
        return Calibration()

    def idleness(self, trial: Trial, baseline: Baseline) -> str:
        return "" if _failures(trial) else "no fault made `run` exit with a failure of its own"

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        judgement: Judgement = Valid()
        for run in _failures(trial):
            if not self._matches(run.output):
                summary = f"`run` fails, and nothing that it prints matches /{self.pattern}/"
                return Violation("blame", "`run`", summary, run.output)
            if baseline.trial is not trial and self._matches(usual := baseline.trial.run.output):
                known = set(usual.splitlines())
                if not self._matches("\n".join(line for line in run.output.splitlines() if line not in known)):
                    judgement = Unknown(
                        f"`blame` matches only what `run` prints with no fault too; narrow /{self.pattern}/"
                    )
        return judgement

    def _matches(self, output: str) -> bool:
        return bool(re.search(self.pattern or "", output, re.MULTILINE))


def _failures(trial: Trial) -> list[Result]:
    """Dying of a fault's signal is none."""
    runs = trial.copies.values() or [trial.run]
    return [run for run in runs if run.status not in trial.success and not trial.cut_short]
