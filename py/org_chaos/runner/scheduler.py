"""Choosing which of the waiting calls is made next."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.effects import Failed, Injected
from org_chaos.core.history import Actor, History
from org_chaos.core.trial import Tap
from org_chaos.syscalls import proc
from org_chaos.syscalls.decode import CHANGE_RULES, CLOSE_RULES, READ_RULES
from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.seccomp import Rule, Stop, number_of

if TYPE_CHECKING:
    from org_chaos.runner.execution import Execution

_SETTLE_RUNNING, _SETTLE_BLOCKED = 0.002, 1.0


class Step(NamedTuple):
    actor: Actor
    stop: Stop
    calls: Sequence[FileCall]  # All that one system call does, the main thing last.


def file_rules(tap: Tap, victim: str) -> tuple[Rule, ...]:
    return CHANGE_RULES + READ_RULES * tap.reads + CLOSE_RULES * tap.closes if victim in tap.victims else ()


class Scheduler:
    """First come, first served: the program keeps its own order."""

    patience = 3600.0  # Seconds between two calls of `pick`, at most.
    is_transparent = True  # The time for which it holds a call does not count against the command.
    _last: Stop | None = None

    def rules(self, tap: Tap) -> tuple[Rule, ...]:
        return file_rules(tap, "")

    def is_busy(self, execution: Execution) -> bool:
        return bool(execution.running)

    def pick(self, execution: Execution) -> Step | None:
        """The step to take now, if any. A waiting call that is no step is let through."""
        for actor, process in execution.tapped:
            while process.stops:
                stop = process.stops.popleft()
                call = execution.sandbox.decoder.decode(stop)
                if call and (_is_step(call, execution.tap) or (call.repeats_size and _has_failed(execution.history))):
                    return self._in_turn(execution, Actor(actor.service, actor.copy, stop.thread), stop, call)
                stop.proceed()
        return None

    def _in_turn(self, execution: Execution, actor: Actor, stop: Stop, call: FileCall) -> Step:
        if self._last and self._last.thread != stop.thread:
            _await_return(execution, self._last)
        self._last = None if call.operation == "sync" else stop
        return Step(actor, stop, (call,))


def _is_step(call: FileCall, tap: Tap) -> bool:
    if call.operation in CHANGES or call.operation in ("sync", "close"):
        return True
    return tap.reads and call.operation in ("open", "read") and not call.absent


def _has_failed(history: History) -> bool:
    return any(isinstance(event.op.effect, Failed) for event in history.of(Injected))


def _await_return(execution: Execution, earlier: Stop) -> None:
    """Another thread's call may still be running, and a snapshot must not show half of it."""
    began = time.monotonic()
    while not any(waiting.thread == earlier.thread for _, other in execution.tapped for waiting in other.stops):
        doing = read_proc(f"{earlier.thread}/syscall").partition(" ")[0].strip()
        inside = doing == str(number_of(earlier.name)) and proc.run_state(earlier.thread) == "D"
        patience = _SETTLE_RUNNING if doing == "running" else _SETTLE_BLOCKED if inside else 0
        if time.monotonic() - began >= patience:
            return
        os.sched_yield()
        execution.sandbox.supervisor.wait(0)
