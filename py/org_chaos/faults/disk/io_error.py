"""`io-error`: the disk is full, or fails."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from org_chaos.core.calls import READS
from org_chaos.core.effects import (
    Failed,
    Injected,
)
from org_chaos.core.trial import Tap
from org_chaos.faults.disk.failed_close import FailedClose, losing_closes
from org_chaos.faults.disk.file_fault import FileFault
from org_chaos.faults.disk.narrowing import Narrowing
from org_chaos.faults.fault import Point
from org_chaos.faults.recording import Recording
from org_chaos.fs.space import Reservations
from org_chaos.runner.observer import Injector
from org_chaos.spec.keys import FLAG, Key, one_of, several
from org_chaos.syscalls.short_write import can_be_short, write_short

if TYPE_CHECKING:
    from org_chaos.core.calls import FileCall
    from org_chaos.core.history import Event
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.syscalls.seccomp import Stop

Manner = Literal["once", "from then on", "short", "at close"]

_PHRASES: dict[Manner, str] = {"once": "{}", "from then on": "{} from then on", "short": "a short write, then {},"}
_OUT_OF_SPACE = ("ENOSPC", "EDQUOT", "EFBIG")
_FAILURES_TRACED = 50  # A program may try again for ever.


class Fail(NamedTuple):
    error: str
    manner: Manner


class IoError(FileFault[Fail]):
    summary = "Each change or sync fails in turn: once; from then on; and as a short write, with later writes failing."
    errors = Key(
        "errors",
        several(one_of("ENOSPC", "EIO", "EDQUOT", "EFBIG", "EROFS", "EACCES", "EPERM")),
        "The errors to try. A full disk fails no call that needs no space, such as a removal.",
        ("ENOSPC", "EIO"),
    )
    reads = Key("reads", FLAG, "Opening and reading the trial's files fail too.", False)
    closes = Key("closes", FLAG, "Closing a file fails too, and takes its last unsynced write along, as on NFS.", False)

    @property
    def tap(self) -> Tap:
        return super().tap._replace(reads=self.reads, closes=self.closes)

    @property
    def sees_unsynced(self) -> bool:
        return self.closes

    def concerns(self, call: FileCall) -> bool:
        """Also calls that leave the files as they are, and so are no points for a kill."""
        is_extra = call.is_unnamed or (call.operation == "close" and self.closes)
        return super().concerns(call._replace(operation="sync") if is_extra else call)

    def require_points(self, runner: Runner, control: Recording) -> None:
        super().require_points(runner, control)
        if not any(point.actions for point in self.points(control)):
            raise self.no_point(f"no call of `run` can meet {self.errors[0]}")

    def points(self, recording: Recording) -> Iterator[Point[Fail]]:
        space = Reservations(recording.history)
        closes = losing_closes(recording, self.victim) if self.closes else set()
        for event in self.calls(recording):
            errors = [error for error in self.errors if self.can_fail(error, event, space)]
            if event.completed is None:  # An earlier fault makes it fail already.
                continue
            if event.op.operation != "close":
                manners = [manner for manner in _PHRASES if manner != "short" or can_be_short(event.op)]
                yield Point(event, [Fail(error, manner) for error in errors for manner in manners])
            elif event.invoked in closes:
                yield Point(event, [Fail(error, "at close") for error in errors])

    def twin(self, action: Fail) -> Fail | None:
        return action._replace(manner="once") if action.manner == "from then on" else None

    def injector(self, runner: Runner, action: Fail) -> Injector:
        if action.manner == "at close":
            return FailedClose(self, runner, action.error)
        return _Failing(self, runner, *action)

    def can_fail(self, error: str, event: Event[FileCall], space: Reservations) -> bool:
        call = event.op
        spared = call.operation == "map" or (error in _OUT_OF_SPACE and not space.is_needed_by(event))
        return not spared and self.concerns(call) and not (error == "EROFS" and call.operation in READS)


class _Failing(Injector):
    def __init__(self, fault: IoError, runner: Runner, error: str, manner: Manner) -> None:
        self._fault, self._error, self._manner = fault, error, manner
        self._runner, self._failures = runner, 0
        self._space: Reservations | None = None
        self._narrowing: Narrowing | None = None

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        fault, call, error = self._fault, event.op, self._error
        lasts = self._manner == "from then on" or (self._manner == "short" and call.operation == "write")
        self._space = self._space or Reservations(execution.history)
        if event.actor.service != fault.victim or call.operation == "close" or (self._failures and not lasts):
            return False
        if not fault.can_fail(error, event, self._space):
            return False
        if fault.path and not self._narrowed_to(fault.path).includes(event):
            return False
        self._failures += 1
        title = f"{_PHRASES[self._manner].format(error)} when {fault.subject(event)} tries to {call}"
        title = title if self._failures == 1 else ""
        if title and self._manner == "short" and can_be_short(call):
            taken = write_short(stop, call)
            effect, fate = Failed(error, fault.victim, taken), f"the disk takes only {taken:,}"
        else:
            effect, fate = Failed(error, fault.victim), f"fails with {error}"
            execution.fail(event, stop, getattr(errno, error))
        is_last = event.invoked == len(execution.history) - 1
        if self._failures > _FAILURES_TRACED and is_last and not event.changes and call.operation != "sync":
            execution.history.drop_last()
        else:
            execution.record(Injected(effect, title, on=event.invoked, fate=fate))
        return True

    def _narrowed_to(self, glob: str) -> Narrowing:
        runner = self._runner
        self._narrowing = self._narrowing or Narrowing(glob, Recording(runner.trial, runner.sandbox.disk, False))
        return self._narrowing
