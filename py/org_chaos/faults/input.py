"""`input`: somebody types something awkward."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from org_chaos.core.errors import NoPoint
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.stage import Unprepared
from org_chaos.runner.record import Run
from org_chaos.spec import toml
from org_chaos.spec.keys import VARIABLE_VALUE, Key, several
from org_chaos.words import clip, count

VARIABLE = "CHAOS_INPUT"
PLAIN = "plain"
MARKER = "chaos-marker"  # A program on the trial's PATH. All that it does is leave word that it was run.
_MAX_SEARCHED = 2**28  # Bytes of a file in which to look for the variable's name.
_MAX_SHOWN, _MAX_REPLAYED = 50, 1000  # Characters of a value in a title, and in a replay block.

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


class Input(Fault):
    kind = "input"
    summary = f"`${VARIABLE}`, a plain word in the control, takes awkward values. None may get run as a command."
    keys = (Key("values", several(VARIABLE_VALUE, may_be_empty=True), "More values, which are tried first.", ()),)
    control_kind = "with a plain input"
    own_invariant = "no input may be run as a command"
    may_heal = False

    @property
    def _values(self) -> list[str]:
        return list(dict.fromkeys((*self.settings["values"], *AWKWARD)))

    def arrange(self) -> None:
        super().arrange()
        self._give(PLAIN)

    def sweep(self, control: Run) -> Sweep:
        if not self._is_mentioned():
            raise NoPoint(f'input has no point to fire at, because nothing reads it; pass "${VARIABLE}" to the program')
        return Sweep([Case(point, variant=value) for point, value in enumerate(self._values, 1)], len(self._values))

    def provoke(self, control: Run, case: Case) -> Trial:
        value: str = case.variant
        self._give(value)
        evidence = self.stage.sandbox.put_aside("input/ran", b"")

        def complaint() -> str:
            return "a part of it is run as a command" if os.path.getsize(evidence) else ""

        try:
            self.stage.reset(anew=True)
            run = self.stage.run()
        except Unprepared:
            if not complaint():
                return Trial(Run(), "", fired=False)
            run = Run()
        action = f"the input is {_described(value)}"
        return Trial(run, action, prelude=[action], complaint=complaint(), late_complaint=complaint, detail=value)

    def simpler(self, case: Case) -> Iterator[Case]:
        """Without one piece, the largest first. The marker is one letter, since a part of it is no command."""
        letters = list(case.variant.replace(MARKER, "\0"))
        piece = len(letters) // 2
        while piece:
            for start in range(0, len(letters), piece):
                yield case._replace(variant="".join(letters[:start] + letters[start + piece :]).replace("\0", MARKER))
            piece //= 2

    def pin(self, case: Case) -> dict[str, Any]:
        is_unwieldy = len(case.variant) > _MAX_REPLAYED and case.variant == self._values[case.point - 1]
        return {"at": case.point} if is_unwieldy else {"values": [case.variant], "at": 1}

    def _is_mentioned(self) -> bool:
        if any(VARIABLE in command for command in self.stage.experiment.commands.values()):
            return True
        # The note itself speaks of it, and so does a report.
        files = (path for path in Path(self.stage.sandbox.layout.pristine).rglob("*") if path.suffix != ".org")
        readable = (path for path in files if path.is_file() and path.stat().st_size < _MAX_SEARCHED)
        return any(VARIABLE.encode() in path.read_bytes() for path in readable)

    def _give(self, value: str) -> None:
        sandbox, stage = self.stage.sandbox, self.stage
        script = f"#!/bin/sh\necho ran > {shlex.quote(sandbox.layout.aside)}/input/ran\n"
        folder = os.path.dirname(sandbox.put_aside(f"input/bin/{MARKER}", script.encode(), 0o755))
        stage.variables = {}  # So that `env` has the PATH without the marker.
        stage.variables = {VARIABLE: value, "PATH": f"{stage.env['PATH']}{os.pathsep}{folder}"}


def _described(value: str) -> str:
    if len(value) > _MAX_SHOWN:
        return f"{toml.value(clip(value, _MAX_SHOWN))} ({count(len(value), 'character')})"
    return toml.value(value) if value else "empty"
