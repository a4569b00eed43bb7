"""`down`: a service is not there."""

import time

from org_chaos.core.errors import NoPoint
from org_chaos.faults.exchanges import TARGET, ServiceFault
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.net.link import Toxic
from org_chaos.runner.record import Run
from org_chaos.runner.service import Service
from org_chaos.spec.keys import SECONDS, Key
from org_chaos.words import duration, listing

_LEAST_WATCH, _PAUSE = 0.5, 0.01  # Seconds.


class _Absence(Toxic):
    def __init__(self, service: Service) -> None:
        self._service, self._is_over = service, False
        if service.has_port:
            service.proxy.close()
        else:
            service.kill()

    def come_back(self) -> None:
        if self._is_over:
            return
        if self._service.has_port:
            self._service.proxy.open()
        else:
            self._service.restart()

    def release(self) -> None:
        if self._service.has_port:  # One that was killed is started again like any that has died.
            self.come_back()
        self._is_over = True


class Down(ServiceFault):
    kind = "down"
    summary = "The service refuses connections, and those that were open are reset. One with no port is killed."
    keys = (
        TARGET,
        Key(
            "seconds", SECONDS, "When it is back, counted from when the control first needs it. Left out, after `run`."
        ),
    )

    def sweep(self, control: Run) -> Sweep:
        targets = self.targets()
        self.stage.reset()  # Only a service that has started shows whether it has a port.
        names = [name for name in targets if name in control.contacted or not self.stage.services[name].has_port]
        if names and control.contacted.isdisjoint(names) and all(self._is_unused(control, name) for name in names):
            raise NoPoint(
                f"down has no point to fire at, because {listing(names)} {'sleeps' if len(names) == 1 else 'sleep'} "
                "through `run`, which does the same either way; let `run` use a service"
            )
        return self.each_of(names)

    def provoke(self, control: Run, case: Case) -> Trial:
        name, seconds = case.variant.service, self.settings["seconds"]
        action = f"{name} is down" + (f" for {duration(seconds)}" if seconds else "")
        return Trial(self._run_without(control, name, seconds), action, prelude=[action])

    def _run_without(self, control: Run, name: str, seconds: float | None = None) -> Run:
        self.stage.reset()
        absence = _Absence(self.stage.services[name])
        if seconds:
            first_need = next((usual.began for usual in control.exchanges if usual.service == name), 0)
            self.stage.sandbox.supervisor.later(first_need + seconds, absence.come_back)
        return self.run_with(control, name, absence)

    def _is_unused(self, control: Run, name: str) -> bool:
        """No proxy sees the use of a service with no port. But to be used, it must either wake or be missed."""
        return not self._wakes(name) and _conduct(self._run_without(control, name)) == _conduct(control)

    def _wakes(self, name: str) -> bool:
        """During `run`, or in the time for which `recover` and `check` may have waited for its work."""
        stage, service = self.stage, self.stage.services[name]
        stage.reset()
        stage.services.settle()
        if not (mark := service.rest_mark()):
            return True
        stage.run()
        waited = stage.usual.get("recover", 0) + stage.usual.get("check", 0)
        deadline = time.monotonic() + max(2 * waited, _LEAST_WATCH)
        while service.rest_mark() == mark and time.monotonic() < deadline:
            stage.sandbox.supervisor.wait(_PAUSE)
        return service.rest_mark() != mark


def _conduct(run: Run) -> tuple[object, ...]:
    return run.status, run.hung, run.output, [step.call for step in run.steps]
