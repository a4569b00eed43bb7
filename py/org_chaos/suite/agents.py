"""The worker's side of the agent: getting it into each Python that a suite starts, and putting questions to it."""

import os
import socket
import struct
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.suite import agent
from org_chaos.suite.names import TEST_WORDS
from org_chaos.syscalls import proc

ENVIRONMENT = {agent.ROOM: agent.PADDING}
_PATH, _ROOM, _ORIGINAL = (f"{name}=".encode() for name in ("PYTHONPATH", agent.ROOM, agent.ORIGINAL))
_PATIENCE, _TICK, _LOOKS = 10.0, 0.001, 3


class Agents:
    def __init__(self, sandbox: Sandbox, only: str, meanwhile: Callable[[], bool]) -> None:
        """With `only`, a test runner leaves out all other tests. `meanwhile` is called while an answer is awaited."""
        self._supervisor, self._meanwhile = sandbox.supervisor, meanwhile
        self._folder = folder = os.path.dirname(sandbox.put_aside("agent/only", os.fsencode(only)))
        sandbox.put_aside("agent/outcomes", b"")
        for file in Path(agent.__file__).parent.glob("*.py"):
            sandbox.put_aside(f"agent/_org_chaos_agent/{file.name}", file.read_bytes())
        start = f"__import__('_org_chaos_agent').start({folder!a}, {sandbox.layout.working_folder!a}, {TEST_WORDS!a})"
        sandbox.put_aside("agent/sitecustomize.py", start.encode())
        self._lines: dict[int, socket.socket] = {}
        self._asked = 0
        self._answer: list[str] | None = None
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        Path(folder, "socket").unlink(missing_ok=True)
        handle = os.open(folder, os.O_PATH)
        self._listener.bind(f"/proc/self/fd/{handle}/socket")  # The path of a socket must be short.
        os.close(handle)
        self._listener.listen(1024)
        self._supervisor.attend(self._listener.fileno(), self._accept)

    def close(self) -> None:
        for process in list(self._lines):
            self.forget(process)
        self._supervisor.forget(self._listener.fileno())
        self._listener.close()

    def outcomes(self) -> dict[str, bool]:
        """Whether each test that a runner has run passed."""
        text = os.fsdecode(Path(self._folder, "outcomes").read_bytes())
        noted = [record.split(" ", 1) for record in text.split("\0") if " " in record]
        return {test: outcome != "failed" for outcome, test in sorted(noted, reverse=True)}

    def implant(self, process: int) -> None:
        """Put the agent on the path of a Python that is held at its start.

        A test command often sets PYTHONPATH itself, so ours is written into the memory of the process, in the room
        that a padded variable has kept for it. The agent then puts both variables back.
        """
        variables = Path(f"/proc/{process}/environ").read_bytes().split(b"\0")
        own = [variable[len(_PATH) :] for variable in variables if variable.startswith(_PATH)]
        ours = _PATH + b":".join(filter(None, (os.fsencode(self._folder), *own[:1])))
        if any(variable.startswith(_ROOM) and len(variable) >= len(ours) for variable in variables):
            for place, variable in enumerate(variables):
                if variable.startswith(_ROOM):
                    variables[place] = ours.ljust(len(variable), b"\0")
                elif variable.startswith(_PATH):
                    variables[place] = _ORIGINAL + variable[len(_PATH) :]
            proc.rewrite_environment(process, variables)

    def has(self, process: int) -> bool:
        if process not in self._lines:
            self._accept()
        return process in self._lines

    def forget(self, process: int) -> None:
        if line := self._lines.pop(process, None):
            self._supervisor.forget(line.fileno())
            line.close()

    def ask(self, process: int, subject: object, kind: str) -> list[str] | None:
        """None if it has left, or if a thread that waits at a call holds Python's lock. Then all its threads sleep."""
        self._asked, self._answer = self._asked + 1, None
        deadline, asleep = time.monotonic() + _PATIENCE, 0
        try:
            self._lines[process].send(f"{self._asked}\0{subject}\0{kind}".encode())
        except BlockingIOError:
            return None
        except OSError:
            self.forget(process)
        while self._answer is None and process in self._lines and asleep < _LOOKS and time.monotonic() < deadline:
            self._supervisor.wait(_TICK)
            if self._answer is None:
                asleep = asleep + 1 if not self._meanwhile() and proc.rest_mark([process]) is not None else 0
        return self._answer

    def _accept(self) -> bool:
        while True:
            try:
                line, _ = self._listener.accept()
            except BlockingIOError:
                return True
            process = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            self.forget(process)
            line.setblocking(False)
            self._lines[process] = line
            self._supervisor.watch(line.fileno(), partial(self._hear, process))

    def _hear(self, process: int, events: int) -> None:
        try:
            number, *answer = os.fsdecode(self._lines[process].recv(2**16)).split("\0")
        except BlockingIOError:
            return
        except OSError:
            number = ""
        if not number:
            self.forget(process)
        elif number == str(self._asked):
            self._answer = answer
