"""`clock`: the wall clock jumps, as when NTP or an operator sets it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from org_chaos.core.effects import Healed, Injected, Jumped, Missed, Unfelt
from org_chaos.core.errors import Unsupported
from org_chaos.core.history import Reading, Result, Start
from org_chaos.core.limits import MAX_READINGS
from org_chaos.core.message import Message
from org_chaos.core.trial import Tap
from org_chaos.faults.fault import Point
from org_chaos.faults.nemesis import Nemesis
from org_chaos.faults.process.process_fault import Blow, ProcessFault
from org_chaos.spec.keys import OFFSET, Key, several
from org_chaos.words import duration

if TYPE_CHECKING:
    from random import Random

    from org_chaos.core.calls import FileCall
    from org_chaos.core.history import Event
    from org_chaos.faults.recording import Recording
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.observer import Command
    from org_chaos.runner.runner import Runner
    from org_chaos.syscalls.seccomp import Stop


class Clock(ProcessFault[float]):
    summary = "The wall clock jumps: before `run`, at each change, sync and exchange, and between two readings."
    by = Key(
        "by", several(OFFSET), "The jumps to try. One below zero goes back. Monotonic clocks go on.", (-3600, 3600)
    )
    strikes_suites, strikes_clients = False, True

    @property
    def tap(self) -> Tap:
        return super().tap._replace(clocks=frozenset({self.victim}))

    @property
    def tap_among_clients(self) -> Tap:
        return Tap(clocks=self.tap.clocks)

    def require_points(self, runner: Runner, control: Recording) -> None:
        _require_access(runner)
        if self.path:
            super().require_points(runner, control)

    def points(self, recording: Recording) -> Iterator[Point[float]]:
        yield from (Point(event, self.by) for event in recording.events if isinstance(event.op, Start))
        yield from (Point(event, self.by) for event in (*self.calls(recording), *self.sequels(recording)))
        yield from (Point(e, self.by, moment=moment) for e, moment in self.exchanges(recording) if moment != "during")
        # A service also lives between the requests that it gets, and after the last.
        for event in recording.events if self.target and not self.path else ():
            is_asked = isinstance(event.op, Message) and event.op.service == self.target and bool(event.op.request)
            if is_asked or isinstance(event.op, Result):
                yield Point(event, self.by)
        for event in recording.events if not self.target and not self.path else ():
            if isinstance(event.op, Reading):
                yield Point(event, self.by)

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        gaps = list(super().gaps(recording))
        if self.target:
            gaps.append(f"a jump between two readings of the clock that {self.target} makes in a row")
        elif not self.path and recording.history.count(Reading) >= MAX_READINGS:
            gaps.append(f"a jump between two readings of the clock in a row, after the first {MAX_READINGS}")
        return (*gaps, *self.spared_services)

    def injector(self, runner: Runner, action: float) -> Blow:
        return _AtPoint(self.victim, action)

    def nemeses(self, runner: Runner, random: Random) -> list[Nemesis]:
        _require_access(runner)
        return [_Jumping(self.victim, seconds) for seconds in self.by]


def _require_access(runner: Runner) -> None:
    if runner.sandbox.layout.confinement == "landlock":
        raise Unsupported("no clock can be moved under Landlock, which keeps /proc from being written")


class _Jumping(Nemesis):
    def __init__(self, victim: str, seconds: float) -> None:
        self._victim, self._seconds, self._offset = victim, seconds, round(seconds * 1e9)
        self._has_begun = self._was_read = False

    def begin(self, execution: Execution, when: str = "") -> None:
        if self._has_begun:
            return
        self._has_begun, self._execution = True, execution
        self._clock = execution.sandbox.supervisor.clocks[execution.services.family(self._victim)]
        self._clock.offset += self._offset
        self._clock.on_reading = self._on_reading
        way = "back" if self._seconds < 0 else "on"
        title = f"the clock{self._victim and ' of '}{self._victim} jumps {duration(abs(self._seconds))} {way}"
        execution.record(Injected(Jumped(self._seconds, self._victim), title + when, (title + when,)))

    def heal(self, execution: Execution) -> None:
        self._clock.offset -= self._offset
        execution.record(Injected(Healed(), lines=("the clock is set right",)))

    def on_end(self, execution: Execution) -> None:
        self._clock.on_reading = None
        if self._clock.unreached:
            execution.record(Missed(self._clock.unreached))
        elif not self._was_read:
            execution.record(
                Unfelt(Jumped, f"clock moves nothing: {self._victim or 'the program'} reads no clock after a jump")
            )

    def _on_reading(self, is_of_the_wall: bool) -> None:
        self._was_read = True
        if is_of_the_wall:
            self._clock.on_reading = None
            self._execution.record(Injected(None, lines=(f"{self._victim or 'it'} reads the wall clock",)))


class _AtPoint(_Jumping, Blow):
    def on_start(self, execution: Execution, command: Command) -> Command:
        self.begin(execution, f" before `{execution.phase}`")
        return command

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        self.begin(execution, f" as {self._victim or 'it'} goes to {event.op}")
        return False

    def on_reading(self, execution: Execution) -> None:
        self.begin(execution, " between two readings")

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        self.begin(execution, f" before {event.op.name.removesuffix(',')}")

    def strike_at(self, execution: Execution, event: Event[Message], process: int | None, when: str, fate: str) -> bool:
        self.begin(execution, f" {when}")
        return False

    def on_end(self, execution: Execution) -> None:
        """A service keeps its wrong time, since setting it right would be a second jump."""
        self.begin(execution, f" after `{execution.phase}`")
        super().on_end(execution)
        if not self._victim:
            self._clock.offset -= self._offset
