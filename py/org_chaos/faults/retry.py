"""`retry`: whoever started the program does not know how far it got, and starts it again."""

from org_chaos.faults.crash import Crash
from org_chaos.faults.fault import Case, Trial
from org_chaos.lab.attack import Watching
from org_chaos.lab.record import Run


class Retry(Crash):
    kind = "retry"
    summary = "`run` is killed at each point, or finishes, and is then run again. The check sees both outputs."
    runs_again = True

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
