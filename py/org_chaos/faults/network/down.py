"""`down`: a service is not there."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.effects import (
    Injected,
    Unanswered,
)
from org_chaos.core.message import Message
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Trial
from org_chaos.faults.fault import Point
from org_chaos.faults.network.absences import Restarted, Unreachable
from org_chaos.faults.network.service_fault import ServiceFault
from org_chaos.net.link import Toxic
from org_chaos.runner.observer import Command, Injector
from org_chaos.runner.service import Service
from org_chaos.runner.workload import Workload
from org_chaos.spec.keys import SECONDS, Key
from org_chaos.words import duration, listing

if TYPE_CHECKING:
    from random import Random

    from org_chaos.faults.nemesis import Nemesis
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_LEAST_WATCH, _PAUSE = 0.5, 0.01  # Seconds.


class Absence(NamedTuple):
    service: str
    seconds: float | None = None  # From the start of the command.


class Down(ServiceFault[Absence]):
    summary = "The service refuses connections, and those that were open are reset. One with no port is killed."
    seconds = Key(
        "seconds", SECONDS, "How long it stays down after `run` would first need it. Left out, until `run` ends."
    )
    strikes_clients = True

    def points(self, recording: Recording) -> Iterator[Point[Absence]]:
        for start, result in recording.starts():
            later = [event.op for event in recording.history.of(Message) if event.invoked > start.invoked]
            for name in (name for name in self.targets if name in result.contacted | recording.trial.portless):
                first_need = next((message.began for message in later if message.service == name), 0)
                yield Point(start, [Absence(name, first_need + self.seconds if self.seconds else None)])

    def require_points(self, runner: Runner, control: Recording) -> None:
        super().require_points(runner, control)
        names = [name for name in self.targets if name in control.trial.portless]
        if control.trial.run.contacted.isdisjoint(self.targets) and not any(
            self._is_used(runner, control.trial, name) for name in names
        ):
            raise self.no_point(
                f"{listing(names)} {'sleeps' if len(names) == 1 else 'sleep'} through `run`, "
                "which does the same either way; let `run` use a service"
            )

    def injector(self, runner: Runner, action: Absence) -> Injector:
        how_long = f" for {duration(self.seconds)}" if self.seconds else ""
        return _Refusal(runner.services[action.service], action.seconds, f"{action.service} is down{how_long}")

    def nemeses(self, runner: Runner, random: Random) -> list[Nemesis]:
        services = (runner.services[name] for name in self.targets)
        return [Unreachable(service) if service.has_port else Restarted(service) for service in services]

    def _is_used(self, runner: Runner, control: Trial, name: str) -> bool:
        """No proxy sees the use of a service with no port. But to be used, it must either wake or be missed."""
        if _wakes(runner, runner.services[name]):
            return True
        without = runner.run(Workload(), Plan(), control.tap, [self.injector(runner, Absence(name))])
        return _conduct(without) != _conduct(control)


def _wakes(runner: Runner, service: Service) -> bool:
    """During `run`, or in the time for which `recover` and `check` may have waited for its work."""
    Workload().set_up(runner)
    runner.services.settle()
    if not (mark := service.rest_mark()):
        return True
    runner.work()
    waited = runner.fixture.usual.get("recover", 0) + runner.fixture.usual.get("check", 0)
    deadline = time.monotonic() + max(2 * waited, _LEAST_WATCH)
    while service.rest_mark() == mark and time.monotonic() < deadline:
        runner.sandbox.supervisor.wait(_PAUSE)
    return service.rest_mark() != mark


def _conduct(trial: Trial) -> tuple[object, ...]:
    return trial.run.status, trial.run.hung, trial.run.output, [event.op for event in trial.history.of(FileCall)]


class _Refusal(Injector, Toxic):
    def __init__(self, service: Service, seconds: float | None, title: str) -> None:
        self._service, self._seconds, self._title, self._is_over = service, seconds, title, False

    def on_start(self, execution: Execution, command: Command) -> Command:
        service = self._service
        (service.proxy.close if service.has_port else service.kill)()
        service.proxy.toxics.insert(0, self)
        if self._seconds:
            execution.sandbox.supervisor.later(self._seconds, self._come_back)
        execution.record(Injected(Unanswered(service.name), self._title, (self._title,)))
        return command

    def _come_back(self) -> None:
        if not self._is_over:
            (self._service.proxy.open if self._service.has_port else self._service.restart)()

    def release(self) -> None:
        if self._service.has_port:  # One that was killed is started again like any that has died.
            self._come_back()
        self._is_over = True
