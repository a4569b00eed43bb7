"""Asking a Python program which line of it is making a call. That ends the program."""

import errno
import os
import re
import signal
import time

from org_chaos.core.calls import FileCall
from org_chaos.core.history import Event
from org_chaos.core.plan import Namer, Trigger
from org_chaos.core.state import is_within
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer
from org_chaos.syscalls import proc
from org_chaos.syscalls.kernel import libc
from org_chaos.syscalls.seccomp import Stop, number_of

ENVIRONMENT = {"PYTHONFAULTHANDLER": "1"}
_PATIENCE = 2.0
_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python3[\d.t]*/(?!site-packages|dist-packages)")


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
        if (seen := self._namer.name(event.actor, event.op)) and self._trigger.matches(seen):
            folder = execution.sandbox.layout.working_folder
            raise Located(_innermost(_frames(execution, event, stop), folder))
        return False


def _frames(execution: Execution, event: Event[FileCall], stop: Stop) -> list[tuple[str, int]]:
    """Files and lines, the innermost first."""
    supervisor, process = execution.sandbox.supervisor, execution.process_of(event.actor)
    try:
        if "python" not in os.path.basename(os.readlink(f"/proc/{stop.thread}/exe")):
            return []
        libc("syscall", number_of("tgkill"), proc.process_of(stop.thread), stop.thread, signal.SIGABRT)
    except OSError:
        return []
    stop.fail(errno.EINTR)
    deadline = time.monotonic() + _PATIENCE
    while proc.run_state(stop.thread) not in ("", "Z") and time.monotonic() < deadline:
        supervisor.wait(0.01)
        while process.stops:
            process.stops.popleft().proceed()
    process.drain()
    _, found, dump = (process.stdout + process.stderr).decode(errors="replace").rpartition("Current thread ")
    frames = re.findall(r'File "(.*)", line (\d+)', dump.partition("\n\n")[0]) if found else []
    return [(_unescaped(file), int(line)) for file, line in frames if file[0] != "<"]


def _innermost(frames: list[tuple[str, int]], folder: str) -> tuple[str, int] | None:
    """The project's own code is preferred to a library's."""
    frames = [(os.path.normpath(os.path.join(folder, file)), line) for file, line in frames]
    frames = [(file, line) for file, line in frames if not _STANDARD_LIBRARY.search(file)]
    own = [(os.path.relpath(f, folder), line) for f, line in frames if is_within(f, folder) and "-packages/" not in f]
    return next(iter(own or frames), None)


def _unescaped(name: str) -> str:
    return re.sub(r"\\(x\w\w|u\w{4}|U\w{8})", lambda escape: chr(int(escape[1][1:], 16)), name)
