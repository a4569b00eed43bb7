"""One stretch of a round: the clients work, faults begin and heal, and the clients work on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.history import Result
from org_chaos.runner.observer import Command, Observer
from org_chaos.runner.scheduler import Scheduler

if TYPE_CHECKING:
    from org_chaos.faults.nemesis import Nemesis
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.workloads.clients import Clients

_TO_STRIKE, _TO_ANSWER = 5.0, 4.0  # Seconds. The latter, after the last fault, are added to the length of a round.


class Stretch(NamedTuple):
    """On a slow or busy machine it is drawn out, as far as `most` seconds, so that it holds as much work."""

    seconds: float = 0
    operations: float = 0  # That each client starts, on average.
    most: float = 0


class Bout(Observer, Scheduler):
    """It is one start of `run`, whose own command does nothing. The clients keep their own time limits."""

    tick = 0.002

    def __init__(self, runner: Runner, clients: Clients, nemeses: Sequence[Nemesis], calm: Stretch, length: Stretch):
        self._runner, self._clients, self._nemeses, self._calm, self._length = runner, clients, nemeses, calm, length
        self._course: Iterator[bool] | None = None
        self._is_over, self._ticked = False, time.monotonic()

    def fight(self) -> bool:
        """Whether all is ready for another."""
        self._runner.work(Command(":", self._runner.fixture.env), scheduler=self, also=self)
        self._clients.let_go()
        if self._clients.hung_after or not self._runner.revive():
            return False
        if not any(nemesis.ends_work for nemesis in self._nemeses):
            return True
        self._runner.recover()  # The clients may count on it, as they would after a real crash.
        recovery = self._runner.trial.history.last(Result, "recover")
        return not (recovery and (recovery.status or recovery.hung))

    def is_busy(self, execution: Execution) -> bool:
        is_waiting = self._clients.are_waiting and not self._clients.hung_after
        return not self._is_over or is_waiting or bool(execution.running)

    def on_tick(self, execution: Execution) -> None:
        execution.excuse((now := time.monotonic()) - self._ticked)
        self._ticked = now
        self._clients.collect(execution)
        self._course = self._course or self._run(execution)
        if next(self._course, False):
            self._clients.start(execution)
        else:
            self._is_over = True

    def _run(self, execution: Execution) -> Iterator[bool]:
        """It goes on at each tick."""
        clients, nemeses = self._clients, self._nemeses
        clients.read_next()
        yield from self._working(self._calm)
        yield from self._waiting(0, lambda: clients.have_begun)
        yield from self._waiting(0, lambda: clients.have_worked, clients.spec.seconds + 1)
        if not nemeses and clients.have_worked:
            yield from self._waiting(0, lambda: clients.have_read, clients.spec.seconds + _TO_ANSWER)
        if clients.hung_after:
            return
        clients.trouble(bool(nemeses))
        for nemesis in nemeses:
            execution.observers.append(nemesis)
            nemesis.begin(execution)
        yield from self._waiting(0, lambda: all(nemesis.has_struck for nemesis in nemeses), _TO_STRIKE)
        goes_on = not any(nemesis.ends_work for nemesis in nemeses)
        clients.read_next()
        yield from self._working(self._length if goes_on else Stretch())
        for nemesis in nemeses:
            nemesis.heal(execution)
        clients.read_next()
        if goes_on:
            services, limit = execution.services.values(), self._runner.fixture.limit("ready")
            yield from self._waiting(0, lambda: not any(service.is_booting for service in services), limit)
        clients.trouble(False)
        before = clients.progress
        while goes_on and not clients.hung_after and min(map(int.__sub__, clients.progress, before)) < 2:
            yield True

    def _working(self, stretch: Stretch) -> Iterator[bool]:
        clients = self._clients
        goal = clients.started + stretch.operations * clients.spec.clients
        return self._waiting(stretch.seconds, lambda: clients.started >= goal, max(stretch.seconds, stretch.most))

    def _waiting(self, seconds: float, is_done: Callable[[], bool] = lambda: True, most: float = inf) -> Iterator[bool]:
        """For at least so many `seconds`, and then until it is done, or for at `most` so many."""
        began = time.monotonic()
        while not self._clients.hung_after and ((gone := time.monotonic() - began) < seconds or not is_done()):
            if gone > most:
                return
            yield True
