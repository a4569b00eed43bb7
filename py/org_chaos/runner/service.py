"""One server of a trial, behind its proxy."""

import re
import signal
import time
from collections.abc import Callable, Iterator

from org_chaos.core.history import Outage
from org_chaos.net.addresses import Address, listened_on
from org_chaos.net.ports import PortPair, accepts, is_free
from org_chaos.net.proxy import Proxy
from org_chaos.process.family import PROBES
from org_chaos.process.process import Process
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import ServiceSpec, port_variable
from org_chaos.syscalls import proc
from org_chaos.syscalls.seccomp import Rule

_SHORT_PAUSE, _LONG_PAUSE = 0.002, 0.05  # Between two looks at a port or a process, and at most two runs of `ready`.
_LATENESS = 0.1  # The share of its start by which a service may be found ready too late.
_PORT_TAKEN = re.compile(rb"already in use|EADDRINUSE|AddrInUse|\bbind", re.IGNORECASE)
_FREEZE_PATIENCE, _SHUTDOWN_PATIENCE = 2.0, 5.0
_PROBATION = 2  # Started again, one without a port must last this many times as long as its first start took.


class Service:
    def __init__(self, sandbox: Sandbox, spec: ServiceSpec, index: int) -> None:
        self._sandbox, self._supervisor = sandbox, sandbox.supervisor
        self.name, self._start, self._ready, self.family = spec.name, spec.start, spec.ready, index + 1
        self.variable, self.node = port_variable(spec.name), spec.node
        self.proxy = Proxy(sandbox.supervisor, spec.name, sandbox.ports.pair(index))
        self.process = Process()
        self.on_spawn: Callable[[], None] | None = None  # To take over the calls of each new `process`.
        self.has_port = True
        self.is_launched = False  # In this trial.
        self.runs_own_code: bool | None = None  # Once somebody has looked.
        self.boot_seconds: float | None = None  # Of its latest start after the first.
        self._first_boot = 0.0  # Seconds.
        self._env: dict[str, str] = {}
        self._tap: tuple[Rule, ...] = ()
        self._past_log = b""
        self._boot: Iterator[float] | None = None
        self._probe_output = b""
        self._looked = 0.0  # When it was last seen not to listen.

    @property
    def ports(self) -> PortPair:
        return self.proxy.ports

    @property
    def log(self) -> bytes:
        """What it has printed in this trial."""
        self.process.drain()
        return self._past_log + self.process.stdout + self.process.stderr

    @property
    def is_alive(self) -> bool:
        """One that has put itself in the background counts as long as anything of it is left."""
        return self.process.status is None or (self.process.status == 0 and bool(self.processes))

    @property
    def own_variables(self) -> dict[str, str]:
        return {"PORT": str(self.ports.service)} | ({"CHAOS_NODE": str(self.node)} if self.node else {})

    @property
    def is_booting(self) -> bool:
        return self._boot is not None

    def launch(self, env: dict[str, str], tap: tuple[Rule, ...]) -> None:
        """Start it for a new trial, while the loop goes on. With `tap`, an execution can take over its calls."""
        self._env, self.process = env, Process()
        self._past_log, self.boot_seconds, self._tap = b"", None, tap
        self.is_launched = True
        self._supervisor.at_end.append(self._end)
        self.proxy.heal()
        self._begin(self._booting(is_first=True))

    def await_ready(self, limit: float) -> Outage | None:
        return self._finish_boot(limit, self._supervisor.wait)

    def revive(self, limit: float, wait: Callable[[float], object]) -> Outage | None:
        """Return when it is ready again, after starting it if it has died."""
        if not self._boot and self.is_alive:
            self._boot = self._becoming_ready() if self._ready or not accepts(self.ports.service) else iter(())
            if not (outage := self._finish_boot(limit, wait)) or outage.is_hang:
                return outage
        self._boot = self._boot or self._booting()
        return self._finish_boot(limit, wait)

    def restart(self) -> None:
        """Start it again, while the loop goes on."""
        self._begin(self._booting())

    def _begin(self, boot: Iterator[float]) -> None:
        self._boot = boot

        def advance() -> None:
            if self._boot is boot and (pause := next(boot, None)) is not None:
                self._supervisor.later(pause, advance)
            elif self._boot is boot:
                self._boot = None

        advance()

    def kill(self) -> None:
        self.proxy.refuse()
        self._supervisor.end(self.family)
        self.process.status = self.process.status or 128 + signal.SIGKILL

    def halt(self) -> None:
        """Kill it, even if it is starting. That is then no failure to start."""
        self._boot = None
        self.kill()

    def await_death(self) -> None:
        """After a signal. One that takes too long is killed, as by an init system."""
        deadline = time.monotonic() + _SHUTDOWN_PATIENCE
        while self.is_alive and time.monotonic() < deadline:
            self._supervisor.wait(_LONG_PAUSE)
        self.kill()

    def send(self, number: int) -> None:
        proc.signal_all(self.processes, number)

    def freeze(self) -> None:
        """Return once it stands still. The signal goes to one thread, and until that has run, the others go on."""
        deadline = time.monotonic() + _FREEZE_PATIENCE
        while time.monotonic() < deadline:
            proc.signal_all(members := self.processes, signal.SIGSTOP)
            if all(proc.run_state(thread) in "TtZX" for process in members for thread in proc.threads(process)):
                return
            time.sleep(_SHORT_PAUSE)

    def rest_mark(self) -> frozenset[tuple[int, str]] | None:
        """None while it is at work. Two equal marks mean that it has not run in between."""
        return proc.rest_mark(self.processes)

    def is_resting(self) -> bool:
        return self.rest_mark() is not None

    def addresses(self) -> set[Address]:
        """All that it listens on."""
        return listened_on(self.processes)

    def death(self) -> Outage:
        return Outage(f"the service {self.name} exits with {self.process.status}", self.log.decode(errors="replace"))

    @property
    def processes(self) -> list[int]:
        return self._supervisor.members(self.family)

    def _end(self) -> None:
        self.is_launched = False
        self.proxy.close()

    def _booting(self, is_first: bool = False) -> Iterator[float]:
        """Gives the pauses to make until it is ready or dead."""
        began = time.monotonic()
        if not is_first:
            self.kill()
            self.proxy.close()
            self._past_log = self.log
        was_free = is_free(self.ports.service)
        yield from self._starting()
        # Without SO_REUSEADDR, a server cannot have its port back for a minute.
        if not self.is_alive and not was_free and _PORT_TAKEN.search(self.log):
            self.proxy.ports = self.ports._replace(service=self._sandbox.ports.claim().service)
            yield from self._starting()
        if is_first:
            self._first_boot, self.boot_seconds = time.monotonic() - began, None
            self.has_port = not self._ready or accepts(self.ports.service)
            return
        # What its earlier life left, such as a file, may satisfy `ready` before this one has got anywhere.
        while self.is_alive and self.has_port and not accepts(self.ports.service):
            yield _SHORT_PAUSE
        self.boot_seconds = time.monotonic() - began
        while self.is_alive and not self.has_port and time.monotonic() - began < _PROBATION * self._first_boot:
            yield _SHORT_PAUSE

    def _starting(self) -> Iterator[float]:
        self._env = self._env | self.own_variables
        self.process = self._supervisor.spawn(self._start, self._env, self._tap, self.family)
        self.process.on_stop = self._sandbox.let_pass
        if self.on_spawn:
            self.on_spawn()
        yield from self._becoming_ready()

    def _becoming_ready(self) -> Iterator[float]:
        supervisor, began = self._supervisor, time.monotonic()
        while self.is_alive:
            self._admit_peers()
            if self._ready:
                env = self._env | {self.variable: str(self.ports.service)}
                probe = supervisor.spawn(self._ready, env, (), self.family + PROBES)
                while probe.status is None and self.is_alive:
                    self._admit_peers()
                    yield _SHORT_PAUSE
                supervisor.end(probe.family)
                self._probe_output = bytes(probe.stdout + probe.stderr)
            if (probe.status == 0 if self._ready else accepts(self.ports.service)) and self.is_alive:
                self.proxy.open()
                return
            yield min(_LONG_PAUSE, (time.monotonic() - began) * _LATENESS) if self._ready else _SHORT_PAUSE

    def _admit_peers(self) -> None:
        """A node may be ready only once the others have reached it."""
        if self.node and not self.proxy.is_open and time.monotonic() > self._looked + _LONG_PAUSE:
            if self.addresses():
                self.proxy.open()
            self._looked = time.monotonic()

    def _finish_boot(self, limit: float, wait: Callable[[float], object]) -> Outage | None:
        boot, self._boot = self._boot, None
        deadline = time.monotonic() + limit
        for pause in boot or ():
            if (until := time.monotonic() + pause) > deadline:
                why = "`ready` does not succeed" if self._ready else "nothing listens on 127.0.0.1:$PORT"
                log = (self._probe_output + self.log).decode(errors="replace")
                return Outage(f"the service {self.name} is not ready after {limit:g} s: {why}", log, is_hang=True)
            while (left := until - time.monotonic()) > 0:
                wait(left)
        if not self.is_alive:
            return self.death()
        self.proxy.open()
        return None
