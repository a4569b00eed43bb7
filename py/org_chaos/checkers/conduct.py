"""How `run` behaves when it fails: it leaves no process behind, and says what went wrong."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from org_chaos.checkers.checker import Checker
from org_chaos.core.effects import (
    Signalled,
)
from org_chaos.core.trial import Baseline, Judgement, Trial, Valid, Violation
from org_chaos.spec.keys import PATTERN, Key
from org_chaos.words import clip

if TYPE_CHECKING:
    pass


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
        return f"a failure must print /{self.pattern}/"

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        for run in trial.copies.values() or [trial.run]:
            fails_by_itself = run.status not in trial.success and not trial.cut_short
            if fails_by_itself and not re.search(self.pattern or "", run.output, re.MULTILINE):
                summary = f"`run` fails, and nothing that it prints matches /{self.pattern}/"
                return Violation("blame", "`run`", summary, run.output)
        return Valid()
