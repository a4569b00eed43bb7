"""Asking a Python program which line of it is making a call. That ends the program."""

import errno
import os
import re
import signal
import time

from org_chaos.process.process import Process
from org_chaos.process.supervisor import Supervisor
from org_chaos.syscalls import proc
from org_chaos.syscalls.kernel import libc
from org_chaos.syscalls.seccomp import Stop, number_of

ENVIRONMENT = {"PYTHONFAULTHANDLER": "1"}
_PATIENCE = 2.0


class Located(Exception):
    """Ends a run at the step that was asked about."""

    def __init__(self, frames: list[tuple[str, int]]) -> None:
        self.frames = frames  # Files and lines, the innermost first; none if it is not Python.


def locate(supervisor: Supervisor, process: Process, stop: Stop) -> Located:
    try:
        if "python" not in os.path.basename(os.readlink(f"/proc/{stop.thread}/exe")):
            return Located([])
        libc("syscall", number_of("tgkill"), proc.process_of(stop.thread), stop.thread, signal.SIGABRT)
    except OSError:
        return Located([])
    stop.fail(errno.EINTR)
    deadline = time.monotonic() + _PATIENCE
    while proc.run_state(stop.thread) not in ("", "Z") and time.monotonic() < deadline:
        supervisor.wait(0.01)
        while process.stops:
            process.stops.popleft().proceed()
    process.drain()
    _, found, dump = (process.stdout + process.stderr).decode(errors="replace").rpartition("Current thread ")
    frames = re.findall(r'File "(.*)", line (\d+)', dump.partition("\n\n")[0]) if found else []
    return Located([(_unescaped(file), int(line)) for file, line in frames])


def _unescaped(name: str) -> str:
    return re.sub(r"\\(x\w\w|u\w{4}|U\w{8})", lambda escape: chr(int(escape[1][1:], 16)), name)
