"""A command that has been started."""

import contextlib
import os
import select
from collections import deque
from collections.abc import Callable

from org_chaos.core.errors import NoEvidence
from org_chaos.core.limits import MAX_OUTPUT
from org_chaos.process.family import COMMANDS
from org_chaos.syscalls.seccomp import Stop

_LOG_KEPT = 2**20  # Of a service, which may well log without end.


class Process:
    """A command, which leads a session and a process group of its own."""

    def __init__(self, family: int = COMMANDS) -> None:
        self.id, self.family = 0, family
        self.status: int | None = None
        self.signalled = False
        self.exited_at = 0.0
        self.has_tapped_children = False  # Or is itself still there.
        self.stdout, self.stderr = bytearray(), bytearray()
        self.pipes: dict[int, bytearray] = {}
        self._poll = select.poll()
        self.other_sources: list[Callable[[], object]] = []
        self.stops: deque[Stop] = deque()
        self.on_stop: Callable[[Stop], None] = self.stops.append

    def listen(self, pipe: int, sink: bytearray) -> None:
        self.pipes[pipe] = sink
        self._poll.register(pipe, select.POLLIN)

    def drain(self) -> None:
        """Take all that has been printed so far."""
        for pipe, _ in self._poll.poll(0):  # This is done at each step, and they are mostly empty.
            if pipe in self.pipes:
                self.collect(pipe)
        for source in self.other_sources:
            source()

    def collect(self, pipe: int) -> bool:
        """Take what waits in a pipe, and say whether more may come."""
        try:
            data = os.read(pipe, 2**20)
        except BlockingIOError:
            return True
        self.add_output(self.pipes[pipe], data)
        return bool(data)

    def add_output(self, sink: bytearray, data: bytes) -> None:
        sink += data
        if self.family != COMMANDS and len(sink) > 2 * _LOG_KEPT:
            del sink[:-_LOG_KEPT]
        elif len(sink) > MAX_OUTPUT:
            raise NoEvidence(f"a command passed the limit of {MAX_OUTPUT >> 20} MB of output")

    def signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.id, number)
