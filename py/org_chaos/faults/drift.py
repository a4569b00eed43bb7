"""`drift`: a copy of a fact has come apart from its source."""

import contextlib
import os
import time
from typing import Any

from org_chaos.core.calls import CHANGES
from org_chaos.core.errors import NeedsCopy, NoEvidence, NoPoint, Overrun
from org_chaos.core.state import State, is_folder, is_noise, same, shown
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.runner.attack import Watching
from org_chaos.runner.record import Run
from org_chaos.spec.keys import COMMAND, Key, several
from org_chaos.words import clip, listing

_LINES_COMPARED, _LINES_SHOWN = 1000, 12
_NOT_RUN = (126, 127)  # The shell's statuses for a command that it cannot start.


class Drift(Fault):
    """The control is the trial. A replay runs again, which tells a stale copy from one that differs every time."""

    kind = "drift"
    summary = "`run` regenerates files and must change none; or, after it, some commands must all print the same."
    keys = (Key("same", several(COMMAND), "Two or more commands. With them, `run` may change files.", ()),)
    own_invariant = "what is derived must agree with its source"
    regenerates = True
    needs_invariant = False
    may_heal = False
    _left_by_control: State | None = None

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        return '"same" needs two commands or more to compare' if len(settings["same"]) == 1 else None

    @property
    def control_kind(self) -> str:  # type: ignore[override]
        return "plain" if self.settings["same"] else "with its changes watched"

    def undisturbed(self) -> Run:
        run = self._generate()
        self._left_by_control = self.stage.sandbox.disk.delta()
        return run

    def sweep(self, control: Run) -> Sweep:
        written = [path for step in control.steps for path in step.call.paths]
        if not self.stage.services:  # It may have run without the tap.
            written += self._left_by_control or ()
        if not self.settings["same"] and not any(map(_is_kept, written)):
            self._rule_out_trust_in_times()
        return Sweep([Case(1)], 1)

    def provoke(self, control: Run, case: Case) -> Trial:
        return self._judged(self._generate())

    def recall(self, control: Run, case: Case) -> Trial:
        if self.stage.services or self._left_by_control is None:
            return self.provoke(control, case)
        self.stage.reset(self._left_by_control)
        return self._judged(control)

    def pin(self, case: Case) -> dict[str, Any]:
        return {}

    def _judged(self, run: Run) -> Trial:
        if self.settings["same"]:
            return self._compared(Trial(run, "the same question is asked in several ways", must_succeed=True))
        trial = Trial(run, "the files are generated again", must_succeed=True)
        if not (changed := self._changed(run)):
            return trial
        complaint = f"{listing(map(shown, changed))} {'is' if len(changed) == 1 else 'are'} changed"
        return trial._replace(complaint=complaint, detail=changed)

    def _generate(self, newest_first: bool | None = None) -> Run:
        """Where it is tapped, its steps are its changes. With `newest_first`, the files get other times beforehand."""
        if self.settings["same"]:
            return super().undisturbed()
        watching = Watching()
        watching.sees_reads = True
        self._reset(newest_first)
        try:
            run = self.stage.run(watching)
        except (NeedsCopy, Overrun):
            raise
        except NoEvidence:  # It cannot be tapped.
            if self.stage.services:
                raise
            self._reset(newest_first)
            return self.stage.run()
        if not run.steps and self._has_worked(run):
            raise NoPoint("drift has no point to fire at, because `run` neither reads nor writes a file")
        run.steps = [step for step in run.steps if step.call.operation in CHANGES]
        return run

    def _reset(self, newest_first: bool | None) -> None:
        self.stage.reset()
        if newest_first is not None:
            _give_times(self.stage.sandbox.disk.root, newest_first)

    def _rule_out_trust_in_times(self) -> None:
        """A `run` that writes nothing may have compared contents, or like `make` only times.

        In one of two opposite orders of times, any source is newer than what is made from it.
        """
        for newest_first in (True, False):
            run = self._generate(newest_first)
            if not self._has_worked(run):
                effect = "takes too long" if run.hung else f"fails{self.stage.last_words(run.output)}"
            elif changed := self._changed(run):
                effect = f"changes {listing(map(shown, changed))}"
            else:
                continue
            raise NoEvidence(
                f"`run` regenerates nothing, because it goes by the times of files: with other times it {effect}; "
                "make it ignore them, as with `make -B`"
            )

    def _has_worked(self, run: Run) -> bool:
        return not run.hung and run.status in self.stage.experiment.success

    def _changed(self, run: Run) -> list[str]:
        before = self.stage.before
        return [
            path
            for path, entry in sorted(self.stage.own_changes(run).items())
            if _is_kept(path) and not same(entry, before(path)) and not is_folder(entry or before(path))
        ]

    def _compared(self, trial: Trial) -> Trial:
        stage, commands = self.stage, self.settings["same"]
        runs = [stage.sandbox.run(command, stage.env, stage.limit("same")) for command in commands]
        odd = next((place for place, run in enumerate(runs) if run.stdout != runs[0].stdout), None)
        for command, run in zip(commands, runs, strict=True):
            if run.hung or (run.status and (odd is None or run.status in _NOT_RUN)):
                ending = "does not end" if run.hung else f"exits with {run.status}"
                raise NoEvidence(f'"{clip(command)}" of `same` {ending}{stage.last_words(run.output)}')
        if odd is None and not runs[0].stdout.strip():
            raise NoEvidence("the commands of `same` print nothing, so their agreeing shows nothing")
        if odd is None:
            return trial
        from difflib import unified_diff

        texts = [runs[place].output.splitlines()[:_LINES_COMPARED] for place in (0, odd)]
        lines = list(unified_diff(texts[0], texts[1], commands[0], commands[odd], n=0, lineterm=""))
        blows = [f'"{clip(commands[place], 60)}" is asked' for place in (0, odd)]
        return trial._replace(blows=blows, complaint="the answers differ", printed="\n".join(lines[:_LINES_SHOWN]))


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
