"""`race`: copies of the program at once, in every order of their file operations that can differ."""

from typing import Any

from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.orders import leads_from
from org_chaos.faults.points import mapping_gap
from org_chaos.lab.calls import CHANGES, LOCKS
from org_chaos.lab.errors import NoPoint
from org_chaos.lab.record import Run, Step
from org_chaos.lab.scheduler import Scheduler
from org_chaos.plan.keys import COMMAND, Key, pairs, whole_number

_ORDER = pairs("a list of [turn, copy] pairs", whole_number(0).convert, whole_number(1).convert)


class Race(Fault):
    """Each trial names the orders worth trying next, so the search goes from few switches to more."""

    kind = "race"
    summary = "Copies of `run` at once, interleaved at their file operations, reads and locks too."
    keys = (
        Key("copies", whole_number(2, 8), "How many run at once.", 2),
        Key("with", COMMAND, "Another command, which the last copy runs in place of `run`."),
        Key("switches", whole_number(0, 8), "How often a copy that could go on is made to wait, at most.", 2),
        Key("order", _ORDER, "One exact interleaving, as a replay block gives it. That can fracture, but never hold."),
    )

    @property
    def control_kind(self) -> str:  # type: ignore[override]
        return f"in turn: {self.settings['copies']} {self.settings['with']}"

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        if keys.get("atomic"):
            return "race cannot be judged by `atomic`, because copies have no one result; state a `check` instead"
        return (
            "race cannot share one `dialogue` among copies; pipe the answers in instead"
            if keys.get("dialogue")
            else None
        )

    def undisturbed(self) -> Run:
        self.stage.reset()
        runs = [self.stage.run(env=env, command=command) for command, env in self._commands()]
        return self._together(runs, [], sum(run.seconds for run in runs))

    def sweep(self, control: Run) -> Sweep:
        first = Case(1, variant=self.settings["order"] or ())
        in_turn = self.provoke(control, first).run
        if not any(step.call.operation in CHANGES | LOCKS for step in in_turn.steps):
            raise NoPoint("race has no point to fire at, because the copies change no file")
        if self.settings["order"] is not None:
            return Sweep([first], 1, pinned_by="order")
        gaps = (f"races that need more than {self.settings['switches']} switches", *mapping_gap(in_turn))
        return Sweep([first], 1, gaps, grows=True)

    def provoke(self, control: Run, case: Case) -> Trial:
        self.stage.reset()
        # The copies take turns, so each of them may need its own share of the time.
        limit = self.stage.limit("run") * (self.settings["copies"] if self.stage.experiment.timeout else 1)
        scheduler = Scheduler(self.stage.bench.rig, case.variant, limit)
        run = self._together(scheduler.carry_out(self._commands()), scheduler.steps, 0)
        trial = Trial(run, f"{self.settings['copies']} copies run at once")
        if self.settings["order"] is None:
            trial.leads = leads_from(case.variant, scheduler.turns, scheduler.steps, self.settings["switches"])
        return trial

    def pin(self, case: Case) -> dict[str, Any]:
        return {"at": None, "order": [list(pair) for pair in case.variant]}

    def _commands(self) -> list[tuple[str, dict[str, str]]]:
        run = self.stage.experiment.run
        commands = [run] * (self.settings["copies"] - 1) + [self.settings["with"] or run]
        return [(command, self.stage.env | {"CHAOS_COPY": str(n)}) for n, command in enumerate(commands, 1)]

    def _together(self, runs: list[Run], steps: list[Step], seconds: float) -> Run:
        status = next((run for run in runs if run.status not in self.stage.experiment.success), runs[0]).status
        stdout, stderr = b"".join(run.stdout for run in runs), b"".join(run.stderr for run in runs)
        return Run(status, stdout, stderr, seconds, hung=any(run.hung for run in runs), steps=steps, copies=tuple(runs))
