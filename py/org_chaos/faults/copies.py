"""What `race` and `load` share: several copies of `run`, whose control is one after another."""

from typing import Any

from org_chaos.faults.fault import Fault
from org_chaos.runner.record import Run, Step
from org_chaos.spec.keys import COMMAND, Key

WITH = Key("with", COMMAND, "Another command, which the last copy runs in place of `run`.")


class CopiesFault(Fault):
    may_heal = False

    @property
    def control_kind(self) -> str:  # type: ignore[override]
        return f"in turn: {self.settings['copies']} {self.settings['with']}"

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        if keys.get("atomic"):
            return f"{cls.kind} cannot be judged by `atomic`, because copies have no one result; state a `check`"
        if keys.get("dialogue"):
            return f"{cls.kind} cannot share one `dialogue` among copies; pipe the answers in instead"
        return None

    def undisturbed(self) -> Run:
        self.stage.reset()
        runs = [self.stage.run(env=env, command=command) for command, env in self.commands()]
        return self.together(runs, [], sum(run.seconds for run in runs))

    def commands(self) -> list[tuple[str, dict[str, str]]]:
        run = self.stage.experiment.run
        commands = [run] * (self.settings["copies"] - 1) + [self.settings["with"] or run]
        return [(command, self.stage.env | {"CHAOS_COPY": str(n)}) for n, command in enumerate(commands, 1)]

    def together(self, runs: list[Run], steps: list[Step], seconds: float) -> Run:
        self.stage.services.settle()
        status = next((run for run in runs if run.status not in self.stage.experiment.success), runs[0]).status
        whole = Run(status, seconds, hung=any(run.hung for run in runs))
        whole.stdout, whole.stderr = b"".join(run.stdout for run in runs), b"".join(run.stderr for run in runs)
        whole.steps, whole.copies = steps, tuple(runs)
        return whole
