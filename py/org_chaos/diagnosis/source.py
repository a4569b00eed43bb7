"""Asking a Python program which line of it is making a call. That ends the program."""

import errno
import os
import re
import signal
import time

from org_chaos.core.calls import FileCall
from org_chaos.core.history import Event
from org_chaos.core.plan import Namer, Trigger
from org_chaos.diagnosis.package import own_line
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer
from org_chaos.syscalls import proc
from org_chaos.syscalls.kernel import libc, read_proc
from org_chaos.syscalls.seccomp import Stop, number_of

ENVIRONMENT = {"PYTHONFAULTHANDLER": "1"}
_PATIENCE = 2.0


class Located(Exception):
    """Ends a trial at the call that was asked about."""

    def __init__(self, source: tuple[str, int] | None) -> None:
        self.source = source  # None if it is not Python.


class Locator(Observer):
    def __init__(self, trigger: Trigger) -> None:
        self._trigger = trigger

    def on_start(self, execution: Execution, command: Command) -> Command:
        self._namer = Namer(execution.phase, execution.attempt)
        return command

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        if (seen := self._namer.name(event.actor, event.op)) and self._namer.has_reached(self._trigger, seen):
            folder = execution.sandbox.layout.working_folder
            arguments, cwd = (
                read_proc(f"{stop.thread}/cmdline").split("\0"),
                os.path.realpath(f"/proc/{stop.thread}/cwd"),
            )
            raise Located(own_line(_frames(execution, event, stop), arguments, cwd, folder))
        return False


def _frames(execution: Execution, event: Event[FileCall], stop: Stop) -> list[tuple[str, int]]:
    """Files and lines, the innermost first."""
    supervisor, process = execution.sandbox.supervisor, execution.process_of(event.actor)
    try:
        if "python" not in os.path.basename(os.readlink(f"/proc/{stop.thread}/exe")):
            return []
        _await_rest(execution, stop)
        libc("syscall", number_of("tgkill"), proc.process_of(stop.thread), stop.thread, signal.SIGABRT)
    except OSError:
        return []
    stop.fail(errno.EINTR)
    deadline = time.monotonic() + _PATIENCE
    while proc.run_state(stop.thread) not in ("", "Z") and time.monotonic() < deadline:
        supervisor.wait(0.01)
        # Other threads stay at their calls, since the dump reads their stacks too, and dies of one that changes.
        for own in [waiting for waiting in process.stops if waiting.thread == stop.thread]:
            process.stops.remove(own)
            own.proceed()
    process.drain()
    _, found, dump = (process.stdout + process.stderr).decode(errors="replace").rpartition("Current thread ")
    frames = re.findall(r'File "(.*)", line (\d+)', dump.partition("\n\n")[0]) if found else []
    return [(_unescaped(file), int(line)) for file, line in frames if file[0] != "<"]


def _await_rest(execution: Execution, stop: Stop) -> None:
    """Until the other threads of that process wait too."""
    deadline, owner = time.monotonic() + _PATIENCE / 4, proc.process_of(stop.thread)
    while len(proc.threads(owner)) > 1 and time.monotonic() < deadline:
        mark = proc.rest_mark([owner])
        execution.sandbox.supervisor.wait(0.002)
        if mark and mark == proc.rest_mark([owner]):
            return


def _unescaped(name: str) -> str:
    return re.sub(r"\\(x\w\w|u\w{4}|U\w{8})", lambda escape: chr(int(escape[1][1:], 16)), name)
