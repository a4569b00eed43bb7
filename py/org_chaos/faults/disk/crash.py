"""`crash`: `kill -9` before each change to a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple

from org_chaos.core.access import accesses
from org_chaos.core.calls import FileCall, mapping_gap
from org_chaos.core.effects import Injected, Killed
from org_chaos.core.history import Event, Result
from org_chaos.core.limits import MAX_POINTS
from org_chaos.core.message import Message
from org_chaos.core.plan import Moment
from org_chaos.core.state import State
from org_chaos.core.trial import Tap
from org_chaos.faults.fault import A, Point
from org_chaos.faults.process.process_fault import Blow, ProcessFault
from org_chaos.faults.recording import Recording

if TYPE_CHECKING:
    from random import Random

    from org_chaos.faults.nemesis import Nemesis
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.syscalls.seccomp import Stop


class Foresight(NamedTuple):
    """What a kill comes to."""

    files: State  # On top of those at its point.
    injected: Callable[[], list[Injected]]


class KillFault(ProcessFault[A]):
    """The tap holds the program before each change, so the files at each stop of one run are the crash states."""

    blow: ClassVar[str] = "kill -9"

    @property
    def tap_among_clients(self) -> Tap:
        return self.tap._replace(snapshots=MAX_POINTS * self.sees_unsynced)

    def ways(self, recording: Recording, event: Event[object]) -> Sequence[A]:
        """The actions to try at that event: the mildest first, and the harshest next."""
        raise NotImplementedError

    def nemeses(self, runner: Runner, random: Random) -> list[Nemesis]:
        from org_chaos.faults.disk.sudden_death import SuddenDeath

        return [SuddenDeath(self, runner, random)]

    def moments(self, recording: Recording) -> list[Event[object]]:
        """Before each call, and after each command that has ended by itself."""
        ends = [event for event in recording.events if isinstance(event.op, Result) and not event.op.killed]
        return [*sorted([*self.calls(recording), *ends], key=lambda event: event.invoked), *self.sequels(recording)]

    def exchanges(self, recording: Recording) -> Iterator[tuple[Event[Message], Moment]]:
        """A request that concerns only its own connection leaves nothing behind when that dies."""
        every = list(super().exchanges(recording))
        return iter([(event, moment) for event, moment in every if accesses(event.op)] or every)

    def require_points(self, runner: Runner, control: Recording) -> None:
        if not self.target or self.path:
            super().require_points(runner, control)
        # Its death takes its memory, whatever it has written. Without a port, there is no telling whether it was used.
        elif (
            not self.calls(control)
            and not any(self.exchanges(control))
            and self.target not in control.trial.run.contacted | control.trial.portless
        ):
            raise self.no_point(f"`run` gives {self.target} nothing to do")

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        return super().gaps(recording) + mapping_gap(event.op for event in recording.history.of(FileCall))

    def injector(self, runner: Runner, action: A) -> Blow:
        return _Killing(self, runner, action)

    def foresee(self, recording: Recording, event: Event[object], action: A) -> Foresight:
        """From the history alone, so that the trial needs no run."""
        files, aftermath = self.consequences(recording, event.invoked, action)
        return Foresight(files, lambda: [self.killed(event), *aftermath()])

    def killed(self, event: Event[object], when: str = "", fate: str = "") -> Injected:
        blow = f"{self.blow} of {self.target}" if self.target else self.blow
        if when:
            return Injected(Killed(self.victim), f"{blow} {when}", (blow,), event.invoked, fate)
        if isinstance(event.op, FileCall):
            title = f"{blow} before {'it' if self.target else self.subject(event)} can {event.op}"
            return Injected(Killed(self.victim), title, (title,), on=event.invoked)
        title = f"{blow} after {'it has returned' if self.experiment.is_suite else f'`{event.phase}` exits'}"
        return Injected(Killed(self.victim), title, (title if self.target else blow,))

    def consequences(self, recording: Recording, place: int, action: A) -> Foresight:
        """What follows from the kill."""
        return Foresight({}, list)


class _Killing(Blow, Generic[A]):
    def __init__(self, fault: KillFault[A], runner: Runner, action: A) -> None:
        self._fault, self._runner, self._action = fault, runner, action
        self._has_struck = False

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        if self._has_struck:
            return False
        self._has_struck = True
        execution.prevent(event)
        execution.record(self._fault.killed(event))
        execution.kill(self._fault.victim)
        return True

    def strike_at(self, execution: Execution, event: Event[Message], process: int | None, when: str, fate: str) -> bool:
        self._has_struck = True
        execution.record(self._fault.killed(event, when, fate))
        execution.kill(self._fault.victim)
        return True

    def on_exit(self, execution: Execution) -> None:
        if self._fault.target:  # At once, or it would have time to catch up.
            execution.kill(self._fault.target)

    def on_end(self, execution: Execution) -> None:
        fault, history, disk = self._fault, execution.history, execution.sandbox.disk
        if not self._has_struck:
            execution.record(fault.killed(history.of(Result)[-1]))
        if fault.target:
            execution.services[fault.target].kill()
        recording = Recording(self._runner.trial, disk, bool(execution.services))
        files, aftermath = fault.consequences(recording, len(history) - 1, self._action)
        if files:
            disk.impose(files)
        for injected in aftermath():
            execution.record(injected)


class Crash(KillFault[None]):
    summary = (
        "`kill -9` of the whole process tree before each change or sync of a file, at each exchange, and at the end."
    )
    strikes_clients = True

    def ways(self, recording: Recording, event: Event[object]) -> list[None]:
        return [None]

    def points(self, recording: Recording) -> Iterable[Point[None]]:
        yield from (Point(event, [None]) for event in self.moments(recording))
        yield from (Point(event, [None], moment=moment) for event, moment in self.exchanges(recording))
