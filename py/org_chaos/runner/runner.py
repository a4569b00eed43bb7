"""One trial, phase by phase."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.effects import Rerun
from org_chaos.core.history import RESTART, History, Outage, Phase, Result, Start
from org_chaos.core.plan import Injection, Plan
from org_chaos.core.state import State
from org_chaos.core.trial import Tap, Trial
from org_chaos.runner.execution import Armed, Execution
from org_chaos.runner.fixture import Fixture
from org_chaos.runner.observer import Command, Injector, Observer
from org_chaos.runner.passed_checks import PassedChecks
from org_chaos.runner.readings import Readings
from org_chaos.runner.scheduler import Scheduler
from org_chaos.runner.services import Services
from org_chaos.runner.workload import Workload


class Restart(NamedTuple):
    """In a history: the services that had died are ready again."""

    seconds: float


class Runner:
    """`run` takes a trial as far as its last fault. `recover` and `check` then go on with that same trial."""

    trial: Trial

    def __init__(self, fixture: Fixture, injector: Callable[[Injection], Injector]) -> None:
        self.fixture, self.sandbox, self.services = fixture, fixture.sandbox, fixture.services
        self.experiment, self._injector = fixture.experiment, injector
        self._workload, self._plan, self._armed = Workload(), Plan(), Armed()
        self._observers: Sequence[Observer] = ()
        self._passed, self._is_hasty = PassedChecks(self.sandbox), False

    def run(self, workload: Workload, plan: Plan, tap: Tap = Tap(), observers: Sequence[Observer] = ()) -> Trial:
        self._workload, self._plan, self._observers = workload, plan, observers
        self.fixture.watch(tap)
        self._armed = deque((injection.trigger, self._injector(injection)) for injection in plan.injections)
        try:
            workload.perform(self, plan)
            return self._after_run()
        finally:
            self._armed, self._observers = Armed(), ()

    def resume(self, trial: Trial, files: State) -> Trial:
        """Go on with a trial whose last fault has left these files. No service may be part of it."""
        self.sandbox.reset(trial.floor, files)
        return self.take_over(trial)

    def take_over(self, trial: Trial) -> Trial:
        """Go on with a trial whose last fault has left all as it is now."""
        self.trial, self.fixture.floor, self.fixture.variables = trial, trial.floor, trial.variables
        return self._after_run()

    @contextmanager
    def hastily(self) -> Iterator[None]:
        """With short cuts that may only suggest a fracture: byte code is lent, and a state is checked only once."""
        self._is_hasty = self.sandbox.bytecode.is_on = not self.fixture.is_plain
        try:
            yield
        finally:
            self._is_hasty = self.sandbox.bytecode.is_on = False

    def set_up(self, variables: Mapping[str, str], anew: bool = False) -> None:
        """Begin the history, with the files and services as `setup` leaves them."""
        self.fixture.variables = variables
        self.begin()  # Even if `setup` fails, there is a trial to record that in.
        self.fixture.reset(anew)
        self.begin()

    def begin(self) -> None:
        """Begin the history, with the fixture as it is."""
        self.trial = Trial(self._plan, History(), self.fixture.floor, self.experiment.success)
        self.trial.tap, self.trial.variables = self.fixture.tap, self.fixture.variables
        self.trial.portless = frozenset(name for name, service in self.services.items() if not service.has_port)

    def work(self, *commands: Command, scheduler: Scheduler | None = None, also: Observer | None = None) -> Result:
        """Start `run` once, or these commands together in its place."""
        execution = self._attacked("run")
        execution.scheduler = scheduler or execution.scheduler
        execution.observers += [also] if also else []
        if self.experiment.dialogue:
            from org_chaos.process.terminal import Terminal  # It loads pexpect.

            execution.new_terminal = partial(Terminal, self.sandbox.supervisor, self.experiment.dialogue)
        return self._execute(execution, commands or [Command(self.experiment.run, self.fixture.env)])

    def recover(self) -> None:
        """Start again the services that have died, then run `recover`. What that starts lasts until the check ends."""
        if self.revive() and (command := self.experiment.recover):
            # Its events are the points of a further fault, if there may be one.
            if 0 < self.trial.plan.depth < self.experiment.depth:
                self._execute(self._attacked("recover"), [self._informed(command)], lingers=True)
            else:
                self._ask("recover", self._informed(command))
        if self.trial.plan == Plan():
            self.trial.recovered = self.sandbox.disk.delta()

    def check(self) -> None:
        if not self.experiment.check:
            return
        history, state = self.trial.history, self._passed.state(self.trial) if self._is_hasty else None
        for event in self._passed.get(state, ()):
            history.record(event.phase, event.op, event.actor)
        if state not in self._passed:
            begin, result = len(history), self._ask("check", self._informed(self.experiment.check))
            if state and not result.status and not result.hung:
                self._passed[state] = history.between(begin)

    def ask(self, phase: Phase, command: str) -> Result:
        """Run a checker's own command, which no fault meets."""
        return self._ask(phase, Command(command, self.fixture.env))

    def record(self, op: object, phase: Phase = "run") -> None:
        self.trial.history.record(phase, op)

    def own_changes(self) -> State:
        """Since `setup`. Beside services, which manage their own files, only those that a command was seen at."""
        changes = self.sandbox.disk.delta()
        if not self.services:
            return changes
        calls = (event.op for event in self.trial.history.of(FileCall) if not event.actor.service)
        named = {path for call in calls if call.operation in CHANGES for path in call.paths}
        return {path: entry for path, entry in changes.items() if path in named}

    def revive(self) -> bool:
        """Whether all services are ready."""
        if self.services and not self.trial.history.count(Outage):
            if outage := self._reviver().revive(self.fixture.limit("ready")):
                self.record(outage, "recover")
            elif (seconds := self.services.reboot_seconds) is not None:
                self.record(Restart(seconds), "recover")
        return not self.trial.history.count(Outage)

    def _reviver(self) -> Execution | Services:
        """What a victim writes and syncs as it starts matters only to a fault that may still follow."""
        trial = self.trial
        may_follow = self._armed or 0 < trial.plan.depth < self.experiment.depth
        if not may_follow or trial.tap.victims.isdisjoint(self.services):
            return self.services
        execution = Execution(self.sandbox, trial.history, RESTART, self.services)
        execution.attempt, execution.tap = self._attempt(RESTART), trial.tap
        return execution

    def _after_run(self) -> Trial:
        """Start `run` again as long as a fault asks for that, and `recover` as long as one waits in it."""
        trial = self.trial
        while trial.in_last_run(Rerun) and not trial.run.hung and self.revive():
            self._workload.repeat(self)
        while self._armed and self._is_due("recover") and self.experiment.recover and self.revive():
            self._execute(self._attacked("recover"), [self._informed(self.experiment.recover)])
        trial.left, trial.left_at = self.sandbox.disk.delta(), len(trial.history)
        return trial

    def _is_due(self, phase: Phase) -> bool:
        has_hung = any(event.op.hung for event in self.trial.history.of(Result))
        return self._armed[0][0][:2] == (phase, self._attempt(phase)) and not has_hung

    def _attempt(self, phase: Phase) -> int:
        return len(self.trial.history.of(Start, phase)) + 1

    def _attacked(self, phase: Phase) -> Execution:
        execution = Execution(self.sandbox, self.trial.history, phase, self.services)
        execution.attempt, execution.tap, execution.armed = self._attempt(phase), self.trial.tap, self._armed
        execution.observers += [Readings()] if "" in execution.tap.clocks & execution.tap.victims else []
        execution.observers += self._observers
        return execution

    def _execute(self, execution: Execution, commands: Sequence[Command], lingers: bool = False) -> Result:
        result = execution.run(commands, self.fixture.limit(execution.phase), lingers)
        self.trial.mapped |= self.sandbox.disk.mapped
        self.services.settle()
        for observer in reversed(execution.observers):
            observer.on_end(execution)
        return result

    def _ask(self, phase: Phase, command: Command) -> Result:
        execution = Execution(self.sandbox, self.trial.history, phase)
        execution.attempt = self._attempt(phase)
        return execution.run([command], self.fixture.limit(phase), lingers=True)

    def _informed(self, command: str) -> Command:
        """With the variables that tell what became of `run`."""
        run, aside = self.trial.run, self.sandbox.put_aside
        told = {"CHAOS_STDOUT": aside("stdout", run.stdout), "CHAOS_STDERR": aside("stderr", run.stderr)}
        told |= {f"CHAOS_EXIT_{number}": str(copy.status) for number, copy in self.trial.copies.items()}
        return Command(command, self.fixture.env | told | {"CHAOS_EXIT": str(run.status)})
