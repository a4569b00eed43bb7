"""`interrupt`: the program is asked to stop."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Injected,
    Signalled,
)
from org_chaos.core.errors import NoEvidence
from org_chaos.core.message import Message
from org_chaos.faults.fault import Point
from org_chaos.faults.process.process_fault import Blow, ProcessFault
from org_chaos.spec.keys import Key, one_of, several
from org_chaos.syscalls.kernel import proc_fields
from org_chaos.words import clip

if TYPE_CHECKING:
    from org_chaos.core.calls import FileCall
    from org_chaos.core.history import Event
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.syscalls.seccomp import Stop

_NAMES = one_of("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "PIPE", "ALRM")
_SIGNAL = _NAMES._replace(convert=lambda name: _NAMES.convert(str(name).upper().removeprefix("SIG")))
_DEATH_PATIENCE = 2.0


class Interrupt(ProcessFault[str]):
    summary = "A signal to the process group at each change, sync and exchange. No process may stay behind."
    signals = Key("signals", several(_SIGNAL), "The signals to try.", ("TERM", "INT"))

    def require_points(self, runner: Runner, control: Recording) -> None:
        super().require_points(runner, control)
        if survivors := control.trial.run.survivors:
            raise NoEvidence(f"the control fails: even with no signal, {clip(survivors[0])} stays behind")

    def points(self, recording: Recording) -> Iterable[Point[str]]:
        # A suite may have time for one only. TERM mostly ends a program as `crash` does, and INT runs its clean-up.
        signals = self.signals[::-1] if self.experiment.is_suite else self.signals
        yield from (Point(event, signals) for event in (*self.calls(recording), *self.sequels(recording)))
        yield from (Point(event, signals, moment=moment) for event, moment in self.exchanges(recording))

    def injector(self, runner: Runner, action: str) -> Blow:
        return _Signalling(self, signal.Signals[f"SIG{action}"])


class _Signalling(Blow):
    def __init__(self, fault: Interrupt, sent: signal.Signals) -> None:
        self._fault, self._signal = fault, sent
        self._has_struck = False

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        if self._has_struck:
            return False
        self._has_struck, process = True, execution.process_of(event.actor)
        is_fatal = self._is_fatal(stop.thread, process.id)
        process.signal_group(self._signal)
        # Whether a dying thread still makes its call must not be left to chance.
        deadline = time.monotonic() + _DEATH_PATIENCE
        while is_fatal and stop.is_waiting() and time.monotonic() < deadline:
            time.sleep(0.0002)
        effect, name, who = Signalled(self._signal, self._fault.victim), self._signal.name, self._fault.subject(event)
        if stop.is_waiting():
            execution.record(Injected(effect, f"{name} as {who} goes to {event.op}", (f"{name} arrives",)))
            return False
        execution.prevent(event)
        execution.record(Injected(effect, title := f"{name} before {who} can {event.op}", (title,), on=event.invoked))
        return True

    def strike_at(self, execution: Execution, event: Event[Message], process: int | None, when: str, fate: str) -> bool:
        self._has_struck, leader, name = True, execution.process_of(event.actor), self._signal.name
        is_fatal = process is not None and self._is_fatal(process, leader.id)
        leader.signal_group(self._signal)
        effect = Signalled(self._signal, self._fault.victim)
        if not is_fatal:  # Its request has left, and it will get a reply.
            when, fate = f"while it waits for {event.op.service}, at {event.op.subject}", ""
        name += f" to {self._fault.target}" * bool(self._fault.target)
        execution.record(Injected(effect, f"{name} {when}", (f"{name} arrives",), event.invoked, fate))
        return is_fatal

    def on_end(self, execution: Execution) -> None:
        if self._fault.target:
            execution.services[self._fault.target].await_death()

    def _is_fatal(self, thread: int, group: int) -> bool:
        status = proc_fields(f"{thread}/status")
        bit = 1 << (self._signal - 1)
        warded = any(int(status.get(mask, "0"), 16) & bit for mask in ("SigCgt", "SigIgn", "SigBlk"))
        return bool(status) and not warded and os.getpgid(thread) == group
