"""Trials with services, made without starting them anew where that can be shown to change nothing.

A service that was only read stays up for the next trial. And between two exchanges a client's crash states differ only
in its files, so one run serves them all.

Invariant: such a trial counts only if it passes, and its services were asked and answered, byte for byte, as in a trial
for which they were started anew. Any other is made again the plain way.
"""

from bisect import bisect_left
from collections import Counter

from org_chaos.core.access import accesses
from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.effects import Duplicated, Failed, Injected, Killed, Lost, Rerun, Signalled, Slowed, Spoiled
from org_chaos.core.history import Event, History
from org_chaos.core.message import Bypass, Message
from org_chaos.core.plan import Plan
from org_chaos.core.state import State
from org_chaos.core.trial import Judgement, Trial, Valid
from org_chaos.engine.baseline import ALL_SNAPSHOTS
from org_chaos.engine.trials import Trials, foreseen
from org_chaos.faults.disk.crash import KillFault
from org_chaos.faults.recording import Recording
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer

_WORTH_A_RUN = 4  # Calls between two exchanges.
_MISSES = 2  # Trials that may be made in vain, beyond as many as were spared.


class Standby(Observer):
    def __init__(self, trials: Trials) -> None:
        self._trials, self._runner, self._sandbox = trials, trials.runner, trials.runner.sandbox
        self._transcript: list[Exchange] = []
        self._plain: dict[object, set[object]] = {}  # The transcripts of new services, by what had been done to them.
        # And of what followed a real kill, by the requests before it, each with the earliest place of such a kill.
        self._after_kills: dict[int, dict[object, int]] = {}
        self._credit = Counter({"kept": _MISSES, "rebuilt": _MISSES})
        self._kept: int | None = None  # The supervisor's epoch, if the services are still as `setup` has left them.
        self._stretch: tuple[int, int, Recording] | None = None  # Or the epoch, and where a run has left them.
        self._stop_after: int | None = None  # Requests.
        history = trials.baseline.trial.history
        self._requests = _requests(history)
        self._sizes = Counter(bisect_left(self._requests, event.invoked) for event in history.of(FileCall))
        self._is_seen = not trials.baseline.trial.portless and not history.count(Bypass)

    def attempt(self, plan: Plan) -> tuple[Trial, Judgement | None]:
        """No judgement if the fault did not fire."""
        is_watched = self._is_seen and self._sandbox.reads.is_on and self._sandbox.supervisor.may_filter
        for service in self._runner.services.values():
            service.proxy.transcript = self._transcript if is_watched and max(self._credit.values()) > 0 else None
        try:
            quick = (self._rebuilt(plan) or self._on_kept(plan)) if is_watched else None
            trial, found = (quick, Valid()) if quick else self._real(plan, is_kept=False)
        finally:
            for service in self._runner.services.values():
                service.proxy.transcript = None
        epoch = self._sandbox.supervisor.epoch
        self._sandbox.supervisor.is_kept = epoch in (self._kept, self._stretch and self._stretch[0])
        return trial, found

    def on_start(self, execution: Execution, command: Command) -> Command:
        if (execution.phase, execution.attempt) == ("run", 1):
            self._transcript.clear()
            if not self._runner.fixture.is_standing:  # What they sought as they started, new ones would too.
                self._sandbox.reads.sought_by_services.clear()
        return command

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        if self._stop_after is not None and len(_requests(execution.history)) > self._stop_after:
            execution.kill()
            link.reset()

    def _real(self, plan: Plan, is_kept: bool) -> tuple[Trial, Judgement | None]:
        fixture, self._kept = self._runner.fixture, None
        fixture.is_standing = is_kept
        try:
            trial = self._trials.provoke(plan, [self])
        finally:
            fixture.is_standing = False
        in_run, found = len(self._transcript), self._trials.judge()[0] if trial.fired else None
        if found is not None and not is_kept and (stretch := self._stretch_of(plan)):
            known, said = self._after_kills.setdefault(stretch[0], {}), self._said(in_run)
            known[said] = min(stretch[1], known.get(said, stretch[1]))
        if isinstance(found, Valid) and self._credit["kept"] > 0 and self._were_only_read(trial, {}):
            self._kept = self._sandbox.supervisor.epoch
            if not is_kept:
                self._plain.setdefault(_treatment(plan), set()).add(self._said())
        return trial, found

    def _on_kept(self, plan: Plan) -> Trial | None:
        if (stretch := self._stretch_of(plan)) and stretch[0] not in self._after_kills:
            return None  # With new services, it opens the way to rebuilding the others.
        if self._kept != self._sandbox.supervisor.epoch or not (plain := self._plain.get(_treatment(plan))):
            return None
        trial, _ = self._real(plan, is_kept=True)
        return self._counted("kept", trial, self._kept is not None and self._said() in plain)

    def _stretch_of(self, plan: Plan) -> tuple[int, int] | None:
        """For a kill of the client at one of several calls in a row: the requests before that, and its place."""
        trials, (injection, *more) = self._trials, plan.injections
        fault, control = trials.faults[injection.fault], trials.recording(Plan())
        if more or injection.moment or fault.victim or not isinstance(fault, KillFault) or fault.runs_again:
            return None
        if not control or not (point := control.find(injection.trigger)) or trials.affords_real_runs(plan):
            return None
        requests = bisect_left(self._requests, point.invoked)
        return (requests, point.invoked) if self._sizes[requests] >= _WORTH_A_RUN else None

    def _rebuilt(self, plan: Plan) -> Trial | None:
        """The services have lived on past the point. They are asked nothing, or answer as they did before it."""
        if self._credit["rebuilt"] <= 0 or not (stretch := self._stretch_of(plan)):
            return None
        (requests, place), trials, sandbox = stretch, self._trials, self._sandbox
        earlier = {said for said, first in self._after_kills.get(requests, {}).items() if first <= place}
        if not earlier:
            return None
        is_new = not self._stretch or self._stretch[:2] != (sandbox.supervisor.epoch, requests)
        recording = self._stretch[2] if self._stretch and not is_new else self._run_through(requests)
        self._stretch = self._kept = None
        event, fault = recording.find(plan.injections[0].trigger), trials.faults[plan.injections[0].fault]
        if not event or not isinstance(fault, KillFault) or not self._may_rebuild(recording, event, requests):
            return self._counted("rebuilt", recording.trial, False)
        trial, files = foreseen(fault, recording, event, plan)
        disk, theirs = sandbox.disk, sandbox.written_by_services()
        sandbox.supervisor.end()
        disk.impose({path: disk.entry(path, files, trial.floor) for path in {*disk.delta(), *files} - theirs})
        self._transcript.clear()
        before = self._runner.take_over(trial).left
        is_valid = isinstance(trials.judge()[0], Valid)
        # A service would have felt a kill in the middle of its reply, and may tell of that.
        may_tell = bool(_unanswered(recording.history, event)) and bool(self._transcript or theirs)
        is_alike = not may_tell and (not self._transcript or self._said() in earlier)
        if is_alike and (not self._transcript or self._were_only_read(trial, before)):
            self._stretch = sandbox.supervisor.epoch, requests, recording
        self._credit["rebuilt"] -= 2 * (is_new and not self._stretch)  # It has cost as much as a plain trial.
        return self._counted("rebuilt", trial, is_valid and is_alike)

    def _run_through(self, requests: int) -> Recording:
        """As far as the client's next request after so many, or to its end."""
        tap, self._stop_after = self._trials.baseline.trial.tap._replace(snapshots=ALL_SNAPSHOTS), requests
        try:
            return Recording(self._runner.run(self._trials.workload, Plan(), tap, [self]), self._sandbox.disk, True)
        finally:
            self._stop_after = None

    def _may_rebuild(self, recording: Recording, point: Event[object], requests: int) -> bool:
        """Whether the services are as a kill at that point would have left them."""
        history = recording.history
        calls = (event.op for event in history.of(FileCall) if not event.actor.service)
        own = {path for call in calls if call.operation in CHANGES for path in call.paths}
        if recording.own("")[1] or self._sandbox.is_known_to_services(own) or recording.trial.run.hung:
            return False
        is_there = bisect_left(_requests(history), point.invoked) == requests
        return is_there and all(map(_only_reads, _unanswered(history, point))) and not self._runner.services.dead()

    def _were_only_read(self, trial: Trial, before: State) -> bool:
        """`before` has the files from which the transcript begins."""
        services, effects = self._runner.services, [event.op.effect for event in trial.history.of(Injected)]
        on_files = (each for each in effects if not isinstance(each, Rerun | Spoiled | Duplicated | Slowed))
        if not all(isinstance(each, Killed | Signalled | Failed | Lost) and not each.service for each in on_files):
            return False
        if services.dead() or services.reboot_seconds is not None or trial.history.count(Bypass):
            return False
        now = self._sandbox.disk.delta()
        changed = {path for path in {*now, *before} if now.get(path, ()) != before.get(path, ())}
        are_reads = all(_only_reads(exchange.message()) for exchange in self._transcript)
        return are_reads and not self._sandbox.is_known_to_services(changed)

    def _said(self, since: int = 0) -> object:
        return tuple((exchange.service, *(exchange.checksums or ())) for exchange in self._transcript[since:])

    def _counted(self, way: str, trial: Trial, counts: bool) -> Trial | None:
        self._credit[way] += 1 if counts else -1
        return trial if counts else None


def _requests(history: History) -> list[int]:
    """The places of those that commands have made."""
    return [event.invoked for event in history.of(Message) if not event.actor.service]


def _unanswered(history: History, point: Event[object]) -> list[Message]:
    earlier = (event for event in history.of(Message) if event.invoked < point.invoked)
    return [event.op for event in earlier if event.completed is None or event.completed > point.invoked]


def _only_reads(message: Message) -> bool:
    return not any(access.is_change for access in accesses(message))


def _treatment(plan: Plan) -> object:
    """What a service may feel of it."""
    return tuple((each.fault, each.trigger.operation == "request" and each) for each in plan.injections)
