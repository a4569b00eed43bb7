"""`io-error`: the disk is full, or fails."""

import errno
from collections.abc import Callable
from typing import Literal

from org_chaos.core.calls import READS, FileCall
from org_chaos.core.errors import NoPoint
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.faults.points import FILE_KEYS, FileFault
from org_chaos.runner.attack import Attack
from org_chaos.runner.execution import Execution
from org_chaos.runner.record import Run
from org_chaos.spec.keys import FLAG, Key, one_of, several
from org_chaos.syscalls.seccomp import Stop
from org_chaos.syscalls.short_write import write_short

Manner = Literal["once", "from then on", "short"]
SHORT = "the disk takes only"

_PHRASES: dict[Manner, str] = {"once": "{}", "from then on": "{} from then on", "short": "a short write, then {},"}
_OUT_OF_SPACE = ("ENOSPC", "EDQUOT", "EFBIG")
_NEEDS_NO_SPACE = READS | {"remove", "rmdir", "empty", "chmod", "touch"}
_FAILURES_TRACED = 50  # A program may try again for ever.


class _Failing(Attack):
    taps = True

    def __init__(
        self, step: int, error: str, manner: Manner, can_fail: Callable[[FileCall], bool], reads: bool
    ) -> None:
        self._step, self._error, self._manner, self._can_fail = step, error, manner, can_fail
        self.sees_reads = reads
        self.struck: FileCall | None = None
        self._failures = 0

    def on_step(self, execution: Execution, stop: Stop, call: FileCall) -> None:
        if len(execution.run.steps) == self._step + 1 and not self.struck and self._can_fail(call):
            self.struck = call
            if self._manner == "short" and _can_be_short(call):
                execution.note(f"{SHORT} {write_short(stop, call):,}")
                return
        elif not (self.struck and self._goes_on_failing(call)):
            execution.let_through(stop, call)
            return
        execution.note(f"fails with {self._error}")
        self._failures += 1
        if self._failures > _FAILURES_TRACED:
            execution.run.steps.pop()
        stop.fail(getattr(errno, self._error))

    def _goes_on_failing(self, call: FileCall) -> bool:
        lasts = self._manner == "from then on" or (self._manner == "short" and call.operation == "write")
        return lasts and self._can_fail(call)


class IoError(FileFault):
    kind = "io-error"
    summary = "Each change or sync fails in turn: once; from then on; and as a short write, with later writes failing."
    keys = (
        *FILE_KEYS,
        Key(
            "errors",
            several(one_of("ENOSPC", "EIO", "EDQUOT", "EFBIG", "EROFS", "EACCES", "EPERM")),
            "The errors to try. Lack of space spares calls that need none, such as a removal.",
            ("ENOSPC", "EIO"),
        ),
        Key("reads", FLAG, "Opening and reading the trial's files fail too.", False),
    )

    def sweep(self, control: Run) -> Sweep:
        points = self.points(control, after_exit=False, needs_change=not self.settings["reads"])
        cases = []
        for case in points:
            call = control.steps[case.step].call
            manners = [manner for manner in _PHRASES if manner != "short" or _can_be_short(call)]
            errors = [error for error in self.settings["errors"] if self._can_fail(error, call)]
            cases += [case._replace(variant=(error, manner)) for error in errors for manner in manners]
        if not cases:
            raise NoPoint(
                f"io-error has no point to fire at, because no call of `run` can meet {self.settings['errors'][0]}"
            )
        return Sweep(cases, len(points))

    def provoke(self, control: Run, case: Case) -> Trial:
        error, manner = case.variant
        attack = _Failing(case.step, error, manner, lambda call: self._can_fail(error, call), self.settings["reads"])
        self.stage.reset()
        run = self.stage.run(attack)
        action = f"{_PHRASES[manner].format(error)} when {self.victim} tries to {attack.struck}"
        return Trial(run, action, fired=bool(attack.struck), step=case.step)

    def _can_fail(self, error: str, call: FileCall) -> bool:
        spared = call.operation == "map" or (error in _OUT_OF_SPACE and call.operation in _NEEDS_NO_SPACE)
        return not spared and self.concerns(call) and not (error == "EROFS" and call.operation in READS)


def _can_be_short(call: FileCall) -> bool:
    return call.operation == "write" and (call.size or 0) > 1
