"""Sorting the steps that wait into lanes, each of which takes its steps one after another.

A lane follows the work, not a thread. It goes from a shell to each child in turn, and with a request into the thread
of the service that answers it. So a copy has one lane, unless several of its threads wait at once.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.history import Actor

if TYPE_CHECKING:
    from org_chaos.core.calls import FileCall
    from org_chaos.net.exchange import Exchange
    from org_chaos.net.link import Link
    from org_chaos.syscalls.seccomp import Stop

PER_THREAD = 1000
"""A copy's first lane has that copy's number, and each further one this much more. Services count as copy 0."""


class Held(NamedTuple):
    """A call that waits at the tap."""

    actor: Actor
    stop: Stop
    call: FileCall


class Withheld(NamedTuple):
    """A request that waits in the proxy."""

    actor: Actor
    link: Link
    exchange: Exchange
    awaited_since: float | None = None  # From when its client was seen to wait for the reply.


Pending = Held | Withheld


class Lane:
    def __init__(self, number: int) -> None:
        self.number, self.copy = number, number % PER_THREAD
        self.next: Pending | None = None
        self.asleep = False
        self.requests: list[Exchange] = []
        self.fruitless: Counter[object] = Counter()

    def awaits(self, service: str) -> bool:
        self.requests = [each for each in self.requests if not each.is_answered]
        return any(each.service == service for each in self.requests)


class Lanes(dict[int, Lane]):
    def __init__(self, copies: list[int], by_thread: bool) -> None:
        """Without `by_thread`, each copy has only its first lane."""
        super().__init__((copy, Lane(copy)) for copy in copies)
        self._by_thread = by_thread
        self._latest: dict[object, Lane] = {}  # By thread or connection.

    def place(self, arrivals: list[Pending], mover: Lane | None) -> list[Pending]:
        """The answer is those for which there is no lane yet. Their order of arrival must not matter."""
        left = []
        for pending in sorted(arrivals, key=lambda pending: (_source(pending) not in self._latest, pending.actor)):
            if lane := self._lane_for(pending, mover):
                lane.next, self._latest[_source(pending)] = pending, lane
            else:
                left.append(pending)
        return left

    def _lane_for(self, pending: Pending, mover: Lane | None) -> Lane | None:
        service, copy, _ = pending.actor
        latest, free = self._latest.get(_source(pending)), [lane for lane in self.values() if not lane.next]
        if service:
            fitting = [lane for lane in free if lane.awaits(service)] + [lane for lane in free if not lane.copy]
        else:
            copy = copy or (mover.copy if mover else 0)  # It has closed its connection, and cannot be found.
            fitting = [lane for lane in free if lane.copy == copy]
        if fitting:
            return next((lane for lane in (latest, mover) if lane in fitting and lane), fitting[0])
        if not self._by_thread:
            return None
        number = max((lane.number for lane in self.values() if lane.copy == copy), default=0) + PER_THREAD
        return self.setdefault(number, Lane(number))


def _source(pending: Pending) -> object:
    return pending.link if isinstance(pending, Withheld) else pending.stop.thread
