"""`input`: somebody types something awkward."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.checkers.checker import Checker
from org_chaos.core.cases import Case, Pin, Sweep
from org_chaos.core.effects import (
    Injected,
    Missed,
    Typed,
)
from org_chaos.core.errors import NoPoint, Unprepared
from org_chaos.core.history import Phase
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Baseline, Judgement, Trial, Valid, Violation
from org_chaos.spec import toml
from org_chaos.spec.keys import (
    VARIABLE_VALUE,
    Key,
    several,
)
from org_chaos.words import clip, count
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


VARIABLE = "CHAOS_INPUT"
PLAIN = "plain"
MARKER = "chaos-marker"  # A program on the trial's PATH. All that it does is leave word that it was run.
_MAX_SEARCHED = 2**28  # Bytes of a file in which to look for the variable's name.
_MAX_SHOWN, _MAX_REPLAYED = 50, 1000  # Characters of a value in a title, and in a replay block.
_EVIDENCE = "input/ran"

AWKWARD = (
    "",
    "two words",
    "Zoë 名前 🙂",
    "x" * 100_000,
    "--chaos",
    "../chaos",
    "it's",
    'a "b',
    "*",
    f"$({MARKER})",
    f"`{MARKER}`",
    f"x; {MARKER} #",
    f"x'; {MARKER} #",
    f'x"; {MARKER} #',
    f'__import__("os").system("{MARKER}")',
    "x' OR 'a'='a",
    'x" OR "a"="a',
    "0 OR 1=1",
    "x'; --",
    f"{MARKER}; {MARKER} #|",  # Perl's `open` runs it. A shell takes the pipe for a comment, and feeds no next word.
)


class Executed(NamedTuple):
    """In a history: the marker was run."""


class NothingExecuted(Checker):
    after = ("run", "recover", "check")

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        if _was_executed(runner):
            runner.record(Executed(), phase)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        if trial.history.count(Executed):
            return Violation("workload", VARIABLE, "a part of it is run as a command")
        return Valid()


class Input(Variation):
    """In a plan the marker is one letter, NUL, since the shrinker must not cut it into what is no command."""

    summary = f"`${VARIABLE}`, a plain word in the control, takes awkward values. None may get run as a command."
    more = Key("values", several(VARIABLE_VALUE, may_be_empty=True), "More values, which are tried first.", ())
    own_invariant = "no input may be run as a command"
    checkers = (NothingExecuted,)

    @property
    def _values(self) -> list[str]:
        return list(dict.fromkeys((*self.more, *AWKWARD)))

    def variables(self, runner: Runner, plan: Plan) -> Mapping[str, str]:
        sandbox = runner.sandbox
        script = f"#!/bin/sh\necho ran > {shlex.quote(sandbox.put_aside(_EVIDENCE, b''))}\n"
        folder = os.path.dirname(sandbox.put_aside(f"input/bin/{MARKER}", script.encode(), 0o755))
        return {VARIABLE: _value(plan), "PATH": f"{runner.fixture.plain_env['PATH']}{os.pathsep}{folder}"}

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        if not self._is_mentioned(runner):
            raise NoPoint(f'input has no point to fire at, because nothing reads it; pass "${VARIABLE}" to the program')
        plans = [Plan(((VARIABLE, value.replace(MARKER, "\0")),)) for value in self._values]
        return Sweep([Case(plan, point, (self.pin(plan),)) for point, plan in enumerate(plans, 1)], len(plans))

    def perform(self, runner: Runner, plan: Plan) -> None:
        if not plan.params:
            super().perform(runner, plan)
            return
        title = f"the input is {_described(_value(plan))}"
        typed = Injected(Typed(_value(plan)), title, (title,))
        try:
            runner.set_up(self.variables(runner, plan), anew=True)
        except Unprepared:
            runner.record(typed if _was_executed(runner) else Missed())
            return
        runner.record(typed)
        runner.work()

    def pin(self, plan: Plan) -> Pin:
        is_unwieldy = len(value := _value(plan)) > _MAX_REPLAYED and value in self._values
        return {"at": self._values.index(value) + 1} if is_unwieldy else {"values": [value], "at": 1}

    def _is_mentioned(self, runner: Runner) -> bool:
        if any(VARIABLE in command for command in self.experiment.commands.values()):
            return True
        # The note itself speaks of it, and so does a report.
        files = (path for path in Path(runner.sandbox.layout.pristine).rglob("*") if path.suffix != ".org")
        readable = (path for path in files if path.is_file() and path.stat().st_size < _MAX_SEARCHED)
        return any(VARIABLE.encode() in path.read_bytes() for path in readable)


def _value(plan: Plan) -> str:
    return dict(plan.params).get(VARIABLE, PLAIN).replace("\0", MARKER)


def _was_executed(runner: Runner) -> bool:
    return os.path.getsize(f"{runner.sandbox.layout.aside}/{_EVIDENCE}") > 0


def _described(value: str) -> str:
    if len(value) > _MAX_SHOWN:
        return f"{toml.value(clip(value, _MAX_SHOWN))} ({count(len(value), 'character')})"
    return toml.value(value) if value else "empty"
