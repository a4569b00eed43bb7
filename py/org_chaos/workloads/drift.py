"""`drift`: a copy of a fact has come apart from its source."""

from __future__ import annotations

import contextlib
import os
import time
from difflib import unified_diff
from typing import TYPE_CHECKING

from org_chaos.checkers.checker import Checker
from org_chaos.checkers.commands import RunSucceeds
from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.cases import Case, Sweep
from org_chaos.core.effects import (
    Injected,
    Regenerated,
)
from org_chaos.core.errors import NoEvidence, NoPoint
from org_chaos.core.plan import Plan
from org_chaos.core.state import is_folder, is_noise, same, shown
from org_chaos.core.trial import Baseline, Judgement, Tap, Trial, Valid, Violation
from org_chaos.runner.execution import run_alone
from org_chaos.spec.keys import (
    COMMAND,
    Key,
    several,
)
from org_chaos.words import clip, listing
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_LINES_COMPARED, _LINES_SHOWN = 1000, 12
_NOT_RUN = (126, 127)  # The shell's statuses for a command that it cannot start.
_AS_KEPT, _NEWEST_FIRST, _OLDEST_FIRST = (Plan((("times", times),)) for times in ("kept", "falling", "rising"))


class NoDrift(Checker):
    after = ("run",)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        for found in trial.effects(Regenerated) if trial.plan.params else ():
            if found.difference:
                return Violation("workload", "same", "the answers differ", found.difference)
            if names := list(map(shown, found.changed)):
                return Violation("workload", names[0], f"{listing(names)} {'is' if len(names) == 1 else 'are'} changed")
        return Valid()


class Drift(Variation):
    """A control without drift is the one trial. One with drift is run again, and only then counts as broken."""

    summary = "`run` regenerates files and must change none; or, after it, some commands must all print the same."
    questions = Key("same", several(COMMAND), "Two or more commands. With them, `run` may change files.", ())
    own_invariant = "what is derived must agree with its source"
    checkers = (NoDrift, RunSucceeds)
    needs_invariant = False

    @property
    def tap(self) -> Tap:
        """Beside services, only the tap tells whose change a file is."""
        return Tap() if self.questions else Tap(frozenset({""}), reads=True, is_optional=not self.experiment.services)

    def objection(self) -> str | None:
        return '"same" needs two commands or more to compare' if len(self.questions) == 1 else super().objection()

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        calls = [event.op for event in control.history.of(FileCall)]
        if control.tap.victims and not calls:
            raise NoPoint("drift has no point to fire at, because `run` neither reads nor writes a file")
        written = [path for call in calls if call.operation in CHANGES for path in call.paths]
        written += () if runner.services else control.left
        if not self.questions and not any(map(_is_kept, written)):
            self._rule_out_trust_in_times(runner, control.tap)
        return Sweep([Case(_AS_KEPT if any(control.effects(Regenerated)[0]) else Plan())], 1)

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        if plan in (_NEWEST_FIRST, _OLDEST_FIRST):
            _give_times(runner.sandbox.disk.root, plan == _NEWEST_FIRST)
        runner.work()
        if plan.params or (runner.trial.succeeded and not runner.trial.run.hung):
            runner.record(self._compared(runner) if self.questions else _regenerated(runner))

    def _rule_out_trust_in_times(self, runner: Runner, tap: Tap) -> None:
        """A `run` that writes nothing may have compared contents, or like `make` only times.

        In one of two opposite orders of times, any source is newer than what is made from it.
        """
        for plan in (_NEWEST_FIRST, _OLDEST_FIRST):
            trial = runner.run(self, plan, tap)
            if trial.run.hung or not trial.succeeded:
                effect = "takes too long" if trial.run.hung else f"fails{runner.fixture.last_words(trial.run.output)}"
            elif changed := trial.effects(Regenerated)[0].changed:
                effect = f"changes {listing(map(shown, changed))}"
            else:
                continue
            raise NoEvidence(
                f"`run` regenerates nothing, because it goes by the times of files: with other times it {effect}; "
                "make it ignore them, as with `make -B`"
            )

    def _compared(self, runner: Runner) -> Injected:
        fixture, commands, title = runner.fixture, self.questions, "the same question is asked in several ways"
        runs = [run_alone(runner.sandbox, command, fixture.env, fixture.limit("same")) for command in commands]
        odd = next((place for place, run in enumerate(runs) if run.stdout != runs[0].stdout), None)
        for command, run in zip(commands, runs, strict=True):
            if run.hung or (run.status and (odd is None or run.status in _NOT_RUN)):
                ending = "does not end" if run.hung else f"exits with {run.status}"
                raise NoEvidence(f'"{clip(command)}" of `same` {ending}{fixture.last_words(run.output)}')
        if odd is None and not runs[0].stdout.strip():
            raise NoEvidence("the commands of `same` print nothing, so their agreeing shows nothing")
        if odd is None:
            return Injected(Regenerated(), title)
        texts = [runs[place].output.splitlines()[:_LINES_COMPARED] for place in (0, odd)]
        lines = list(unified_diff(texts[0], texts[1], commands[0], commands[odd], n=0, lineterm=""))
        asked = tuple(f'"{clip(commands[place], 60)}" is asked' for place in (0, odd))
        return Injected(Regenerated(difference="\n".join(lines[:_LINES_SHOWN]) or "(not in their text)"), title, asked)


def _regenerated(runner: Runner) -> Injected:
    before, changes = runner.fixture.before, sorted(runner.own_changes().items())
    changed = (p for p, new in changes if _is_kept(p) and not same(new, before(p)) and not is_folder(new or before(p)))
    return Injected(Regenerated(tuple(changed)), "the files are generated again")


def _is_kept(path: str) -> bool:
    """Caches in HOME and git's own bookkeeping are nobody's second copy."""
    return path.startswith("project/") and "/.git/" not in path and not is_noise(path)


def _give_times(root: str, newest_first: bool) -> None:
    """Make the project's files a second apart, in the order of their names."""
    files = (f"{folder}/{name}" for folder, _, names in os.walk(f"{root}/project") for name in names)
    kept = sorted((file for file in files if _is_kept(os.path.relpath(file, root))), reverse=not newest_first)
    now = time.time()
    for age, file in enumerate(kept, 1):
        with contextlib.suppress(OSError):  # A service may have removed it.
            os.utime(file, (now - age, now - age), follow_symlinks=False)
