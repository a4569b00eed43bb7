"""Waiting for descriptors and timers on one thread, so that all that happens in a trial has one order."""

import heapq
import select
import time
from collections.abc import Callable
from itertools import count

UNEVENTFUL = object()
"""From a handler: nothing has happened that anybody waits for."""


class Loop:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[int], object]] = {}
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()

    def watch(self, descriptor: int, handler: Callable[[int], object], events: int = select.POLLIN) -> None:
        self._handlers[descriptor] = handler
        self._poll.register(descriptor, events)

    def attend(self, descriptor: int, on_readable: Callable[[], bool]) -> None:
        """Call `on_readable` whenever there is input, until it returns False or the trial ends."""
        self.watch(descriptor, lambda events: None if on_readable() else self.forget(descriptor))

    def forget(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), action))

    def drop_timers(self) -> None:
        self._timers.clear()

    def wait(self, seconds: float) -> bool:
        """Handle what happens within `seconds`, and return after the first of it. Say whether anything did."""
        timers, deadline, has_been_busy = self._timers, time.monotonic() + seconds, False
        while True:
            left = (min(deadline, timers[0][0]) if timers else deadline) - time.monotonic()
            ready = self._poll.poll(0 if left < 0 else 3600_000 if left > 3600 else left * 1000)
            goes_on, has_been_busy = bool(ready) and left > 0, has_been_busy or bool(ready)
            for descriptor, events in ready:
                handler = self._handlers.get(descriptor)
                goes_on &= handler is not None and handler(events) is UNEVENTFUL
            if not goes_on:
                break
        now = time.monotonic()  # Timers that set each other again must not keep it from the descriptors.
        while timers and timers[0][0] <= now:
            heapq.heappop(timers)[2]()
        return has_been_busy
