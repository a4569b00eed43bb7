"""`drift`: a copy of a fact has come apart from its source."""

from dataclasses import replace
from typing import Any

from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.lab.attack import Watching
from org_chaos.lab.calls import CHANGES
from org_chaos.lab.errors import NeedsCopy, NoEvidence, NoPoint, Overrun
from org_chaos.lab.record import Run
from org_chaos.lab.state import is_folder, is_noise, same, shown
from org_chaos.plan.keys import COMMAND, Key, several
from org_chaos.words import clip, listing

_LINES_SHOWN = 5


class Drift(Fault):
    kind = "drift"
    summary = "`run` regenerates files and must change none; or, after it, some commands must all print the same."
    keys = (Key("same", several(COMMAND), "Two or more commands. With them, `run` may change files.", ()),)
    brings_invariant = regenerates = True
    may_heal = False

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        return '"same" needs two commands or more to compare' if len(settings["same"]) == 1 else None

    def sweep(self, control: Run) -> Sweep:
        return Sweep([Case(1)], 1)

    def provoke(self, control: Run, case: Case) -> Trial:
        run = self.undisturbed() if self.settings["same"] else self._watched()
        trial = Trial(run, "the files are generated again", must_succeed=True)
        if self.settings["same"]:
            trial.action = "the same question is asked in several ways"
            self._compare(trial)
        elif changed := self._changed(run):
            trial.complaint = f"{listing(map(shown, changed))} {'is' if len(changed) == 1 else 'are'} changed"
            trial.detail = changed
        return trial

    def pin(self, case: Case) -> dict[str, Any]:
        return {}

    def _watched(self) -> Run:
        watching = Watching()
        watching.sees_reads = True
        self.stage.reset()
        try:
            run = self.stage.run(watching)
        except (NeedsCopy, Overrun):
            raise
        except NoEvidence:  # It cannot be tapped.
            if self.stage.services:
                raise
            return self.undisturbed()
        if not run.steps:
            raise NoPoint("drift has no point to fire at, because `run` neither reads nor writes a file")
        return replace(run, steps=[step for step in run.steps if step.call.operation in CHANGES])

    def _changed(self, run: Run) -> list[str]:
        """Caches in HOME and git's own bookkeeping are nobody's second copy."""
        return [
            path
            for path, entry in sorted(self.stage.own_changes(run).items())
            if path.startswith("project/") and "/.git/" not in path and not is_noise(path)
            if not same(entry, self.stage.before(path)) and not is_folder(entry or self.stage.before(path))
        ]

    def _compare(self, trial: Trial) -> None:
        stage, commands = self.stage, self.settings["same"]
        runs = [stage.bench.run(command, stage.env, stage.limit("same")) for command in commands]
        odd = next((place for place, run in enumerate(runs) if run.stdout != runs[0].stdout), None)
        for command, run in zip(commands, runs, strict=True):
            if run.hung or (run.status and (odd is None or run.status in (126, 127))):
                ending = "does not end" if run.hung else f"exits with {run.status}"
                raise NoEvidence(f'"{clip(command)}" of `same` {ending}{stage.last_words(run.output)}')
        if odd is None and not runs[0].stdout.strip():
            raise NoEvidence("the commands of `same` print nothing, so their agreeing shows nothing")
        if odd is not None:
            from difflib import unified_diff

            texts = [runs[place].output.splitlines()[:1000] for place in (0, odd)]
            lines = list(unified_diff(texts[0], texts[1], commands[0], commands[odd], n=0, lineterm=""))
            trial.blows = [f'"{clip(commands[place], 60)}" is asked' for place in (0, odd)]
            trial.complaint, trial.printed = "the answers differ", "\n".join(lines[: 2 + 2 * _LINES_SHOWN])
