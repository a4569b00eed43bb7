"""The points of a fault that strikes just before an operation on a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from org_chaos.core.calls import CHANGES, READS, FileCall
from org_chaos.core.history import RESTART, Start
from org_chaos.core.message import Message
from org_chaos.core.state import shown
from org_chaos.core.trial import Tap
from org_chaos.faults.disk.narrowing import Narrowing
from org_chaos.faults.fault import A, Fault, Point
from org_chaos.spec.keys import NAME, PATH, Key

if TYPE_CHECKING:
    from org_chaos.core.cases import Pin
    from org_chaos.core.history import Event
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.runner import Runner


class FileFault(Fault[A]):
    path = Key("path", PATH, "A glob. Only operations on files that match it are points.")
    target = Key("target", NAME, "A service whose operations are the points, in place of those of `run`.")
    strikes_suites = True
    step = Key("step", NAME, 'Names the point, such as "write log #2". If no point has that name, `at` decides.')

    def objection(self) -> str | None:
        return "`step` pins a fault together with `at`; remove it, or add `at`" if self.step and not self.at else None

    def pins(self, points: Sequence[Point[A]], first: int) -> list[Pin]:
        """The meaning survives another order of the calls, and the number a name that is made up."""
        seen = Counter[str]()
        pins: list[Pin] = []
        for number, point in enumerate(points, first):
            seen[step := _meaning(point)] += 1
            step += f" #{seen[step]}" * (seen[step] > 1)
            pins.append({"at": number, "step": step if step.isprintable() else None})
        return pins

    def pinned(self, pins: Sequence[Pin], first: int) -> int | None:
        return next(
            (number for number, pin in enumerate(pins, first) if self.step and pin["step"] == self.step), self.at
        )

    @property
    def victim(self) -> str:
        return self.target or ""

    @property
    def tap(self) -> Tap:
        return Tap(frozenset({self.victim}), is_optional=False)

    def subject(self, event: Event[object]) -> str:
        """Who makes the call, for a sentence."""
        return self.target or ("it" if event.phase == "run" else f"`{event.phase}`")

    def concerns(self, call: FileCall) -> bool:
        is_change = (call.operation in CHANGES and not call.is_unnamed) or call.operation == "sync"
        return is_change or (self.tap.reads and call.operation in READS)

    def calls(self, recording: Recording) -> list[Event[FileCall]]:
        calls = self._every_call(recording)
        return list(filter(Narrowing(self.path, recording).includes, calls)) if self.path else calls

    def sequels(self, recording: Recording) -> list[Event[FileCall]]:
        """With `path`, the moments just after its calls: before the next one, where that is on another file.

        They are numbered after all other points, so that `at` means the same with them as without.
        """
        own = {event.invoked for event in self.calls(recording)} if self.path else ()
        pairs = pairwise(self._every_call(recording) if own else ())
        return [then for first, then in pairs if first.invoked in own and then.invoked not in own]

    def _every_call(self, recording: Recording) -> list[Event[FileCall]]:
        first, victim = recording.events[0].invoked if recording.events else len(recording.history), self.victim
        own = (e for e in recording.history.of(FileCall) if e.actor.service == victim and e.phase != RESTART)
        return [event for event in own if event.invoked >= first and self.concerns(event.op)]

    def require_points(self, runner: Runner, control: Recording) -> None:
        if not any(event.op.operation in CHANGES or self.tap.reads for event in self.calls(control)):
            which = f" that matches {self.path}" if self.path else ""
            raise self.no_point(f"{self.target or '`run`'} changes no file{which}")


def _meaning(point: Point[A]) -> str:
    event = point.event
    if isinstance(event.op, Message):
        return " ".join(filter(None, (point.moment, event.op.verb, "to", event.op.service)))
    if isinstance(call := event.op, FileCall):
        return " ".join([call.operation, *map(shown, call.paths[-1:])])
    return f"{'start' if isinstance(event.op, Start) else 'exit'} {event.phase}"
