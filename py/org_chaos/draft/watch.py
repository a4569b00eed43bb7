"""In a worker: one recorded run of a command, for the files that it changes and the ports that it dials."""

import contextlib
from typing import NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.plan import Plan
from org_chaos.core.state import Entry, has_content, is_noise, is_within, same
from org_chaos.core.trial import Tap, Trial
from org_chaos.engine.executor import Executor
from org_chaos.runner.runner import Runner
from org_chaos.runner.workload import Workload
from org_chaos.suite.episodes import JOURNALS, is_data
from org_chaos.suite.formats import SQLITE
from org_chaos.syscalls.guard import loopback_port, own_ports
from org_chaos.syscalls.seccomp import Rule, Stop

_NO_SERVICE = {0, 53}  # The C library dials these to look up a name.


class Changed(NamedTuple):
    path: str
    is_database: bool
    is_new: bool


class Watched(NamedTuple):
    files: tuple[Changed, ...]
    ports: tuple[int, ...]  # On the loopback, where nothing of the run's own listens.
    failure: str


class _Dialling(Workload):
    """As a detour, it sees each `connect`, and takes none."""

    rules = (Rule("connect"),)

    def __init__(self) -> None:
        self.ports, self.own = set[int](), set(_NO_SERVICE)

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        runner.sandbox.supervisor.detour = self
        runner.work()

    def takes(self, stop: Stop, family: int) -> bool:
        with contextlib.suppress(OSError, OverflowError):  # The call is about to fail for the same reason.
            address = stop.memory(stop.arguments[1], min(stop.arguments[2], 128)) if stop.name == "connect" else b""
            if address and (port := loopback_port(address)):
                (self.own if port in own_ports() else self.ports).add(port)
        return False


class Watcher(Executor):
    def watch(self) -> Watched:
        runner, work = self._runner, _Dialling()
        trial = runner.run(work, Plan(), Tap(frozenset({""}), reads=True, is_optional=False))
        ending = "does not end" if trial.run.hung else f"exits with {trial.run.status}"
        failure = "" if trial.succeeded else f"the command {ending}{runner.fixture.last_words(trial.run.output)}"
        return Watched(self._changed(trial), tuple(sorted(work.ports - work.own)), failure)

    def _changed(self, trial: Trial) -> tuple[Changed, ...]:
        calls = [event.op for event in trial.history.of(FileCall)]
        read = {call.path for call in calls if call.operation == "read"}
        replaced = {call.paths[-1] for call in calls if call.operation in ("create", "empty", "rename", "link")}
        journalled = {path.removesuffix(ending) for path in trial.left for ending in JOURNALS if path.endswith(ending)}
        found = []
        for path in sorted(trial.left.keys() | journalled):
            old, new = self._runner.fixture.before(path), self._runner.sandbox.disk.entry(path)
            if is_noise(path) or path.endswith((*JOURNALS, "-shm")) or not is_data(path, new):
                continue
            before, after, is_new = self._bytes(old), self._bytes(new), not has_content(old)
            is_appended = not is_new and path not in replaced and after.startswith(before)
            is_log = path not in read and (is_appended or path.endswith(".log"))
            if (path in journalled or not same(old, new)) and not is_log and not (is_new and is_within(path, "tmp")):
                found.append(Changed(path, after.startswith(SQLITE), is_new))
        return tuple(found)

    def _bytes(self, entry: Entry | None) -> bytes:
        return self._runner.sandbox.disk.store.load(entry.content) if entry and has_content(entry) else b""
