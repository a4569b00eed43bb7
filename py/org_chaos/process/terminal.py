"""A terminal for a command, with somebody at it who knows the answers."""

import contextlib
import os
import shlex
import termios
import time
from collections.abc import Sequence

from pexpect import EOF, TIMEOUT
from pexpect.fdpexpect import fdspawn

from org_chaos.process.family import COMMANDS
from org_chaos.process.process import Process
from org_chaos.process.supervisor import Supervisor
from org_chaos.syscalls import proc

_REST_PATIENCE = 1.0
_STUCK_AFTER = 10.0


class Terminal:
    def __init__(self, supervisor: Supervisor, dialogue: Sequence[tuple[str, str]]) -> None:
        self._supervisor, self.dialogue = supervisor, dialogue
        self._master, self._slave = os.openpty()
        modes = termios.tcgetattr(self._slave)
        modes[1] &= ~termios.ONLCR  # So that a check sees plain line ends.
        termios.tcsetattr(self._slave, termios.TCSANOW, modes)
        self._link = fdspawn(self._master, maxread=65536, use_poll=True)
        self._link.delayafterread = None
        self._process = Process()
        self.asked = 0  # Prompts that have been shown and dealt with.
        self._shown_at: float | None = None
        self._heard_at = time.monotonic()
        self.is_open = True

    def wrap(self, command: str) -> str:
        """The leader of a session gets its controlling terminal by opening it."""
        return f"exec <>{os.ttyname(self._slave)} >&0 2>&0; exec /bin/sh -c {shlex.quote(command)}"

    def attach(self, process: Process) -> None:
        self._process = process
        self._link.logfile_read = self
        process.other_sources.append(self.listen)
        self._supervisor.attend(self._master, self.listen)

    def write(self, data: bytes) -> None:
        """For pexpect, which hands over all that it reads."""
        self._heard_at = time.monotonic()
        self._process.add_output(self._process.stdout, data)

    def flush(self) -> None:
        """For pexpect."""

    def listen(self) -> bool:
        heard = -1
        while self.is_open and heard != len(self._process.stdout):
            heard = len(self._process.stdout)
            awaited = [
                prompt.encode() for prompt, _ in self.dialogue[self.asked : self.asked + 1] if not self._shown_at
            ]
            if self._link.expect_exact([TIMEOUT, EOF, *awaited], timeout=0) > 1:
                self._shown_at = time.monotonic()
        return self.is_open

    def is_prompting(self) -> bool:
        """Whether the next prompt has been shown, and the program has come to rest to wait for its answer."""
        if not self._shown_at:
            return False
        return self.is_resting() or time.monotonic() - self._shown_at > _REST_PATIENCE

    def is_resting(self) -> bool:
        own = (pid for pid in self._supervisor.members(COMMANDS) if proc.session_of(pid) == self._process.id)
        return not self._process.stops and proc.rest_mark(own) is not None

    def is_stuck(self) -> bool:
        """Whether the program has long been waiting at something that looks like a prompt, but is not ours."""
        is_prompt = bool(self._process.stdout) and not self._process.stdout.endswith(b"\n")
        return is_prompt and time.monotonic() - self._heard_at > _STUCK_AFTER and self.is_resting()

    def answer(self) -> None:
        self.type(self.dialogue[self.asked][1] + "\n")
        self.asked += 1
        self.await_prompt()

    def await_prompt(self) -> None:
        self._shown_at = None
        self.listen()

    def type(self, keys: str) -> None:
        with contextlib.suppress(OSError):
            self._link.send(keys)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._supervisor.forget(self._master)
            os.close(self._master)
            os.close(self._slave)
