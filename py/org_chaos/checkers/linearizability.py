"""Whether the history of one register is linearizable, and the few operations that show it if it is not.

The search is Wing and Gong's, with Lowe's memory of the states that it has seen: take next any operation that was
called before every remaining one had returned. Invariant: a state on the stack is reached by a legal order of the
operations that it has done. Three reductions lose no order:

- An operation that changes nothing and fits the value is taken at once, with no alternative.
- One of unknown outcome has no return, so it can wait until some operation needs it. Of those with like effects the
  earliest goes first, and all values that nobody mentions are alike.
- A state adds nothing if it was reached before with only some of the same unknown operations used up.

The first value may be anything, since `setup` may have stored one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from org_chaos.core.fewest import fewest
from org_chaos.core.history import Event
from org_chaos.core.register import Operation

MAX_STATES = 1_000_000
_WITNESSES, _SHRINKS, _STATES_PER_SHRINK = 6, 400, 20_000
_UNMENTIONED = "\0unmentioned"

Call = Event[Operation]


class SearchLimit(Exception):
    """There are more states than may be visited."""


class _State(NamedTuple):
    left: int  # A bit for each sure operation that is still to be done.
    value: str
    used: int  # A bit for each unknown one that has taken effect.


def is_linearizable(calls: Sequence[Call], limit: int = MAX_STATES) -> bool:
    """`calls` are in the order of their invocation."""
    return _Search(calls).succeeds(limit)


class _Search:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._sure = [call for call in calls if call.op.is_sure]
        unknown = [call for call in calls if not call.op.is_sure and call.op.may_write]
        mentions = [(c.invoked, c.op.value) for c in self._sure if c.op.kind == "read"]
        mentions += [(c.invoked, c.op.old) for c in calls if c.op.kind == "cas"]
        mentioned = {value for _, value in mentions}
        overwritten = min((call.completed or inf for call in self._sure if call.op.may_write), default=inf)
        self._first = dict.fromkeys([*(value for at, value in mentions if at < overwritten), _UNMENTIONED])
        # By the value that they leave, and that which they need if any: the time of each call, and its bit.
        self._unknown: dict[str, dict[str | None, list[tuple[int, int]]]] = {}
        for place, (_, _, op, invoked, *_) in enumerate(unknown):
            alike = self._unknown.setdefault(op.value if op.value in mentioned else _UNMENTIONED, {})
            alike.setdefault(op.old if op.kind == "cas" else None, []).append((invoked, 1 << place))

    def succeeds(self, limit: int) -> bool:
        stack = [_State((1 << len(self._sure)) - 1, value, 0) for value in reversed(self._first)]
        seen = defaultdict[tuple[int, str], list[int]](list)
        while stack:
            left, value, used = state = stack.pop()
            if not left:
                return True
            limit -= 1 + len(earlier := seen[left, value]) // 16  # Comparing with many takes as long as a visit.
            if limit < 0:
                raise SearchLimit
            if all(other & ~used for other in earlier):
                earlier.append(used)
                stack += reversed(list(self._steps(state)))
        return False

    def _steps(self, state: _State) -> Iterator[_State]:
        left, value, used = state
        ready, horizon = self._ready(left)
        for bit, op in ready:
            if value == op.value if op.kind == "read" else op.outcome == "refused" and value != op.old:
                yield _State(left ^ bit, value, used)
                return
        for bit, op in ready:
            if op.outcome == "ok" and (op.kind == "write" or (op.kind, op.old) == ("cas", value)):
                yield _State(left ^ bit, op.value, used)
        # Here a refusal waits for any other value.
        needs = (op.value if op.kind == "read" else op.old for _, op in ready if op.kind != "write")
        wanted = list(self._unknown if any(op.outcome == "refused" for _, op in ready) else dict.fromkeys(needs))
        for new in wanted:
            for old, calls in self._unknown.get(new, {}).items() if new != value else ():
                if not (bit := next((bit for invoked, bit in calls if invoked < horizon and not bit & used), 0)):
                    continue
                if old in (None, value):
                    yield _State(left, new, used | bit)
                elif old is not None and old not in wanted:
                    wanted.append(old)

    def _ready(self, left: int) -> tuple[list[tuple[int, Operation]], float]:
        """Those that may be next, and the time of the first return that is still to come."""
        ready, horizon = [], inf
        while left and (call := self._sure[(bit := left & -left).bit_length() - 1]).invoked < horizon:
            ready.append((bit, call.op))
            horizon, left = min(horizon, call.completed or inf), left ^ bit
        return ready, horizon


def witness(calls: Sequence[Call], faults: Sequence[int] = ()) -> list[Call]:
    """The plainest of the first few in a history that is not linearizable. `faults` are the times of those."""

    def clutter(shown: list[Call]) -> int:
        moments = [*faults, *(call.invoked for call in shown)]
        return sum(call.invoked < at < (call.completed or inf) for call in shown for at in moments)

    original, found = calls, list[list[Call]]()
    while True:
        found.append(latest := _first_witness(calls))
        last = max((call for call in latest if call.op.is_sure), key=lambda call: call.completed or inf)
        # Without that answer and those that a fault falls into, the next may tell the same flaw more plainly.
        calls = [_forgotten(call) if call is last or (call in latest and clutter([call])) else call for call in calls]
        if (len(latest) <= 3 and not clutter(latest)) or len(found) == _WITNESSES or not _is_broken(calls):
            places = {call.invoked for call in min(found, key=lambda shown: (len(shown), clutter(shown)))}
            return [call for call in original if call.invoked in places]


def _forgotten(call: Call) -> Call:
    return call._replace(op=call.op._replace(outcome="unknown"))


def _is_broken(calls: Sequence[Call]) -> bool:
    try:
        return not is_linearizable(calls, _STATES_PER_SHRINK)
    except SearchLimit:
        return False


def _first_witness(calls: Sequence[Call]) -> list[Call]:
    """The one that ends first.

    An operation is never removed, only its outcome forgotten. That allows more orders, never fewer, so what is left
    is a fault of the real history. The answer also has the writes that explain the values in it.
    """

    def suffice(kept: list[Call]) -> bool:
        places = {call.invoked for call in kept}
        return _is_broken(
            [call if call.invoked in places else weak for call, weak in zip(calls, forgotten, strict=True)]
        )

    forgotten = list(map(_forgotten, calls))
    writes = [call for call in calls if call.op.may_write]
    sure = sorted((call for call in calls if call.op.is_sure), key=lambda call: call.completed or inf)
    fine, broken = 0, len(sure)
    while broken - fine > 1:
        middle = (fine + broken) // 2
        fine, broken = (fine, middle) if suffice(sure[:middle]) else (middle, broken)
    # Reads go first, because an acknowledged write tells a plainer story than a read that stands for it.
    kept = fewest(sorted(sure[:broken], key=lambda call: call.op.may_write), suffice, _SHRINKS)
    values = {call.op.value for call in kept if call.op.kind == "read"} | {call.op.old for call in kept}
    sources = (call for call in writes if call.op.value in values and call not in kept)
    return sorted([*kept, *sources], key=lambda call: call.invoked)
