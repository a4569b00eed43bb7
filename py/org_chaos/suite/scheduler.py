"""Choosing, among all that a test suite does to files, the calls that are steps of a trial."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.history import Actor, Event
from org_chaos.core.limits import MAX_POINTS
from org_chaos.core.trial import Tap
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Observer
from org_chaos.runner.scheduler import Scheduler, Step
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.suite.agents import Agents
from org_chaos.suite.origins import Launch, Origin, Origins
from org_chaos.suite.uses import Uses, opens_to_read
from org_chaos.syscalls import proc
from org_chaos.syscalls.decode import CHANGE_RULES, open_flags
from org_chaos.syscalls.programs import PROGRAM_RULES
from org_chaos.syscalls.reads import NAME_LOOKS
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS, UNLISTED

MAX_CALLS = 2000  # Of one episode.
_ALWAYS_FOLLOWED = 4  # Episodes of one test that begin alike. After these, the 8th, the 16th and so on.
_AT_START, _AT_EXIT = (rule.call for rule in PROGRAM_RULES)
_PASS = FileCall("pass")
_MODULES = (".py", ".pyc", ".so")  # Python looks for many, and each look would cost a question to its agent.
_TEMPORARY = ("/tmp", "/var/tmp")


class Name(NamedTuple):
    """Of an episode, in any run of its test."""

    test: str
    entry: str
    nth: int  # Among the followed episodes of that test and entry.


class EpisodeScheduler(Scheduler, Observer):
    """The changes and syncs of the episodes that are followed are steps, in the order in which they come."""

    def __init__(self, sandbox: Sandbox, command: str, only: str) -> None:
        self._decoder = sandbox.decoder
        self.agents = Agents(sandbox, only, self._let_others_go)
        self.origins = Origins(self.agents, sandbox.decoder, command)
        self.names: dict[str, Name] = {}  # The episodes that are followed.
        self.steps: dict[int, Origin] = {}  # By their places in the history.
        self.is_thinned = False  # Some episodes, or the ends of long ones, were not followed.
        self._origin = Origin()
        self._entries: Counter[tuple[str, str]] = Counter()
        self._beginnings: dict[tuple[object, ...], tuple[int, str]] = {}
        self._stops: deque[Stop] = deque()

    def pick(self, execution: Execution) -> Step | None:
        for _, process in execution.tapped:
            self._stops = process.stops
            while self._stops:
                stop = self._stops.popleft()
                if call := self._call(execution, stop):
                    return self._in_turn(execution, Actor(thread=stop.thread), stop, call)
        return None

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        self.steps[event.invoked] = self._origin
        return False

    def _call(self, execution: Execution, stop: Stop) -> FileCall | None:
        """The step, or else None once the call has been dealt with."""
        self._origin = Origin()
        if stop.name == _AT_START:
            if (launch := self.origins.on_start(stop.thread)) and self._on_launch(execution, launch):
                return _PASS
        elif stop.name == _AT_EXIT:
            self.origins.on_exit(stop.thread, stop.integer(0))
        elif call := self._decoder.decode(stop):
            return self._on_file_call(execution, stop, call)
        else:
            self._on_call_elsewhere(stop)
        stop.proceed()
        return None

    def _on_call_elsewhere(self, stop: Stop) -> None:
        """It leaves the trial's files alone."""

    def _on_launch(self, execution: Execution, launch: Launch) -> bool:
        """Whether to record the files."""
        return False

    def _on_file_call(self, execution: Execution, stop: Stop, call: FileCall) -> FileCall | None:
        raise NotImplementedError

    def _name(self, origin: Origin, call: FileCall) -> Name | None:
        """An episode is followed from its first call that is not one more of a long row of like ones."""
        if origin.episode and origin.episode not in self.names:
            beginning = (origin.test, origin.file, origin.line, call.operation)
            count, latest = self._beginnings.get(beginning, (0, ""))
            count += latest != origin.episode
            self._beginnings[beginning] = count, origin.episode
            if count > _ALWAYS_FOLLOWED and count.bit_count() > 1:
                self.is_thinned = True
                return None
            self._entries[origin.test, origin.entry] += 1
            self.names[origin.episode] = Name(origin.test, origin.entry, self._entries[origin.test, origin.entry])
        return self.names.get(origin.episode)

    def _let_others_go(self) -> bool:
        """A thread that waits to print may be the one that holds Python's lock, which an agent needs.

        One that looks for a file may be the agent itself. The answer is whether any has gone on.
        """
        idle = (
            stop
            for stop in self._stops
            if SYSCALLS.get(stop.name, UNLISTED).operation == "look" or stop.name == "write"
        )
        for stop in (gone := [stop for stop in idle if not self._decoder.decode(stop)]):
            self._stops.remove(stop)
            stop.proceed()
        return bool(gone)


def _is_change(call: FileCall) -> bool:
    """SQLite makes its index of a log anew after a crash. A test runner captures output in files with no name."""
    is_scratch = call.path.endswith("-shm") or (call.is_unnamed and call.operation == "write")
    return (call.operation in CHANGES or call.operation == "sync") and not is_scratch


class Recorder(EpisodeScheduler):
    """Follows the whole suite.

    The first other change after a step is a step too, of no episode. So the `changes` of each event are what the
    step before it did, if that was an episode's.
    """

    def __init__(self, sandbox: Sandbox, command: str, only: str) -> None:
        super().__init__(sandbox, command, only)
        self.uses = Uses()
        self.refused: dict[str, None] = {}  # The system's temporary folders, where something has tried to write.
        self.unknown: set[tuple[str, str]] = set()  # Tests and files, for changes that nobody answered for.
        self.launches: dict[Launch, int] = {}  # With their places in the history.
        self.is_full = False
        self._calls: Counter[str] = Counter()
        self._is_due = False  # The last step was an episode's.

    def rules(self, tap: Tap) -> tuple[Rule, ...]:
        return (*CHANGE_RULES, *PROGRAM_RULES, Rule("open"), Rule("openat"), *NAME_LOOKS)

    def _on_launch(self, execution: Execution, launch: Launch) -> bool:
        self.launches[launch], self._is_due = len(execution.history), False
        return len(self.steps) < MAX_POINTS - 2

    def _on_call_elsewhere(self, stop: Stop) -> None:
        """Looks, and files in /tmp: many tests pay no heed to TMPDIR, and then fail without saying why."""
        row = SYSCALLS.get(stop.name, UNLISTED)
        with contextlib.suppress(OSError, OverflowError, ValueError):
            if row.operation == "look" and not row.file.path_in(stop).endswith(_MODULES):
                if (name := self._decoder.inside(path := stop.path(*row.file))) and not os.path.lexists(path):
                    self.uses.on_sought(self.origins.of(stop.thread, False), name)
            elif row.operation == "mkdir" or (row.operation == "open" and open_flags(stop) & os.O_CREAT):
                path = stop.path(*row.file)
                if (folder := os.path.dirname(path)) in _TEMPORARY and not os.path.lexists(path):
                    self.refused[folder] = None

    def _on_file_call(self, execution: Execution, stop: Stop, call: FileCall) -> FileCall | None:
        is_open = SYSCALLS[stop.name].operation == "open" and call.operation in ("open", "create")
        flags = open_flags(stop) if is_open else os.O_WRONLY
        is_read = opens_to_read(call, flags)
        if is_open and call.operation == "open" and call.absent and not call.path.endswith(_MODULES):
            self.uses.on_sought(self.origins.of(stop.thread, False), call.path)
        if not is_read and not _is_change(call):
            stop.proceed()
            return None
        origin = self.origins.of(stop.thread, call.operation == "write")
        if is_read:
            self.uses.on_read(origin, call.path, flags)
        if not _is_change(call):
            stop.proceed()
            return None
        self.uses.on_change(origin, call)
        if not origin.is_known and call.operation in ("empty", "write", "resize", "map", "rename"):
            self.unknown.add((origin.test, call.to or call.path))
        self.is_full |= len(self.steps) >= MAX_POINTS - 2 * MAX_CALLS and origin.episode not in self.names
        if (not self.is_full or origin.episode in self.names) and self._name(origin, call):
            self._calls[origin.episode] += 1
            self._origin, self._is_due = origin, True
            if self._calls[origin.episode] <= MAX_CALLS:
                return call
            self.is_thinned = True
        elif self._is_due:
            self._is_due = False
            return call
        execution.pass_by(stop, call)
        return None


class Aimer(EpisodeScheduler):
    """Follows one episode, and ends the run with it, before the tests can clear up."""

    patience = 0.05

    def __init__(self, sandbox: Sandbox, command: str, only: str, target: Name, begin: Callable[[], None]) -> None:
        """`begin` is called before the episode's first step."""
        super().__init__(sandbox, command, only)
        self._target, self._begin = target, begin
        self.episode, self._looked = "", 0.0
        self.shared: set[str] = set()  # Files that others have changed meanwhile.

    def rules(self, tap: Tap) -> tuple[Rule, ...]:
        return (*CHANGE_RULES, *PROGRAM_RULES)

    def on_tick(self, execution: Execution) -> None:
        if self.episode and execution.running and time.monotonic() - self._looked >= self.patience:
            if self.origins.is_going(self.episode) is False:
                execution.finish()
            self._looked = time.monotonic()

    def _on_file_call(self, execution: Execution, stop: Stop, call: FileCall) -> FileCall | None:
        if not _is_change(call):
            stop.proceed()
            return None
        origin = self.origins.of(stop.thread, call.operation == "write")
        if self._name(origin, call) == self._target:
            if not self.episode:
                self._begin()
            self.episode, self._origin, self._looked = origin.episode, origin, time.monotonic()
            return call
        if self.episode:
            is_going, has_struck = self.origins.is_going(self.episode), not execution.armed
            if is_going is False or (is_going is None and has_struck):
                execution.finish()
                return None
            if has_struck and not origin.episode and self.episode.split()[0] != str(proc.process_of(stop.thread)):
                return None  # A test that got the signal too must not clear up while the program still does.
            self.shared.update(call.paths)
        execution.pass_by(stop, call)
        return None
