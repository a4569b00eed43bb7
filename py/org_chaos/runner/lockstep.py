"""Running a crowd in lock-step: each lane in turn takes one step, so all have read before any writes."""

from org_chaos.core.calls import FileCall
from org_chaos.runner.execution import Execution
from org_chaos.runner.interleaver import Interleaver, Turn
from org_chaos.runner.lanes import Lane

MAX_STEPS = 50_000  # After so many, the copies go on by themselves.


class LockStep(Interleaver):
    """No order is searched, so a lane that sleeps or waits for a lock simply does so, and misses its turns."""

    silence = 0.0

    def _next(self, execution: Execution) -> Lane | None:
        if mover := min((lane for lane in self._lanes.values() if lane.next), key=self._distance, default=None):
            self.turns.append(Turn(mover.number, (), 0, False, len(execution.history)))
        return mover

    def _concerned(self, execution: Execution) -> list[int]:
        services = (process for service in execution.services.values() for process in service.processes)
        return [*self._processes_of(self._moving), *services]

    def _is_step(self, call: FileCall, thread: int) -> bool:
        return call.operation != "sleep" and len(self.turns) < MAX_STEPS
