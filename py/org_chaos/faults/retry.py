"""`retry`: whoever started the program does not know how far it got, and starts it again."""

from org_chaos.faults.crash import Crash
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.runner.attack import Watching
from org_chaos.runner.record import Run


class Retry(Crash):
    kind = "retry"
    summary = "`run` is killed at each point, or finishes, and is then run again. The check sees both outputs."
    runs_again = True

    def points(self, control: Run, after_exit: bool, needs_change: bool = True) -> list[Case]:
        if control.contacted and not self.settings["path"] and not self.settings["target"]:
            # Its effect may be all in a service, where a second run can double it.
            return [Case(step + 1, step) for step in range(len(control.steps) + 1)]
        return super().points(control, after_exit, needs_change)

    def sweep(self, control: Run) -> Sweep:
        sweep = super().sweep(control)
        if control.contacted and not self.settings["target"]:
            return sweep._replace(gaps=(*sweep.gaps, "a retry after `run` is killed at an exchange with a service"))
        return sweep

    def provoke(self, control: Run, case: Case) -> Trial:
        return self._again(super().provoke(control, case))

    def recall(self, control: Run, case: Case) -> Trial:
        return self._again(super().recall(control, case))

    def _again(self, first: Trial) -> Trial:
        if self.stage.services.revive(self.stage.limit("ready")):
            return first
        run = first.run.followed_by(self.stage.run(Watching()))
        ending = first.action if first.cut_short or self.stage.target else "`run` finishes"
        marks = {len(first.run.steps): f"{ending}, and `run` is started again"}
        return first._replace(run=run, action=f"{ending}, then a second run", blows=[], marks=marks, cut_short=False)
