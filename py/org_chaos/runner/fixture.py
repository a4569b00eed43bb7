"""What every trial of an experiment starts from: its environment, its services, and the files that `setup` leaves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from org_chaos.core.errors import Unprepared
from org_chaos.core.state import Entry, State
from org_chaos.core.trial import Tap
from org_chaos.runner.execution import run_alone
from org_chaos.runner.scheduler import file_rules
from org_chaos.runner.services import Services
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import Experiment, ServiceSpec
from org_chaos.words import clip, duration

# Without a `timeout`: the limit for a command that has no control to compare with, and those derived from a control.
_CONTROL_LIMIT, _PATIENCE, _LEAST_LIMIT = 600.0, 10, 10.0
_SLOW_START_LIMIT, _LEAST_TO_START = 60.0, 5.0  # For `recover` too.

_HINTS = {
    "Read-only file system": "commands may write only inside the trial and `writable`",
    "Permission denied": "commands have no special rights, and may write only inside the trial and `writable`",
    "Interrupted system call": "a signal that a program catches can interrupt a call that org-chaos is watching",
    "Invalid cross-device link": "in a trial, the project, HOME and TMPDIR are separate file systems",
    "Function not implemented": "io_uring is reported as absent, because no fault could reach its work",
    "Network is unreachable": "commands have no network without `network = true`",
}
_STRAYED = (
    "a command tried to use the real project, which under Landlock is not where the copy is: "
    "use relative paths, name the source folder of an editable install in `env` as PYTHONPATH, or install bubblewrap"
)


class Prepared(NamedTuple):
    """What need not be done again for each trial."""

    base: State  # The files once each `init` has run.
    late_inits: frozenset[str]  # Services whose `init` needs an earlier service.
    init_variables: Mapping[str, str]  # What the workload had added to the environment then.
    floor: State  # The files after the latest `setup`.
    variables: Mapping[str, str] | None  # What the workload had added to its environment; None if it has not run.


class Fixture:
    def __init__(
        self, sandbox: Sandbox, experiment: Experiment, env: Mapping[str, str], is_plain: bool = False
    ) -> None:
        self.sandbox, self.experiment = sandbox, experiment
        self.is_plain = is_plain  # Each trial really runs `setup` and `run`; none is restored or rebuilt.
        self.services = Services(sandbox, experiment.services)
        sandbox.supervisor.detour = self.services.router
        layout = sandbox.layout
        places = {"HOME": f"{layout.tree}/home", "TMPDIR": f"{layout.tree}/tmp", "PWD": layout.working_folder}
        self.plain_env = places | dict(env) | self.services.variables
        self.variables: Mapping[str, str] = {}  # What the workload adds for all commands.
        self.tap = Tap()  # For the services that start from now on.
        self.code: State = {}  # Over the project's own files.
        self.prepared: Prepared | None = None
        self.floor: State = {}
        self.is_standing = False  # The services are still as the latest `setup` has left them.
        self.usual: Mapping[str, float] = {}  # Seconds that each command took in the control.

    @property
    def env(self) -> dict[str, str]:
        return {**self.plain_env, **self.variables}

    def limit(self, command: str) -> float:
        timeout = self.experiment.timeout
        if command == "ready":
            return max(timeout or _SLOW_START_LIMIT, _LEAST_TO_START)
        if timeout or command not in self.usual:
            return timeout or _CONTROL_LIMIT
        return max(_PATIENCE * self.usual[command], _SLOW_START_LIMIT if command == "recover" else _LEAST_LIMIT)

    def on_top_of(self, code: State) -> "Fixture":
        """The same experiment, on another version of the project."""
        other = Fixture(self.sandbox, self.experiment, self.plain_env, self.is_plain)
        other.code = code
        return other

    def watch(self, tap: Tap) -> None:
        """For the trial that is about to begin."""
        self.tap, supervisor = tap, self.sandbox.supervisor
        supervisor.clocks = {}
        for victim in tap.clocks:
            from org_chaos.syscalls.wall_clock import WallClock

            supervisor.clocks[self.services.family(victim)] = WallClock()

    def reset(self, anew: bool = False) -> None:
        """Bring about the state after `setup`. `anew` really runs it again, as services always make it."""
        known = self.prepared
        if self.is_standing:
            self.sandbox.supervisor.end()
            self.sandbox.disk.restore(self.floor, {})
            return
        if known and known.variables == self.variables and not (self.services or anew or self.is_plain):
            self.floor = known.floor
            self.sandbox.reset(self.floor, {})
            return
        known = self.bare()
        if self.experiment.setup:
            self._prepare("`setup`", self.experiment.setup, self.env, self.limit("setup"))
            self.services.settle()
        self.floor = self.sandbox.disk.settle()
        self.prepared = known._replace(floor=self.floor, variables=self.variables)

    @property
    def is_restoring(self) -> bool:
        """Whether the next trial would start from a restored state, in place of a real `setup`."""
        return bool(self.prepared and self.experiment.setup) and not self.services and not self.is_plain

    @contextmanager
    def plainly(self) -> Iterator[None]:
        """Later trials start from the same files as earlier ones, whatever `setup` leaves meanwhile."""
        usual, self.is_plain = (self.prepared, self.is_plain), True
        try:
            yield
        finally:
            self.prepared, self.is_plain = usual

    def resume(self, files: State) -> None:
        """These files in place of `init` and `setup`. A service may fail to start on them."""
        self.sandbox.reset(files, {})
        self.sandbox.supervisor.detour = self.services.router
        for specs in self._waves():
            for spec in specs:
                self.services[spec.name].launch(self.env, ())
            for spec in specs:
                self.services[spec.name].await_ready(self.limit("ready"))
        self.floor = self.sandbox.disk.settle()

    def bare(self) -> Prepared:
        """The services have started, and nothing else has happened."""
        has_init = any(spec.init for spec in self.experiment.services)
        if not self.prepared or (has_init and self.prepared.init_variables != self.variables):
            self.prepared = self._initialised()
        self.sandbox.reset(self.prepared.base, {})
        self.sandbox.supervisor.detour = self.services.router
        for specs in self._waves():
            for spec in (spec for spec in specs if spec.name in self.prepared.late_inits):
                self._initialise(spec)
            for spec in specs:
                self.services[spec.name].launch(self.env, file_rules(self.tap, spec.name))
            for service in (self.services[spec.name] for spec in specs):
                if outage := service.await_ready(self.limit("ready")):
                    has_left = service.process.status == 0 and not outage.is_hang
                    stays = "; `start` must stay in the foreground" * has_left
                    raise Unprepared(outage.summary + self.last_words(outage.log, lines=3) + stays)
        return self.prepared

    def _waves(self) -> list[list[ServiceSpec]]:
        """The nodes of a cluster start together, and all else in turn."""
        return [list(specs) for _, specs in groupby(self.experiment.services, lambda spec: spec.cluster or spec)]

    def before(self, path: str) -> Entry | None:
        return self.sandbox.disk.entry(path, self.floor)

    def _initialised(self) -> Prepared:
        base, late = self.code, set()
        for place, spec in enumerate(self.experiment.services):
            self.sandbox.reset(base, {})
            try:
                self._initialise(spec)
                base = self.sandbox.disk.settle()
            except Unprepared:
                if not place:
                    raise
                late.add(spec.name)
        return Prepared(base, frozenset(late), self.variables, base, None)

    def _initialise(self, spec: ServiceSpec) -> None:
        if spec.init:
            env = self.env | self.services[spec.name].own_variables
            self._prepare(f"`init` of {spec.name}", spec.init, env, max(self.limit("init"), _SLOW_START_LIMIT))

    def _prepare(self, name: str, command: str, env: dict[str, str], limit: float) -> None:
        done = run_alone(self.sandbox, command, env, limit)
        if done.hung or done.status:
            what = f"has not ended after {duration(done.seconds)}" if done.hung else f"exits with {done.status}"
            raise Unprepared(f"{name} {what}{self.last_words(done.output)}")

    def last_words(self, output: str, lines: int = 1) -> str:
        """For the end of a reason."""
        last = " | ".join(clip(line, 200) for line in self.as_shown(output).strip().splitlines()[-lines:])
        hint = next((f"; {hint}" for symptom, hint in _HINTS.items() if symptom in output), "")
        hint = self.stray_hint(output) or hint
        return f" ({last}){hint}" if last else ""

    def stray_hint(self, output: str) -> str:
        """For the end of a reason, if Landlock has kept a command from the real project."""
        layout = self.sandbox.layout
        refusals = (line for line in output.splitlines() if "permission denied" in line.lower())
        has_strayed = layout.confinement == "landlock" and any(f"{layout.project}/" in line for line in refusals)
        return f"; {_STRAYED}" if has_strayed else ""

    def as_shown(self, text: str) -> str:
        return self.services.as_shown(self.sandbox.as_shown(text))
