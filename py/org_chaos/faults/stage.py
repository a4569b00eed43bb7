"""An experiment on a worker's bench: its environment, its time limits and the state that `setup` left."""

from org_chaos.lab.bench import Bench
from org_chaos.lab.execute import Attack, Execution
from org_chaos.lab.record import Run
from org_chaos.lab.state import Entry, State
from org_chaos.plan.experiment import Experiment

# Without a `timeout`: the limit for a command that has no control to compare with, and those derived from a control.
CONTROL_LIMIT = 600.0
PATIENCE = 10
LEAST_LIMIT = {"run": 10.0, "check": 10.0, "recover": 60.0}


class Stage:
    def __init__(self, bench: Bench, experiment: Experiment, env: dict[str, str]) -> None:
        self.bench, self.experiment = bench, experiment
        site = bench.site
        self.env = {"HOME": f"{site.tree}/home", "TMPDIR": f"{site.tree}/tmp", "PWD": site.working_folder} | env
        self.floor: State = {}
        self.usual: dict[str, float] = {}  # Seconds that each command took in the control.

    def limit(self, command: str) -> float:
        if self.experiment.timeout or command not in self.usual:
            return self.experiment.timeout or CONTROL_LIMIT
        return max(PATIENCE * self.usual[command], LEAST_LIMIT[command])

    def reset(self, delta: State | None = None) -> None:
        """Back to the state after `setup`, with `delta` on top."""
        self.bench.reset(self.floor, delta or {})

    def before(self, path: str) -> Entry | None:
        return self.bench.disk.entry(path, self.floor)

    def originals(self, run: Run) -> State:
        """What `setup` left at each path that a recorded run changed."""
        return {path: self.before(path) for changes in run.changes for path in changes}

    def run(
        self, attack: Attack | None = None, env: dict[str, str] | None = None, command: str = "", slowdown: float = 1
    ) -> Run:
        """Run `run`, or a command in its place, on the files as they are."""
        limit = self.limit("run") * (1 if self.experiment.timeout else slowdown)
        execution = Execution(self.bench.rig, attack or Attack(), self.experiment.dialogue)
        return execution.carry_out(command or self.experiment.run, self.env if env is None else env, limit)
