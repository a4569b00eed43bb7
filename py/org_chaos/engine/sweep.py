"""From a trial that has passed to the cases that have one more fault."""

from bisect import bisect_left
from itertools import count

from org_chaos.core.calls import FileCall
from org_chaos.core.cases import Case, Sweep
from org_chaos.core.history import Event, Exit, Output, Start
from org_chaos.core.message import Message
from org_chaos.core.plan import Action, Injection
from org_chaos.core.state import is_in_memory
from org_chaos.engine.novelty import Likenesses
from org_chaos.faults.disk.crash import KillFault
from org_chaos.faults.fault import Fault, Point
from org_chaos.faults.recording import Recording
from org_chaos.fs.timeline import Timeline


def sweep(
    fault: Fault[Action], number: int, recording: Recording, parent: Case | None, merges: bool = True, first: int = 1
) -> Sweep:
    """`number` is the fault's place in the experiment. With `merges`, cases that end in one state are one.

    Points are numbered from `first`.
    """
    plan, pins = recording.trial.plan, parent.pins if parent else ()
    states, cases, points = _States(fault, recording), dict[object, Case](), list(fault.points(recording))
    likenesses = Likenesses(recording)
    numbered = sorted(range(len(points)), key=lambda place: _is_numbered_last(points[place]))
    pinned = fault.pinned(own_pins := fault.pins([points[place] for place in numbered], first), first)
    for place, point, pin in sorted(zip(numbered, count(first), own_pins, strict=False)):
        event, actions, _, moment = points[place]
        for action in actions if pinned in (None, point) else ():
            injection = Injection(number, recording.triggers[event.invoked], action, moment)
            if _is_new(injection, plan.injections):
                state = states.after(event, injection) if merges else b""
                case = Case(
                    plan.then(injection),
                    fault.at or point,
                    (*pins, pin),
                    state,
                    likeness=likenesses.of(event, injection, parent),
                    twin=plan.then(injection._replace(action=twin)) if (twin := fault.twin(action)) else None,
                )
                cases.setdefault(state or injection, case)
    is_rebuilt = isinstance(fault, KillFault) and not fault.experiment.services
    gaps, doubt = fault.gaps(recording), fault.doubt(recording)
    return Sweep(list(cases.values()), len(points), gaps, doubt, is_rebuilt=is_rebuilt)


def _is_numbered_last(point: Point[Action]) -> bool:
    """A replay block of format 1 pins a point by a number that does not count these."""
    if not isinstance(op := point.event.op, FileCall):
        return bool(point.moment)
    return op.operation in ("label", "close") or (op.is_unnamed and op.operation == "write") or is_in_memory(op.path)


def _is_new(injection: Injection, earlier: tuple[Injection, ...]) -> bool:
    """Of several that strike as one command starts, each set is tried in one order."""
    together = (other for other in earlier if other.trigger == injection.trigger)
    return all((other.fault, repr(other.action)) < (injection.fault, repr(injection.action)) for other in together)


class _States:
    """Tells, without a run, which injections must end alike."""

    def __init__(self, fault: Fault[Action], recording: Recording) -> None:
        self._fault, self._recording = fault, recording
        self._timeline = Timeline(recording.own(fault.victim)[0], recording.before)
        self._starts = {(e.phase, e.op.attempt): e.invoked for e in recording.history.of(Start)}
        self._messages = [event.invoked for event in recording.history.of(Message)]
        of_copies = (event for event in recording.history if event.actor.copy) if recording.trial.copies else ()
        self._told = [event for event in of_copies if isinstance(event.op, Output | Exit)]

    def after(self, event: Event[object], injection: Injection) -> bytes:
        """Empty if there is no telling. A check hears of each copy by itself."""
        state = self._after(event, injection)
        told = sorted((e.actor.copy, e.invoked, e.op) for e in self._told if e.invoked < event.invoked) if state else ()
        return state + ascii([(copy, op) for copy, _, op in told]).encode() if told else state

    def _after(self, event: Event[object], injection: Injection) -> bytes:
        plan, trigger = self._recording.trial.plan, injection.trigger
        has_services = bool(self._fault.experiment.services)
        if isinstance(self._fault, KillFault):
            foresight = self._fault.foresee(self._recording, event, injection.action)
            digest = self._timeline.go_to(event.invoked).digest(foresight.files)
            # What services hold in memory is in no history, so there the way to a state counts too.
            heard = self._heard_until(event) + (injection.moment == "after"), injection.moment
            return digest + ascii((plan, trigger[:2], heard)).encode() * has_services
        if has_services or not plan.injections or plan.injections[-1].trigger[:2] == trigger[:2]:
            return b""
        # It strikes a command that has started since the last fault, and so depends only on what that found.
        start = self._starts[trigger.phase, trigger.attempt]
        return self._timeline.go_to(start).digest({}) + ascii((trigger._replace(attempt=0), injection.action)).encode()

    def _heard_until(self, event: Event[object]) -> int:
        """The number of earlier messages."""
        return bisect_left(self._messages, event.invoked)
