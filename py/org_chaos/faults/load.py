"""`load`: a crowd."""

from org_chaos.faults.copies import WITH, CopiesFault
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.runner.crowd import run_at_once
from org_chaos.runner.record import Run
from org_chaos.spec.keys import Key, whole_number

ROUNDS = 3  # Nobody chooses the order, so one round may be lucky.


class Load(CopiesFault):
    kind = "load"
    summary = f"Many copies of `run` at once, unscheduled, {ROUNDS} times."
    keys = (Key("copies", whole_number(2, 500), "How many run at once.", 20), WITH)

    def sweep(self, control: Run) -> Sweep:
        return Sweep([Case(1, variant=number) for number in range(ROUNDS)], 1, ("orders that `load` did not meet",))

    def provoke(self, control: Run, case: Case) -> Trial:
        self.stage.reset()
        runs = run_at_once(self.stage.sandbox.supervisor, self.commands(), self.stage.limit("run"))
        action = f"{self.settings['copies']} copies run at once"
        return Trial(self.together(runs, [], 0), action, prelude=[action])

    def pin(self, case: Case) -> dict[str, int]:
        return {}
