"""`crash`: `kill -9` before each change to a file."""

from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.faults.points import FileFault, mapping_gap
from org_chaos.runner.record import Run, Timeline, fingerprints

BLOW = "kill -9"


class Crash(FileFault):
    """The tap holds the program before each change, so the files at each stop of one run are the crash states."""

    kind = "crash"
    summary = "`kill -9` of the whole process tree before each change or sync of a file, and after `run` exits."
    kills = True
    _timeline: Timeline | None = None

    def sweep(self, control: Run) -> Sweep:
        points = self.points(control, after_exit=True)
        states = list(fingerprints(control, self.stage.originals(control)))
        pinned = self.settings["at"]
        distinct: dict[object, Case] = {}
        for case in points:
            distinct.setdefault(case if pinned else (states[case.step], control.moment(case.step)), case)
        return Sweep(list(distinct.values()), len(points), mapping_gap(control))

    def provoke(self, control: Run, case: Case) -> Trial:
        return self.killed(control, case, BLOW)

    def recall(self, control: Run, case: Case) -> Trial:
        if self.stage.services:  # What they hold in memory is in no record.
            return Crash.provoke(self, control, case)
        self._timeline = self._timeline or Timeline(control)
        self.stage.reset(self._timeline.at(case.step))
        return self.as_if_killed(control, case, BLOW)
