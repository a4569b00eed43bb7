"""The one run loop: a command, or several copies of it, from start to end.

The tap, the proxies, the terminal and timers offer events; a scheduler picks among the waiting calls; each event goes
into the history, and then to the observers. All of it happens on one thread, so a history has one order.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from org_chaos.core.calls import FileCall
from org_chaos.core.errors import NoEvidence
from org_chaos.core.history import (
    KILLED,
    RESTART,
    Actor,
    Event,
    Exit,
    History,
    Outage,
    Output,
    Phase,
    Prompt,
    Result,
    Start,
)
from org_chaos.core.limits import MAX_EXCHANGES, MAX_POINTS
from org_chaos.core.message import Message
from org_chaos.core.plan import Namer, Trigger
from org_chaos.core.state import State
from org_chaos.core.trial import Tap
from org_chaos.fs.snapshots import Snapshots
from org_chaos.process.family import COMMANDS
from org_chaos.process.process import Process
from org_chaos.runner.observer import Command, Injector, Observer
from org_chaos.runner.scheduler import Scheduler, Step
from org_chaos.runner.services import Services
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.syscalls import proc

if TYPE_CHECKING:
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link
    from org_chaos.process.terminal import Terminal
    from org_chaos.syscalls.seccomp import Stop

Op = TypeVar("Op")
Armed = deque[tuple[Trigger, Injector]]
"""The injections that are still to come. Only the first can strike."""

_TERMINAL_TICK = 0.002
_ORDERED = 200  # So many exchanges are placed exactly among what is printed.
# How long the children of a command that has exited get to finish: if they only wait, and if they are at work.
IDLE_GRACE, BUSY_GRACE = 1.0, 10.0


class Execution:
    def __init__(self, sandbox: Sandbox, history: History, phase: Phase, services: Services | None = None) -> None:
        """As it is made, it sees no call and meets no fault. The runner sets the attributes below for more."""
        self.sandbox, self.history, self.phase = sandbox, history, phase
        self.services = services if services is not None else Services(sandbox)
        self.attempt = 1
        self.tap = Tap()
        self.scheduler = Scheduler()
        self.observers: list[Observer] = []  # Injectors come after these, the latest first.
        self.armed: Armed = deque()
        self.new_terminal: Callable[[], Terminal] | None = None

        self.commands: dict[Actor, Process] = {}
        self.terminals: dict[Actor, Terminal] = {}
        self.running: list[Actor] = []
        self.tapped: list[tuple[Actor, Process]] = []
        self._printed: dict[Actor, tuple[int, int]] = {}  # Bytes of output and errors that are in the history.
        self._messages: list[tuple[Event[Message], Exchange]] = []
        self._killed: dict[Actor, Result] = {}
        self._restarted: set[str] = set()  # Services whose calls are no points.
        self._calls, self._began, self._overhead = 0, 0.0, 0.0

    def run(self, commands: Sequence[Command], limit: float, lingers: bool = False) -> Result:
        """Give the result of the first. Unless what it starts `lingers`, that gets a moment to finish, and is ended."""
        self._watchers = len(self.observers)
        self._namer, self._snapshots = Namer(self.phase, self.attempt), Snapshots(self.sandbox.disk)
        supervisor, hung = self.sandbox.supervisor, False
        for service in self.services.values():
            service.proxy.arm(self._on_exchange, self._withholds if self.scheduler.gates() else None)
        if router := self.services.router:
            router.bypasses.clear()
        try:
            stops, commands = self.sandbox.reads.stops, self._start(commands)
            if hung := self._await_exits(limit * max(command.slowdown for command in commands)):
                supervisor.check_delay(stops, limit)
            seconds = time.monotonic() - self._began - self._overhead
            survivors = () if lingers or hung else self._outwait_children()
            if not self._killed:
                self._arm(Actor(), Result())
                for observer in self.observers:
                    observer.on_exit(self)
            results = self._killed or self._results()
        finally:
            if hung or not lingers:
                supervisor.end()
            contacted = self._let_go()
        for bypass in router.report() if router else ():
            self.record(bypass)
        changes = self._snapshots.last(supervisor.has_services) if self.tapped else None
        for actor, result in results.items():
            self.sandbox.loans.check_output(result.stdout, result.stderr)
            hung_after = limit if hung and actor in self.running else 0
            results[actor] = result._replace(
                seconds=seconds / len(results), hung_after=hung_after, survivors=survivors, contacted=contacted
            )
            self.history.record(self.phase, results[actor], actor, changes if self._is_recording else None)
        return next(iter(results.values()))

    def revive(self, limit: float) -> Outage | None:
        """In place of `run`: wait until the services are ready again, with the victims' calls in the history."""
        self._snapshots, self._restarted = Snapshots(self.sandbox.disk), set(self.services)
        self._start(())
        try:
            return self.services.revive(limit, self._serve)
        finally:
            self._let_go()

    def record(self, op: Op) -> Event[Op]:
        return self.history.record(self.phase, op)

    def reach(self, op: object, actor: Actor = Actor()) -> None:
        """Record a point, so that an injection which waits for it joins the observers."""
        self._arm(actor, self.history.record(self.phase, op, actor).op)

    def spawn(self, actor: Actor, text: str, env: Mapping[str, str]) -> Process:
        """Start a further command, whose calls are seen. What becomes of it is for the caller to record."""
        process = self.sandbox.supervisor.spawn(text, dict(env), rules := self.scheduler.rules(self.tap))
        self.tapped += [(actor, process)] if rules else []
        return process

    def release(self, process: Process) -> None:
        """Let go of such a one, once nothing of it is left."""
        self.tapped = [(actor, other) for actor, other in self.tapped if other is not process]
        self.sandbox.supervisor.release(process)

    def prevent(self, event: Event[FileCall]) -> None:
        """Note that a call has no effect."""
        self.history.amend(event._replace(completed=None))

    def fail(self, event: Event[FileCall], stop: Stop, error: int) -> None:
        """End a waiting call with that `errno`."""
        self.prevent(event)
        if event.op.operation == "sync":
            self.sandbox.decoder.note_sync(stop, event.op, has_worked=False)
        stop.fail(error)

    def pass_by(self, stop: Stop, call: FileCall) -> None:
        """Let a change be made that is no step."""
        self.sandbox.loans.check_call(call)
        self._snapshots.expect(stop, call)
        self.sandbox.let_through(stop, call)

    def excuse(self, seconds: float) -> None:
        """They do not count towards the time limit."""
        self._overhead += seconds

    def finish(self) -> None:
        """End the command here, as if it had exited."""
        self.running.clear()
        self.sandbox.supervisor.end()

    def kill(self, service: str = "") -> None:
        """`kill -9` the whole process tree of a service, or of the command."""
        if not service:
            self._killed = {actor: result._replace(killed=True) for actor, result in self._results().items()}
        self.sandbox.supervisor.end(self.services.family(service))

    def process_of(self, actor: Actor) -> Process:
        return self.services[actor.service].process if actor.service else self.commands[Actor(copy=actor.copy)]

    @property
    def _is_recording(self) -> bool:
        return self._calls < self.tap.snapshots

    def _start(self, commands: Sequence[Command]) -> Sequence[Command]:
        start = Start(self.attempt)
        self._arm(Actor(), start)
        for observer in reversed(self.observers):
            commands = [observer.on_start(self, command) for command in commands]
        changes = self._snapshots.first(self._recorded()) if self._is_recording else None
        self.history.record(self.phase, start, changes=changes)
        self._began = time.monotonic()
        for name in sorted(self.tap.victims & self.services.keys()):
            self._take_over(name)
            self.services[name].on_spawn = partial(self._take_over, name, is_restarted=True)
        for command in commands:
            terminal = self.new_terminal() if self.new_terminal else None
            text = terminal.wrap(command.text) if terminal else command.text
            actor = Actor(copy=command.copy)
            process = self.commands[actor] = self.spawn(actor, text, command.env)
            self.running.append(actor)
            if terminal:
                self.terminals[actor] = terminal
                terminal.attach(process)
        return commands

    def _take_over(self, service: str, is_restarted: bool = False) -> None:
        self.tapped.append((Actor(service), process := self.services[service].process))
        process.on_stop = process.stops.append
        if is_restarted:
            self._restarted.add(service)

    def _recorded(self) -> State:
        return {path: entry for event in self.history for path, entry in (event.changes or {}).items()}

    def _await_exits(self, limit: float) -> bool:
        """Whether it hangs."""
        while self.scheduler.is_busy(self) and not self._killed:
            left = self._began + limit + self._overhead - time.monotonic()
            self._serve(left)
            if left <= 0 or any(self.terminals[actor].is_stuck() for actor in self.running if self.terminals):
                break
        return bool(self.running) and not self._killed

    def _outwait_children(self) -> tuple[str, ...]:
        """The command lines of those that stay."""
        supervisor = self.sandbox.supervisor
        while supervisor.has_commands() and not self._killed:
            self._serve(0.02)
            waited = time.monotonic() - max(process.exited_at for process in self.commands.values())
            left = supervisor.members(COMMANDS) if waited > IDLE_GRACE else []
            if left and (proc.rest_mark(left) or waited > BUSY_GRACE):
                return tuple(filter(None, map(proc.command_line, left)))
        return ()

    def _serve(self, seconds: float) -> None:
        for observer in self.observers:
            seconds = min(seconds, observer.tick)
        if any(self.commands[actor].status is not None for actor in self.running):
            seconds = 0  # It was seen to exit while a step was taken, and nothing else may wake us.
        self.sandbox.supervisor.wait(
            min(seconds, self.scheduler.patience, _TERMINAL_TICK if self.terminals else seconds)
        )
        for actor in [actor for actor in self.running if self.commands[actor].status is not None]:
            self.running.remove(actor)
            self._note_output(actor)
            self.history.record(self.phase, Exit(self.commands[actor].status or 0), actor)
        if self.tapped and self.services:
            self.sandbox.supervisor.wait(0)  # A request that was sent before a call must be seen before it.
        if self.tapped:
            began = time.monotonic()
            while not self._killed and (step := self.scheduler.pick(self)):
                self._take(step)
            self._overhead += time.monotonic() - began if self.scheduler.is_transparent else 0
        if not self._killed:
            for observer in self.observers:
                observer.on_tick(self)
            for actor, terminal in self.terminals.items():
                if terminal.is_prompting():
                    self._on_prompt(actor, terminal)

    def _take(self, step: Step) -> None:
        actor, stop, calls = step
        if self._calls >= MAX_POINTS:
            raise NoEvidence(f"`{self.phase}` passed the limit of {MAX_POINTS:,} file operations; give it less work")
        self._note_output(actor)
        phase = RESTART if actor.service in self._restarted else self.phase
        for call in calls:
            changes = self._snapshots.before(stop) if self._is_recording else None
            event = self.history.record(phase, call, actor, changes)
            self._calls += 1
            self.sandbox.loans.check_call(call)
            self._snapshots.expect(stop, call)
            if call.operation == "write" and not call.is_unnamed:
                self.sandbox.supervisor.check_buffering(stop)
            if phase == RESTART:
                continue
            self._arm(actor, call)
            for observer in self.observers:
                if observer.on_call(self, event, stop):
                    self._calls -= len(self.history) == event.invoked  # It may have been dropped.
                    return
        self.sandbox.let_through(stop, calls[-1])

    def _withholds(self, link: Link, exchange: Exchange) -> bool:
        link.caller = link.caller or self.services.caller(link, self.commands)
        return self.scheduler.withholds(self, link.caller, link, exchange)

    def _on_exchange(self, link: Link, exchange: Exchange) -> None:
        actor = link.caller = link.caller or self.services.caller(link, self.commands)
        if len(self._messages) >= MAX_EXCHANGES:
            if not actor.service:  # That of a service may carry the points of a later command.
                link.stop_framing()
        else:
            if len(self._messages) < _ORDERED:
                self._note_output(actor)
            changes = self._snapshots.between() if self._calls and self._is_recording else None
            event = self.history.record(self.phase, exchange.message(time.monotonic() - self._began), actor, changes)
            self._messages.append((event, exchange))
            exchange.clock, exchange.is_recorded = self.history.__len__, True
            self._arm(actor, event.op)
            for observer in self.observers:
                observer.on_exchange(self, event, link, exchange)

    def _on_prompt(self, actor: Actor, terminal: Terminal) -> None:
        self._note_output(actor)
        self.reach(Prompt(terminal.dialogue[terminal.asked][0]), actor)
        if not any(observer.on_prompt(self, terminal) for observer in self.observers):
            terminal.answer()

    def _arm(self, actor: Actor, op: object) -> None:
        if self.armed and (seen := self._namer.name(actor, op)):
            while self.armed and self._namer.has_reached(self.armed[0][0], seen):
                self.observers.insert(self._watchers, self.armed.popleft()[1])

    def _note_output(self, actor: Actor) -> None:
        if process := self.commands.get(actor := Actor("", actor.copy)):
            process.drain()
            out, err = self._printed.get(actor, (0, 0))
            if len(process.stdout) > out or len(process.stderr) > err:
                self._printed[actor] = len(process.stdout), len(process.stderr)
                self.history.record(self.phase, Output(bytes(process.stdout[out:]), bytes(process.stderr[err:])), actor)

    def _results(self) -> dict[Actor, Result]:
        results = {}
        for actor, process in self.commands.items():
            self._note_output(actor)
            status, output = process.status, (bytes(process.stdout), bytes(process.stderr))
            signalled = process.signalled or status is None
            results[actor] = Result(KILLED if status is None else status, *output, signalled=signalled)
        return results

    def _let_go(self) -> frozenset[str]:
        """End what faults do to the links, and say which services were contacted."""
        for service in self.services.values():
            service.proxy.open_gate()
        self.scheduler.let_go(self)
        for _, process in self.tapped:
            process.on_stop = self.sandbox.let_pass
            while process.stops:
                process.on_stop(process.stops.popleft())
        for terminal in self.terminals.values():
            terminal.close()
        for service in self.services.values():
            service.on_spawn = None
            service.proxy.disarm()
        for event, exchange in self._messages:
            self.history.amend(event._replace(op=exchange.message(event.op.began), completed=exchange.answered_at))
        return frozenset(name for name, service in self.services.items() if service.proxy.was_contacted)


def run_alone(sandbox: Sandbox, command: str, env: Mapping[str, str], limit: float) -> Result:
    """Run a command that is no part of a trial's history."""
    return Execution(sandbox, History(), "setup").run([Command(command, env)], limit)
