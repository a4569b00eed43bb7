"""Running one command to its end, under an attack that may step in at any of its file operations."""

import os
import time
from dataclasses import dataclass

from org_chaos.lab import tree
from org_chaos.lab.calls import CHANGES, Call
from org_chaos.lab.decode import CHANGE_RULES, READ_RULES, Decoder
from org_chaos.lab.disk import Disk
from org_chaos.lab.errors import NoEvidence
from org_chaos.lab.kernel import read_proc
from org_chaos.lab.record import KILLED, Run, Step
from org_chaos.lab.seccomp import Rule, Stop, number_of
from org_chaos.lab.supervisor import Process, Supervisor

MAX_POINTS = 100_000
# How long the children of a command that has exited get to finish: if they only wait, and if they are at work.
IDLE_GRACE, BUSY_GRACE = 1.0, 10.0
_SETTLE_RUNNING, _SETTLE_BLOCKED = 0.002, 1.0


@dataclass
class Rig:
    """What a worker runs commands with."""

    supervisor: Supervisor
    disk: Disk
    decoder: Decoder


class Attack:
    """What happens to a command while it runs. This one leaves it alone."""

    taps = False
    sees_reads = False
    snapshots = False  # Whether to record the files at every step.
    tick = 3600.0  # Seconds between two calls of `on_tick`, at most.

    def on_step(self, execution: "Execution", stop: Stop, call: Call) -> None:
        """Must let the call end somehow, or kill the command. It is `execution.run.steps[-1]`."""
        execution.let_through(stop, call)

    def on_tick(self, execution: "Execution") -> None:
        """Called whenever anything has happened."""

    def spawn(self, supervisor: Supervisor, command: str, env: dict[str, str], tap: tuple[Rule, ...]) -> Process:
        return supervisor.spawn(command, env, tap)

    def finish(self) -> None:
        """Called when the command and its children have gone."""


class Recording(Attack):
    taps = snapshots = True


class Execution:
    def __init__(self, rig: Rig, attack: Attack) -> None:
        self.rig, self.run = rig, Run()
        self._attack = attack
        self._killed: Run | None = None
        self._last: tuple[Stop, Call] | None = None  # The last call that was let through.
        self._overhead = 0.0
        self.process = Process()

    def carry_out(self, command: str, env: dict[str, str], limit: float, alone: bool = True) -> Run:
        """With `alone`, wait a little for children that the command leaves, then end all processes."""
        attack, supervisor = self._attack, self.rig.supervisor
        tap = (CHANGE_RULES + READ_RULES if attack.sees_reads else CHANGE_RULES) if attack.taps else ()
        started = time.monotonic()
        try:
            process = self.process = attack.spawn(supervisor, command, env, tap)
            while process.status is None and not self._killed and not self.run.hung:
                left = started + limit + self._overhead - time.monotonic()
                self._serve(min(left, attack.tick))
                self.run.hung = left <= 0 and process.status is None
            self.run.seconds = time.monotonic() - started - self._overhead
            if alone and not self.run.hung:
                self._outwait_children()
            if not self._killed:
                process.drain()
            run = self._killed or self._summary()
        finally:
            if alone or self.run.hung:
                supervisor.end_all()
            attack.finish()
        if attack.snapshots:
            run.changes.append((run.changes.pop() if self._killed else {}) | self.rig.disk.scan())
        return run

    def let_through(self, stop: Stop, call: Call) -> None:
        if call.operation == "sync":
            stop.answer()  # Nothing in a throwaway copy needs to reach a real disk.
            return
        if call.operation == "map":
            self.rig.disk.mapped.add(call.path)
        self._last = stop, call
        stop.proceed()

    def kill(self) -> None:
        """`kill -9` the whole process tree, so that the waiting call never happens."""
        self.run.steps.pop()
        self._killed = self._summary()
        self.rig.supervisor.end_all()

    def note(self, result: str) -> None:
        """Say in the trace what became of the waiting call."""
        self.run.steps[-1] = self.run.steps[-1]._replace(result=result)

    def _summary(self) -> Run:
        run, process = self.run, self.process
        run.status = KILLED if process.status is None else process.status
        run.signalled = process.signalled or process.status is None
        run.stdout, run.stderr = bytes(process.stdout), bytes(process.stderr)
        return run

    def _serve(self, seconds: float) -> None:
        self.rig.supervisor.wait(seconds)
        began = time.monotonic()
        while self.process.stops and not self._killed:
            stop = self.process.stops.popleft()
            call = self.rig.decoder.decode(stop)
            if call and (call.operation in CHANGES or call.operation == "sync" or self._is_wanted_read(call)):
                self._step(stop, call)
            else:
                stop.proceed()
        self._overhead += time.monotonic() - began
        if not self._killed:
            self._attack.on_tick(self)

    def _is_wanted_read(self, call: Call) -> bool:
        return self._attack.sees_reads and call.operation in ("open", "read") and not call.absent

    def _step(self, stop: Stop, call: Call) -> None:
        if len(self.run.steps) >= MAX_POINTS:
            raise NoEvidence(f"`run` passed the limit of {MAX_POINTS:,} file operations; give it less work")
        if self._last and self._last[0].thread != stop.thread:
            self._await_return(self._last[0])
            self._last = None
        self.process.drain()
        printed = len(self.process.stdout), len(self.process.stderr)
        self.run.steps.append(Step(call, printed, self.process.status))
        if self._attack.snapshots:
            self.run.changes.append(self.rig.disk.scan(self._written()))
        self._last = None
        self._attack.on_step(self, stop, call)

    def _written(self) -> tuple[str, range] | None:
        call = self._last and self._last[1]
        if call and call.offset is not None and call.size:
            return call.path, range(call.offset, call.offset + call.size)
        return None

    def _await_return(self, earlier: Stop) -> None:
        """Another thread's call may still be running, and a snapshot must not show half of it."""
        began = time.monotonic()
        while not any(waiting.thread == earlier.thread for waiting in self.process.stops):
            doing = read_proc(f"{earlier.thread}/syscall").partition(" ")[0].strip()
            inside = doing == str(number_of(earlier.name)) and tree.run_state(earlier.thread) == "D"
            patience = _SETTLE_RUNNING if doing == "running" else _SETTLE_BLOCKED if inside else 0
            if time.monotonic() - began >= patience:
                return
            os.sched_yield()
            self.rig.supervisor.wait(0)

    def _outwait_children(self) -> None:
        exited = time.monotonic()
        while self.rig.supervisor.has_children and not self._killed:
            self._serve(0.02)
            waited = time.monotonic() - exited
            if waited > IDLE_GRACE and (tree.rest_mark(left := tree.descendants()) or waited > BUSY_GRACE):
                self.run.survivors = tuple(filter(None, map(tree.command_line, left)))
                return
