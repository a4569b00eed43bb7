"""Starting commands, collecting what they print, and ending every process that they leave."""

from __future__ import annotations

import errno
import os
import select
import signal
import time
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Protocol

from org_chaos.core.errors import Cancelled, NoEvidence, Unsupported
from org_chaos.process import unbuffering
from org_chaos.process.family import COMMANDS, PROBES, family_of, marking
from org_chaos.process.filtered import FilteredThread
from org_chaos.process.loop import UNEVENTFUL, Loop
from org_chaos.process.monitor import LimitMonitor
from org_chaos.process.process import Process
from org_chaos.process.spawn import spawn_shell
from org_chaos.syscalls import proc
from org_chaos.syscalls.seccomp import ASKS_FOR_LISTENER, Filter, Listener, Rule, Stop
from org_chaos.syscalls.table import SYSCALLS, UNLISTED

if TYPE_CHECKING:
    from org_chaos.syscalls.audit import Audit
    from org_chaos.syscalls.guard import Guard
    from org_chaos.syscalls.reads import ReadLog
    from org_chaos.syscalls.wall_clock import WallClock

_SECONDS_A_STOP = 50e-6
_MOST_RESTARTS = 8  # A command line may differ each time.

_Shared = dict[str, tuple[Rule, ...]]
"""For each call that is stopped to log a read, the other rules that may want it."""


class StartedWrongly(Exception):
    """The supervisor has learnt how a command must be started, and the worker's whole task is to begin again."""


class Detour(Protocol):
    """May answer calls before any tap sees them."""

    @property
    def rules(self) -> tuple[Rule, ...]: ...

    def takes(self, stop: Stop, family: int) -> bool: ...


class Supervisor(Loop):
    def __init__(self, folder: str, lifeline: int, guard: Guard | None, monitor: LimitMonitor, reads: ReadLog) -> None:
        """Commands start in `folder`. When the other end of the pipe `lifeline` closes, `wait` raises `Cancelled`."""
        super().__init__()
        self._folder, self._guard, self._monitor, self._reads = folder, guard, monitor, reads
        self._is_looking = False
        self.epoch = 0  # How often all has been ended.
        self.is_kept = False  # Whether the services are to outlive the worker's current task.
        self.audit: Audit | None = None  # It sees the calls of all that is started from now on.
        self.detour: Detour | None = None
        self.clocks: dict[int, WallClock] = {}  # By family, for all that is started from now on.
        self._has_unbuffered, self._redirecting = False, set[str]()
        self.may_filter = True  # Even a command that is not tapped, for the guard and the detour.
        self._has_children = False
        self._filters: dict[tuple[Rule, ...], Filter] = {}
        self._logging_threads: dict[tuple[Rule, ...], FilteredThread] = {}
        self._processes: dict[int, Process] = {}
        self._owned: dict[int, Process] = {}  # By descriptor.
        self._sessions: dict[int, int] = {}  # The family of each that is a service's.
        self.orphan_peak = 0  # The largest `ru_maxrss` of the processes that we have adopted.
        self.at_end: list[Callable[[], None]] = []
        self.watch(lifeline, self._give_up, select.POLLHUP)
        self._nothing = os.open(os.devnull, os.O_RDWR)
        self._wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.siginterrupt(signal.SIGCHLD, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        self.watch(self._wakeup, self._on_child)

    def spawn(self, command: str, env: dict[str, str], tap: tuple[Rule, ...] = (), family: int = COMMANDS) -> Process:
        """Start `sh -c command`. Calls that match `tap` wait in the process's `stops`."""
        process, ends = Process(family), []
        for sink in (process.stdout, process.stderr):
            pipe, end = os.pipe()
            os.set_blocking(pipe, False)
            process.listen(pipe, sink)
            self.attend(pipe, partial(process.collect, pipe))
            self._owned[pipe] = process
            ends.append(end)

        def start() -> None:
            process.id = spawn_shell(command, env | unbuffering.ENVIRONMENT if tap else env, [self._nothing, *ends])

        try:
            os.chdir(self._folder)
            with marking(family):
                self._start_filtered(start, process, tap)
        except (OSError, ValueError) as error:
            raise NoEvidence(f"a command could not be started: {error}") from None
        finally:
            self._let_go(ends, process)
        self._processes[process.id] = process
        if family != COMMANDS:
            self._sessions[process.id] = family
        self._has_children = True
        if not self._is_looking:
            self._look_later()
        return process

    def _let_go(self, ends: list[int], process: Process) -> None:
        """Those of a lone command stay open, so that its exit wakes us once, and not a second time for its pipes."""
        for end in ends:
            if self._processes:  # A crowd would run out of descriptors.
                os.close(end)
            else:
                self._owned[end] = process

    def release(self, process: Process) -> None:
        """Close the descriptors of a command that has ended, with all its children."""
        for descriptor in [descriptor for descriptor, owner in self._owned.items() if owner is process]:
            process.pipes.pop(descriptor, None)
            self.forget(descriptor)
            os.close(descriptor)
            del self._owned[descriptor]

    def _look_later(self) -> None:
        self._is_looking = True
        self.later(self._monitor.interval, self._look)

    def _look(self) -> None:
        self._monitor.look()
        self._look_later()

    def _start_filtered(self, start: Callable[[], None], process: Process, tap: tuple[Rule, ...]) -> None:
        detour = self.detour if process.family < PROBES else None
        clock = self.clocks.get(process.family)
        rules = (
            *tap,
            *(rule for one in (self._guard, detour, clock) if one and (self.may_filter or tap) for rule in one.rules),
        )
        rules += (unbuffering.AT_START,) * bool(tap) + (self.audit.rules if self.audit else ())
        others, logged = (
            rules,
            self._reads.rules_of_next_command(COMMANDS < process.family < PROBES) if self.may_filter or tap else (),
        )
        if self._reads.is_on and not logged:
            self._reads.add("open", None)
        if not (rules := others + logged):
            start()
            return
        try:
            if rules not in self._filters:
                self._filters[rules] = Filter((*rules, ASKS_FOR_LISTENER), bool(tap), refuses=bool(tap or self._guard))
            if not others and process.family == COMMANDS:
                self._logging_thread(rules).run(start)
                return
            listener = FilteredThread(self._filters[rules]).run_once(start)
        except Unsupported:
            if tap:
                raise
            self.may_filter = False
            self._reads.add("open", None)
            start()
            return
        self._owned[listener.descriptor] = process
        process.has_tapped_children = True
        shared = _sharing(logged, others)
        self.watch(listener.descriptor, lambda events: self._on_stop(listener, events, process, tap, shared))

    def _logging_thread(self, rules: tuple[Rule, ...]) -> FilteredThread:
        """Commands whose reads are only logged need not be told apart, so they share a filter: it is slow to load."""
        if rules not in self._logging_threads:
            listener = self._logging_threads.setdefault(rules, FilteredThread(self._filters[rules])).listener
            anyone, shared = Process(), _sharing(rules, ())
            self.watch(listener.descriptor, lambda events: self._on_stop(listener, events, anyone, (), shared))
        return self._logging_threads[rules]

    def check_delay(self, stops_before: int, limit: float) -> None:
        """For a command that has passed its limit, perhaps only because its reads were logged."""
        if self._reads.is_on and (self._reads.stops - stops_before) * _SECONDS_A_STOP > limit / 10:
            self._reads.give_up()
            raise StartedWrongly

    def check_buffering(self, stop: Stop) -> None:
        """For a write to a named file. A Python that has made that its output must buffer, as it would by itself."""
        if self._has_unbuffered and stop.name == "write" and stop.integer(0) == 1:
            command = proc.command_line(stop.thread)
            may_restart = command not in self._redirecting and len(self._redirecting) < _MOST_RESTARTS
            if may_restart and unbuffering.is_unbuffered(stop.thread):
                self._redirecting.add(command)
                raise StartedWrongly

    def members(self, family: int) -> list[int]:
        """The living processes of a family, parents before their children."""
        everyone = proc.descendants() if self._has_children else []
        if not self._sessions:
            return everyone if family == COMMANDS else []
        return [process for process in everyone if family_of(process, self._sessions) == family]

    def family_of(self, process: int) -> int | None:
        return family_of(process, self._sessions)

    @property
    def has_services(self) -> bool:
        return bool(self._sessions)

    def has_commands(self) -> bool:
        return self._has_children and (not self._sessions or bool(self.members(COMMANDS)))

    def end(self, family: int = COMMANDS) -> None:
        """`kill -9` a family, and return when none of it is left."""
        if family == COMMANDS and not self._sessions:
            self._kill(lambda: proc.descendants() if self._has_children else [], None)
        else:
            self._kill(lambda: self.members(family), family)

    def end_all(self) -> None:
        """End the trial: every descendant, every timer, and what was handed to `at_end`."""
        self._sessions.clear()
        self.end()
        self._reads.finish()
        self._reads.by_services.clear()
        self.epoch, self.is_kept = self.epoch + 1, False
        self.drop_timers()
        self._is_looking = False
        while self.at_end:
            self.at_end.pop()()

    def _kill(self, find: Callable[[], list[int]], family: int | None) -> None:
        self._reap()
        # A process that moves to a new parent can slip through one search, so two must agree that none is left.
        while (found := find() or find()) or (family is None and self._has_children):
            for process in self._processes.values():
                if family in (None, process.family):
                    process.signal_group(signal.SIGKILL)
            proc.signal_all(found, signal.SIGKILL)
            if select.select([self._wakeup], [], [], 0.01)[0]:
                os.read(self._wakeup, 4096)
            self._reap()
        # Only now: a closed listener would let the calls that it holds fail, and the program go on.
        for descriptor, process in list(self._owned.items()):
            if family in (None, process.family):
                if process.family != COMMANDS and descriptor in process.pipes:
                    process.collect(descriptor)
                process.pipes.pop(descriptor, None)
                process.stops.clear()
                self.forget(descriptor)
                os.close(descriptor)
                del self._owned[descriptor]

    def _give_up(self, events: int) -> None:
        raise Cancelled

    def _on_child(self, events: int) -> None:
        os.read(self._wakeup, 4096)
        self._reap()

    def _reap(self) -> None:
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                if process := self._processes.pop(ended[0], None):
                    process.exited_at = time.monotonic()
                    code = os.waitstatus_to_exitcode(ended[1])
                    process.status, process.signalled = (128 - code, True) if code < 0 else (code, False)
                else:
                    self.orphan_peak = max(self.orphan_peak, ended[2].ru_maxrss)
        except ChildProcessError:
            self._has_children = False

    def _on_stop(
        self, listener: Listener, events: int, process: Process, tap: tuple[Rule, ...], shared: _Shared
    ) -> object:
        if not events & select.POLLIN:
            self.forget(listener.descriptor)
            process.has_tapped_children = False
        elif not (stop := listener.receive()):
            return None
        elif listener.has_lost_a_call and shared and self._reads.is_on and process.family == COMMANDS:
            self._reads.disturbances += 1
            if self._reads.disturbances > 1:
                self._reads.give_up()
            raise StartedWrongly
        elif stop.name == ASKS_FOR_LISTENER.call:
            if not stop.arguments[2]:
                stop.fail(errno.EFAULT)  # Only a probe for what the kernel supports.
            elif tap or self.audit:
                raise NoEvidence("`run` watches system calls itself, and Linux allows one watcher; use fault none")
            else:
                self.may_filter = False  # It wants to tap its own children.
                raise StartedWrongly
        elif (others := shared.get(stop.name)) is None:
            self._hand_on(stop, process, tap)
        elif not self._reads.takes(stop, COMMANDS < process.family < PROBES):
            if others and any(rule.stops(stop) for rule in others):
                self._hand_on(stop, process, tap)
            else:
                stop.proceed()
                return UNEVENTFUL
        return None

    def _hand_on(self, stop: Stop, process: Process, tap: tuple[Rule, ...]) -> None:
        is_wanted = bool(tap)
        if (clock := self.clocks.get(process.family)) and stop.name in clock.calls:
            if clock.takes(stop):
                return
            is_wanted = any(rule.stops(stop) for rule in tap)
        if stop.name == unbuffering.AT_START.call:
            self._has_unbuffered |= unbuffering.decide(stop.thread, next(iter(process.pipes), None), self._redirecting)
            is_wanted = unbuffering.AT_START in tap
        elif stop.name == "ioctl":  # The guard stops many more of them than a tap can decode.
            is_wanted = any(rule.stops(stop) for rule in tap)
        elif SYSCALLS.get(stop.name, UNLISTED).address is not None:
            if self.detour and process.family < PROBES and self.detour.takes(stop, process.family):
                return
            is_wanted = False
        if self.audit:
            self.audit.look(stop)
        if self._guard and (error := self._guard.objection(stop)):
            stop.fail(error)
        elif is_wanted:
            process.on_stop(stop)
        else:
            stop.proceed()


@cache
def _sharing(logged: tuple[Rule, ...], others: tuple[Rule, ...]) -> _Shared:
    return {own.call: tuple(rule for rule in others if rule.call == own.call) for own in logged}
