"""A scheduler that lets the threads of a process take their steps in an order that they seldom take by themselves."""

import random
import time

from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer
from org_chaos.runner.scheduler import Scheduler, Step
from org_chaos.syscalls import proc
from org_chaos.syscalls.seccomp import Stop

_DELAYS = (0, 0.005, 0.015)  # Seconds.
_MOST_DELAYS = 20


class Shuffler(Scheduler, Observer):
    """Delay injection: a thread that takes over from another may wait first, while the one at work goes on.

    Invariant: every wait ends by itself, so each order is one that a busy machine could have given.
    """

    patience = 0.002

    def __init__(self, seed: int) -> None:
        self._chance, self._delays = random.Random(seed), 0
        self._at_work = 0
        self._due: dict[int, float] = {}  # By the key of a stop.

    def on_start(self, execution: Execution, command: Command) -> Command:
        execution.scheduler = self
        return command

    def pick(self, execution: Execution) -> Step | None:
        held = [(process, stop) for _, process in execution.tapped for stop in process.stops if self._must_wait(stop)]
        for process, stop in held:
            process.stops.remove(stop)
        step = super().pick(execution)
        for process, stop in held:
            process.stops.append(stop)
        self._at_work = step.actor.thread if step else self._at_work
        return step

    def _must_wait(self, stop: Stop) -> bool:
        if stop.key not in self._due:
            if stop.thread == self._at_work or self._delays >= _MOST_DELAYS or not proc.threads(stop.thread)[1:]:
                return False
            self._due[stop.key], self._delays = time.monotonic() + self._chance.choice(_DELAYS), self._delays + 1
        return time.monotonic() < self._due[stop.key]
