"""A worker's event loop: it starts commands, collects what they print, and ends every process that they leave."""

import contextlib
import errno
import gc
import os
import select
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from org_chaos.lab import tree
from org_chaos.lab.errors import Cancelled, NoEvidence, Unsupported
from org_chaos.lab.guard import Guard
from org_chaos.lab.seccomp import ASKS_FOR_LISTENER, Filter, Listener, Rule, Stop

MAX_OUTPUT = 64 * 2**20
SHELL = "/bin/sh"

_ALL_SIGNALS = tuple(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})


class GuardInTheWay(Exception):
    """A command wants to tap its own children, which it can only do when started again without the guard."""


class Process:
    """A command, which leads a session and a process group of its own."""

    def __init__(self) -> None:
        self.id = 0
        self.status: int | None = None
        self.signalled = False
        self.exited_at = 0.0
        self.has_tapped_children = False  # Or is itself still there.
        self.stdout, self.stderr = bytearray(), bytearray()
        self.pipes: dict[int, bytearray] = {}
        self.other_sources: list[Callable[[], object]] = []
        self.stops: deque[Stop] = deque()

    def drain(self) -> None:
        """Take all that has been printed so far."""
        for pipe in self.pipes:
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
        if len(sink) > MAX_OUTPUT:
            raise NoEvidence(f"a command passed the limit of {MAX_OUTPUT >> 20} MB of output")

    def signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.id, number)


class Supervisor:
    def __init__(self, folder: str, lifeline: int, guard: Guard | None) -> None:
        """Commands start in `folder`. When the other end of the pipe `lifeline` closes, `wait` raises `Cancelled`."""
        self._folder, self._guard = folder, guard
        self.guarded = guard is not None
        self.has_children = False
        self._filters: dict[tuple[Rule, ...], Filter] = {}
        self._processes: dict[int, Process] = {}
        self._owned: list[int] = []
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[int], object]] = {}
        self._watch(lifeline, self._give_up, select.POLLHUP)
        self._nothing = os.open(os.devnull, os.O_RDWR)
        self._wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.siginterrupt(signal.SIGCHLD, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        self._watch(self._wakeup, self._on_child)

    def spawn(self, command: str, env: dict[str, str], tap: tuple[Rule, ...] = ()) -> Process:
        """Start `sh -c command`. Calls that match `tap` wait in the process's `stops`."""
        process, ends = Process(), []
        for sink in (process.stdout, process.stderr):
            pipe, end = os.pipe()
            os.set_blocking(pipe, False)
            process.pipes[pipe] = sink
            self.attend(pipe, partial(process.collect, pipe))
            self._owned.append(pipe)
            ends.append(end)
        # Nobody answers the tap until the shell has started, so the child must make no tapped call before that.
        actions = [(os.POSIX_SPAWN_DUP2, source, number) for number, source in enumerate([self._nothing, *ends])]

        def start() -> None:
            arguments = ["sh", "-c", command]
            process.id = os.posix_spawn(
                SHELL, arguments, env, file_actions=actions, setsid=True, setsigdef=_ALL_SIGNALS, setsigmask=()
            )

        try:
            os.chdir(self._folder)
            self._start_filtered(start, process, tap)
        except (OSError, ValueError) as error:
            raise NoEvidence(f"a command could not be started: {error}") from None
        finally:
            for end in ends:
                os.close(end)
        self._processes[process.id] = process
        self.has_children = True
        return process

    def _start_filtered(self, start: Callable[[], None], process: Process, tap: tuple[Rule, ...]) -> None:
        rules = (*tap, *(self._guard.rules if self._guard and (self.guarded or tap) else ()))
        if not rules:
            start()
            return
        try:
            if rules not in self._filters:
                self._filters[rules] = Filter((*rules, ASKS_FOR_LISTENER), stops_foreign_programs=bool(tap))
            listener = _on_a_filtered_thread(self._filters[rules], start)
        except Unsupported:
            if tap:
                raise
            self.guarded = False
            start()
            return
        self._owned.append(listener.descriptor)
        process.has_tapped_children = True
        self._watch(listener.descriptor, lambda events: self._on_stop(listener, events, process, bool(tap)))

    def attend(self, descriptor: int, on_readable: Callable[[], bool]) -> None:
        """Call `on_readable` whenever there is input, until it returns False or the trial ends."""
        self._watch(descriptor, lambda events: None if on_readable() else self.forget(descriptor))

    def forget(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def wait(self, seconds: float) -> bool:
        """Handle what happens within `seconds`, and return after the first of it. Say whether anything did."""
        ready = self._poll.poll(min(max(seconds, 0), 3600) * 1000)
        for descriptor, events in ready:
            if handler := self._handlers.get(descriptor):
                handler(events)
        return bool(ready)

    def end_all(self) -> None:
        """`kill -9` every descendant, and return when none is left."""
        self._reap()
        while self.has_children:
            for process in self._processes.values():
                process.signal_group(signal.SIGKILL)
            tree.signal_all(tree.descendants(), signal.SIGKILL)
            if select.select([self._wakeup], [], [], 0.01)[0]:
                os.read(self._wakeup, 4096)
            self._reap()
        # Only now: a closed listener would let the calls that it holds fail, and the program go on.
        while self._owned:
            self.forget(descriptor := self._owned.pop())
            os.close(descriptor)

    def _watch(self, descriptor: int, handler: Callable[[int], object], events: int = select.POLLIN) -> None:
        self._handlers[descriptor] = handler
        self._poll.register(descriptor, events)

    def _give_up(self, events: int) -> None:
        raise Cancelled

    def _on_child(self, events: int) -> None:
        os.read(self._wakeup, 4096)
        self._reap()

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if process := self._processes.pop(ended[0], None):
                    process.exited_at = time.monotonic()
                    code = os.waitstatus_to_exitcode(ended[1])
                    process.status, process.signalled = (128 - code, True) if code < 0 else (code, False)
        except ChildProcessError:
            self.has_children = False

    def _on_stop(self, listener: Listener, events: int, process: Process, tapped: bool) -> None:
        if not events & select.POLLIN:
            self.forget(listener.descriptor)
            process.has_tapped_children = False
        elif not (stop := listener.receive()):
            return
        elif stop.name == ASKS_FOR_LISTENER.call:
            if not stop.arguments[2]:
                stop.fail(errno.EFAULT)  # Only a probe for what the kernel supports.
            elif tapped:
                raise NoEvidence("`run` taps system calls itself, and Linux allows one tap at a time; use fault none")
            else:
                self.guarded = False
                raise GuardInTheWay
        elif self._guard and (error := self._guard.objection(stop)):
            stop.fail(error)
        elif tapped:
            process.stops.append(stop)
        else:
            stop.proceed()


def _on_a_filtered_thread(source: Filter, action: Callable[[], None]) -> Listener:
    """A filter belongs to one thread and its children, so a thread that then ends saves a fork of the whole worker."""
    outcome: list[Listener | Exception] = []

    def body() -> None:
        try:
            outcome.append(source.load())
            action()
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=body)
    # Nobody answers the thread's own calls, so neither a signal handler nor a finalizer may run on it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ALL_SIGNALS)
    gc.disable()
    try:
        thread.start()
        thread.join()
    finally:
        gc.enable()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if isinstance(outcome[-1], Exception):
        if isinstance(outcome[0], Listener):
            os.close(outcome[0].descriptor)
        raise outcome[-1]
    return outcome[-1]
