"""`hangup`: the person at the terminal walks away."""

import signal
import time
from typing import Any

from org_chaos.faults.fault import Case, Sweep, TracedFault, Trial
from org_chaos.runner.attack import Attack
from org_chaos.runner.execution import Execution
from org_chaos.runner.record import Run

_KEYS = {"Ctrl-C": "\x03", "Ctrl-D": "\x04", "a closed terminal": ""}
_DIED_OF = {"Ctrl-C": 128 + signal.SIGINT, "a closed terminal": 128 + signal.SIGHUP}
_PRESSES, _PAUSE = 20, 0.05


class _Leaving(Attack):
    def __init__(self, prompt: int, way: str, taps: bool) -> None:
        self._prompt, self._key, self.taps = prompt, _KEYS[way], taps
        self.step: int | None = None
        self._presses, self._pressed_at = 0, 0.0

    def on_prompt(self, execution: Execution) -> None:
        assert execution.terminal
        if execution.terminal.asked < self._prompt:
            execution.terminal.answer()
            return
        self.step = len(execution.run.steps) if self.step is None else self.step
        self._press(execution)
        execution.terminal.await_prompt()

    def on_tick(self, execution: Execution) -> None:
        # The end of input is for good, whatever else the program goes on to ask.
        due = self._presses and self._key == _KEYS["Ctrl-D"] and time.monotonic() - self._pressed_at > _PAUSE
        if due and execution.terminal and execution.terminal.is_resting():
            self._press(execution)

    def _press(self, execution: Execution) -> None:
        assert execution.terminal
        self._presses, self._pressed_at = self._presses + 1, time.monotonic()
        if not self._key:
            execution.terminal.close()
        elif self._presses <= _PRESSES:
            execution.terminal.type(self._key)


class Hangup(TracedFault):
    kind = "hangup"
    summary = "Ctrl-C, Ctrl-D or a closed terminal in place of each answer of `dialogue`."

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        return None if keys.get("dialogue") else 'hangup needs prompts to leave at; add dialogue = [["Name: ", "Ada"]]'

    def sweep(self, control: Run) -> Sweep:
        prompts = len(self.stage.experiment.dialogue)
        return Sweep([Case(prompt + 1, variant=way) for prompt in range(prompts) for way in _KEYS], prompts)

    def provoke(self, control: Run, case: Case) -> Trial:
        attack = _Leaving(case.point - 1, case.variant, taps=bool(control.changes))
        self.stage.reset()
        run = self.stage.run(attack)
        action = f'{case.variant} at the prompt "{self.stage.experiment.dialogue[case.point - 1][0].strip()}"'
        cut_short = run.signalled or run.status == _DIED_OF.get(case.variant)
        return Trial(
            run,
            action,
            fired=attack.step is not None,
            marks={attack.step or 0: action},
            cut_short=cut_short,
            step=attack.step,
            detail=case.variant != "Ctrl-C",  # Whether the input has ended.
        )
