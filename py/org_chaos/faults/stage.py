"""An experiment on a worker's sandbox: its environment, its time limits, its services and what `setup` left."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import CHANGES
from org_chaos.core.errors import NoEvidence
from org_chaos.core.state import Entry, State
from org_chaos.faults.services import Services
from org_chaos.fs.authors import tell_authors_apart
from org_chaos.runner.attack import Attack, Recording, RecordingIfShort
from org_chaos.runner.execution import Execution, file_rules
from org_chaos.runner.record import Run
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import Experiment, ServiceSpec
from org_chaos.words import clip, duration

if TYPE_CHECKING:
    from org_chaos.net.link import Toxic

# Without a `timeout`: the limit for a command that has no control to compare with, and those derived from a control.
CONTROL_LIMIT = 600.0
PATIENCE = 10
LEAST_LIMIT = {"run": 10.0, "check": 10.0, "recover": 60.0}
READY_LIMIT, _LEAST_TO_START = 60.0, 5.0

_HINTS = {
    "Read-only file system": "commands may write only inside the trial and `writable`",
    "Permission denied": "commands have no special rights, and may write only inside the trial and `writable`",
    "Interrupted system call": "a signal that a program catches can interrupt a call that the tap is about to hold",
    "Invalid cross-device link": "in a trial, the project, HOME and TMPDIR are separate file systems",
    "Network is unreachable": "commands have no network without `network = true`",
}
_STRAYED = (
    "a command tried to use the real project, which under Landlock is not where the copy is: "
    "use relative paths, name the source folder of an editable install in `env` as PYTHONPATH, or install bubblewrap"
)


class Unprepared(NoEvidence):
    """A trial did not get as far as `run`."""


class Groundwork(NamedTuple):
    """What need not be done again for each trial."""

    base: State  # The files once each `init` has run.
    late_inits: frozenset[str]  # Services whose `init` needs an earlier service.
    init_variables: dict[str, str]  # What a fault had added to the environment then.
    floor: State  # The files after the latest `setup`.
    variables: dict[str, str] | None  # What a fault had added to its environment; None if it has not run.


class Stage:
    def __init__(self, sandbox: Sandbox, experiment: Experiment, env: dict[str, str], seed: int) -> None:
        self.sandbox, self.experiment, self.seed = sandbox, experiment, seed
        self._code: State = {}  # Over the project's own files.
        self.services = Services(sandbox, experiment.services)
        layout = sandbox.layout
        places = {"HOME": f"{layout.tree}/home", "TMPDIR": f"{layout.tree}/tmp", "PWD": layout.working_folder}
        self._env = places | env | self.services.variables
        self.variables: dict[str, str] = {}  # What a fault adds for all commands, from the next `reset` on.
        self.debugging: dict[str, str] = {}
        self.target: str | None = None  # The service whose calls are tapped in place of those of `run`.
        self.taps_reads = False
        self.groundwork: Groundwork | None = None
        self.floor: State = {}
        self.usual: dict[str, float] = {}  # Seconds that each command took in the control.

    @property
    def env(self) -> dict[str, str]:
        return self._env | self.variables | self.debugging

    def limit(self, command: str) -> float:
        if command == "ready":
            return max(self.experiment.timeout or READY_LIMIT, _LEAST_TO_START)
        if self.experiment.timeout or command not in self.usual:
            return self.experiment.timeout or CONTROL_LIMIT
        return max(PATIENCE * self.usual[command], LEAST_LIMIT[command])

    def on_top_of(self, code: State) -> "Stage":
        """The same experiment, on another version of the project."""
        other = Stage(self.sandbox, self.experiment, self._env, self.seed)
        other._code = code
        return other

    def reset(self, delta: State | None = None, anew: bool = False) -> None:
        """Begin a trial: the state after `setup`, with `delta` on top. `anew` really runs `setup` again."""
        known = self.groundwork
        if known and known.variables == self.variables and not self.services and not anew:
            self.floor = known.floor
            self.sandbox.reset(self.floor, delta or {})
            return
        known = self.bare()
        if self.experiment.setup:
            self._prepare("`setup`", self.experiment.setup, self.env, self.limit("setup"))
            self.services.settle()
        self.floor = self.sandbox.disk.settle()
        self.groundwork = known._replace(floor=self.floor, variables=dict(self.variables))
        if delta:
            self.sandbox.disk.impose(delta)

    def resume(self, files: State) -> None:
        """Begin a trial with these files in place of `init` and `setup`. A service may fail to start on them."""
        self.sandbox.reset(files, {})
        for service in self.services.values():
            service.launch(self.env, (), self.limit("ready"))
        self.floor = self.sandbox.disk.settle()

    def bare(self) -> Groundwork:
        """Begin a trial in which the services have started, and nothing else has happened."""
        has_init = any(spec.init for spec in self.experiment.services)
        if not self.groundwork or (has_init and self.groundwork.init_variables != self.variables):
            self.groundwork = self._initialised()
        self.sandbox.reset(self.groundwork.base, {})
        for spec in self.experiment.services:
            if spec.name in self.groundwork.late_inits:
                self._initialise(spec)
            tap = file_rules(self.taps_reads) if spec.name == self.target else ()
            if trouble := self.services[spec.name].launch(self.env, tap, self.limit("ready")):
                stays = "; `start` must stay in the foreground" * trouble.summary.endswith("exits with 0")
                raise Unprepared(trouble.summary + self.last_words(trouble.log, lines=3) + stays)
        return self.groundwork

    def _initialised(self) -> Groundwork:
        base, late = self._code, set()
        for place, spec in enumerate(self.experiment.services):
            self.sandbox.reset(base, {})
            try:
                self._initialise(spec)
                base = self.sandbox.disk.settle()
            except Unprepared:
                if not place:
                    raise
                late.add(spec.name)
        return Groundwork(base, frozenset(late), dict(self.variables), base, None)

    def _initialise(self, spec: ServiceSpec) -> None:
        if spec.init:
            env = self.env | {"PORT": str(self.services[spec.name].ports.service)}
            self._prepare(f"`init` of {spec.name}", spec.init, env, max(self.limit("init"), READY_LIMIT))

    def _prepare(self, name: str, command: str, env: dict[str, str], limit: float) -> None:
        done = self.sandbox.run(command, env, limit)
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

    def before(self, path: str) -> Entry | None:
        return self.sandbox.disk.entry(path, self.floor)

    def own_changes(self, run: Run) -> State:
        """Since `setup`. Beside services, which manage their own files, only those that `run` was seen at."""
        changes = self.sandbox.disk.delta()
        if not self.services:
            return changes
        named = {path for step in run.steps if step.call.operation in CHANGES for path in step.call.paths}
        return {} if self.target else {path: entry for path, entry in changes.items() if path in named}

    def originals(self, run: Run) -> State:
        """What `setup` left at each path that a recorded run changed."""
        return {path: self.before(path) for changes in run.changes for path in changes}

    def run(
        self,
        attack: Attack | None = None,
        env: dict[str, str] | None = None,
        command: str = "",
        slowdown: float = 1,
        toxics: Mapping[str, "Toxic"] | None = None,
    ) -> Run:
        """Run `run`, or a command in its place, on the files as they are."""
        limit = self.limit("run") * (1 if self.experiment.timeout else slowdown)
        target = self.services[self.target].process if self.target else None
        execution = Execution(self.sandbox.rig, attack or Attack(), self.experiment.dialogue, target)
        with self.services.overheard(execution, toxics or {}):
            run = execution.carry_out(command or self.experiment.run, self.env if env is None else env, limit)
        if self.services:
            tell_authors_apart(run, self.sandbox.disk.mapped)
            self.services.settle()
        return run

    def record(self) -> Run:
        """Begin a trial and run `run` in it, with the files at every step."""
        for recording in (RecordingIfShort(), Recording()):
            recording.sees_reads = self.taps_reads
            self.reset()
            run = self.run(recording)
            if recording.snapshots:
                break
        return run
