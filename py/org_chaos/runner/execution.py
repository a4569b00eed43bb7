"""Running one command to its end, under an attack that may step in at any of its file operations."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.errors import NoEvidence
from org_chaos.core.limits import MAX_POINTS, check_written
from org_chaos.core.state import State
from org_chaos.fs.disk import Disk
from org_chaos.fs.writes import Writes
from org_chaos.process.family import COMMANDS
from org_chaos.process.process import Process
from org_chaos.process.supervisor import Supervisor
from org_chaos.runner.attack import Attack
from org_chaos.runner.locate import locate
from org_chaos.runner.record import KILLED, Run, Step
from org_chaos.sandbox.lending import Loans
from org_chaos.syscalls import proc
from org_chaos.syscalls.decode import CHANGE_RULES, READ_RULES, Decoder
from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.seccomp import Rule, Stop, number_of

if TYPE_CHECKING:
    from org_chaos.process.terminal import Terminal

_TERMINAL_TICK = 0.002
# How long the children of a command that has exited get to finish: if they only wait, and if they are at work.
IDLE_GRACE, BUSY_GRACE = 1.0, 10.0
_SETTLE_RUNNING, _SETTLE_BLOCKED = 0.002, 1.0


class Rig:
    """What a worker runs commands with."""

    def __init__(self, supervisor: Supervisor, disk: Disk, decoder: Decoder, loans: Loans) -> None:
        self.supervisor, self.disk, self.decoder, self.loans = supervisor, disk, decoder, loans
        self.steps_until_located: int | None = None

    def count_step(self, process: Process, stop: Stop) -> None:
        """Raises `Located` at the step that somebody wants to know the source line of."""
        if self.steps_until_located == 0:
            raise locate(self.supervisor, process, stop)
        if self.steps_until_located:
            self.steps_until_located -= 1


def file_rules(reads: bool) -> tuple[Rule, ...]:
    return CHANGE_RULES + READ_RULES if reads else CHANGE_RULES


def outcome_of(process: Process, run: Run) -> Run:
    """`run`, with the status and output that the process has now."""
    run.status = KILLED if process.status is None else process.status
    run.signalled = process.signalled or process.status is None
    run.stdout, run.stderr = bytes(process.stdout), bytes(process.stderr)
    return run


class Execution:
    def __init__(
        self, rig: Rig, attack: Attack, dialogue: Sequence[tuple[str, str]] = (), service: Process | None = None
    ) -> None:
        """With the tapped process of a `service`, the attack meets that one's calls instead of the command's."""
        self.rig, self.run, self._service = rig, Run(), service if attack.taps else None
        self.terminal: Terminal | None = None
        if dialogue:
            from org_chaos.process import terminal

            self.terminal = terminal.Terminal(rig.supervisor, dialogue)
        self._attack = attack
        self._killed: Run | None = None
        self._last: Stop | None = None  # The last call that was let through.
        self._writes = Writes()
        self._changed: set[str] = set()
        self._stored = 0  # Bytes of their later versions.
        self._overhead = 0.0
        self.process = Process()

    @property
    def subject(self) -> Process:
        return self._service or self.process

    def carry_out(self, command: str, env: dict[str, str], limit: float, alone: bool = True) -> Run:
        """With `alone`, wait a little for children that the command leaves, then end all processes."""
        attack, supervisor, terminal = self._attack, self.rig.supervisor, self.terminal
        tap = file_rules(attack.sees_reads) if attack.taps and not self._service else ()
        started, subject = time.monotonic(), self.subject
        usual, subject.on_stop = subject.on_stop, subject.stops.append
        try:
            command = terminal.wrap(command) if terminal else command
            process = self.process = supervisor.spawn(command, env, tap)
            if terminal:
                terminal.attach(process)
            while process.status is None and not self._killed and not self.run.hung:
                left = started + limit + self._overhead - time.monotonic()
                self._serve(min(left, attack.tick, _TERMINAL_TICK if terminal else left))
                self.run.hung = process.status is None and (left <= 0 or bool(terminal and terminal.is_stuck()))
            self.run.seconds = time.monotonic() - started - self._overhead
            if alone and not self.run.hung:
                self._outwait_children()
            if not self._killed:
                attack.on_exit(self)
                process.drain()
            run = self._killed or outcome_of(self.process, self.run)
        finally:
            if alone or self.run.hung:
                supervisor.end()
            subject.on_stop = usual
            if terminal:
                self.run.answered = terminal.asked
                terminal.close()
        self.rig.loans.check_output(run.stdout, run.stderr)
        if attack.taps:
            changes = self._last_snapshot()
            if attack.snapshots:
                run.changes.append((run.changes.pop() if self._killed or run.cut_off else {}) | changes)
        while subject.stops:
            usual(subject.stops.popleft())
        return run

    def let_through(self, stop: Stop, call: FileCall) -> None:
        if call.operation == "sync":
            stop.answer()  # Nothing in a throwaway copy needs to reach a real disk.
            return
        if call.operation == "map":
            self.rig.disk.mapped.add(call.path)
        self._last = stop
        stop.proceed()

    def kill(self) -> None:
        """`kill -9` the whole process tree, so that the waiting call never happens."""
        step = self.run.steps.pop()
        if self._service:
            self.run.cut_off = step
        else:
            self._killed = outcome_of(self.process, self.run)
        self.rig.supervisor.end(self.subject.family)

    def note(self, result: str) -> None:
        """Say in the trace what became of the waiting call."""
        self.run.steps[-1] = self.run.steps[-1]._replace(result=result)

    def _serve(self, seconds: float) -> None:
        self.rig.supervisor.wait(seconds)
        if self.subject.stops:
            self._answer_stops()
        if not self._killed:
            self._attack.on_tick(self)
            if self.terminal and self.terminal.is_prompting():
                self._attack.on_prompt(self)

    def _answer_stops(self) -> None:
        began = time.monotonic()
        while self.subject.stops:
            stop = self.subject.stops.popleft()
            call = self.rig.decoder.decode(stop)
            if call and (call.operation in CHANGES or call.operation == "sync" or self._is_wanted_read(call)):
                self._step(stop, call)
            else:
                stop.proceed()
        self._overhead += time.monotonic() - began

    def _is_wanted_read(self, call: FileCall) -> bool:
        return self._attack.sees_reads and call.operation in ("open", "read") and not call.absent

    def _step(self, stop: Stop, call: FileCall) -> None:
        if len(self.run.steps) >= MAX_POINTS:
            raise NoEvidence(f"`run` passed the limit of {MAX_POINTS:,} file operations; give it less work")
        is_another_thread = self._last is not None and self._last.thread != stop.thread
        if self._last and is_another_thread:
            self._await_return(self._last)
        self.process.drain()
        printed = len(self.process.stdout), len(self.process.stderr)
        self.run.steps.append(Step(call, printed, self.process.status, heard=len(self.run.exchanges)))
        if self._attack.snapshots:
            self.run.changes.append(self._snapshot())
            # A slow call of another thread may not have made its change yet.
            self._writes.recent = self._writes.recent if is_another_thread else {}
        self._last = None
        self.rig.loans.check_call(call)
        self._writes.add(stop, call)
        self.rig.count_step(self.subject, stop)
        self._attack.on_step(self, stop, call)

    def _snapshot(self) -> State:
        disk = self.rig.disk
        stored = disk.store.added
        changes = disk.scan(self._writes.recent)
        if self._changed.issuperset(changes):  # The first version of a file is the project's size, not the run's.
            self._stored += disk.store.added - stored
            check_written(self._stored)
        self._changed.update(changes)
        return changes

    def _last_snapshot(self) -> State:
        """With services or several writers, the calls that were seen may not be the whole story."""
        if not self.rig.supervisor.has_services and not self._writes.may_overlap:
            return self.rig.disk.scan(self._writes.recent)
        return self.rig.disk.scan(also=self._writes.paths | self._changed if self._attack.snapshots else ())

    def _await_return(self, earlier: Stop) -> None:
        """Another thread's call may still be running, and a snapshot must not show half of it."""
        began = time.monotonic()
        while not any(waiting.thread == earlier.thread for waiting in self.subject.stops):
            doing = read_proc(f"{earlier.thread}/syscall").partition(" ")[0].strip()
            inside = doing == str(number_of(earlier.name)) and proc.run_state(earlier.thread) == "D"
            patience = _SETTLE_RUNNING if doing == "running" else _SETTLE_BLOCKED if inside else 0
            if time.monotonic() - began >= patience:
                return
            os.sched_yield()
            self.rig.supervisor.wait(0)

    def _outwait_children(self) -> None:
        exited = time.monotonic()
        while self.rig.supervisor.has_commands() and not self._killed:
            self._serve(0.02)
            waited = time.monotonic() - exited
            left = self.rig.supervisor.members(COMMANDS) if waited > IDLE_GRACE else []
            if left and (proc.rest_mark(left) or waited > BUSY_GRACE):
                self.run.survivors = tuple(filter(None, map(proc.command_line, left)))
                return
