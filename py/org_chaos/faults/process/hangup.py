"""`hangup`: the person at the terminal walks away."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    HungUp,
    Injected,
)
from org_chaos.core.history import Prompt
from org_chaos.core.trial import Tap
from org_chaos.faults.fault import COMMAND_TAP, Fault, Point
from org_chaos.runner.observer import Injector

if TYPE_CHECKING:
    from org_chaos.faults.recording import Recording
    from org_chaos.process.terminal import Terminal
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_WAYS = {
    "Ctrl-C": ("\x03", HungUp(signal.SIGINT, ends_input=False)),
    "Ctrl-D": ("\x04", HungUp(None, ends_input=True)),
    "a closed terminal": ("", HungUp(signal.SIGHUP, ends_input=True)),
}
_PRESSES, _PAUSE = 20, 0.05


class Hangup(Fault[str]):
    summary = "Ctrl-C, Ctrl-D or a closed terminal in place of each answer of `dialogue`."

    @property
    def tap(self) -> Tap:
        return COMMAND_TAP

    def objection(self) -> str | None:
        if self.experiment.dialogue:
            return None
        return 'hangup needs prompts to leave at; add dialogue = [["Name: ", "Ada"]]'

    def points(self, recording: Recording) -> Iterable[Point[str]]:
        return (Point(event, _WAYS) for event in recording.events if isinstance(event.op, Prompt))

    def injector(self, runner: Runner, action: str) -> Injector:
        return _Leaving(action)


class _Leaving(Injector):
    def __init__(self, way: str) -> None:
        self._way, (self._key, self._effect) = way, _WAYS[way]
        self._presses, self._pressed_at = 0, 0.0
        self._terminal: Terminal | None = None

    def on_prompt(self, execution: Execution, terminal: Terminal) -> bool:
        self._terminal = self._terminal or terminal
        if terminal is not self._terminal:  # The person at that one stays.
            return False
        if not self._presses:
            title = f'{self._way} at the prompt "{terminal.dialogue[terminal.asked][0].strip()}"'
            execution.record(Injected(self._effect, title, (title,)))
        self._press(terminal)
        terminal.await_prompt()
        return True

    def on_tick(self, execution: Execution) -> None:
        # The end of input is for good, whatever else the program goes on to ask.
        due = self._key and self._effect.ends_input and time.monotonic() - self._pressed_at > _PAUSE
        if due and self._terminal and self._terminal.is_resting():
            self._press(self._terminal)

    def _press(self, terminal: Terminal) -> None:
        self._presses, self._pressed_at = self._presses + 1, time.monotonic()
        if not self._key:
            terminal.close()
        elif self._presses <= _PRESSES:
            terminal.type(self._key)
