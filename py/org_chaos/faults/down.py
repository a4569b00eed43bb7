"""`down`: a service is not there."""

from org_chaos.faults.exchanges import TARGET, ServiceFault
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.lab.proxy.link import Meddler
from org_chaos.lab.record import Run
from org_chaos.lab.service import Service
from org_chaos.plan.keys import SECONDS, Key
from org_chaos.words import duration


class _Absence(Meddler):
    def __init__(self, service: Service) -> None:
        self._service, self._is_over = service, False
        if service.has_port:
            service.proxy.close()
        else:
            service.kill()

    def come_back(self) -> None:
        if not self._is_over:
            (self._service.proxy.open if self._service.has_port else self._service.restart)()

    def release(self) -> None:
        if self._service.has_port:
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
        self.stage.reset()
        services = self.stage.services
        return self.each_of([name for name in targets if name in control.contacted or not services[name].has_port])

    def provoke(self, control: Run, case: Case) -> Trial:
        name, seconds = case.variant.service, self.settings["seconds"]
        self.stage.reset()
        absence = _Absence(self.stage.services[name])
        if seconds:
            first_need = next((usual.began for usual in control.exchanges if usual.service == name), 0)
            self.stage.bench.supervisor.later(first_need + seconds, absence.come_back)
        action = f"{name} is down" + (f" for {duration(seconds)}" if seconds else "")
        return Trial(self.run_with(control, name, absence), action, prelude=[action])
