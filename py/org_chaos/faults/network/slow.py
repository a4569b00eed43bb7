"""`slow`: the link to a service is late, narrow, delivers in pieces or closes late."""

from __future__ import annotations

import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.effects import (
    Injected,
    Missed,
    Slowed,
)
from org_chaos.faults.fault import Point
from org_chaos.faults.network.service_fault import ServiceFault
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link, Toxic
from org_chaos.process.loop import Loop
from org_chaos.runner.observer import Command, Injector
from org_chaos.spec.keys import Key, above_zero, from_zero, one_of, whole_number
from org_chaos.words import count, listing

if TYPE_CHECKING:
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_MILLISECONDS = from_zero("a number of milliseconds")
_MAX_QUEUED = 2**20
_RATE_TICKS = 50  # A second's worth of bytes goes out in this many pieces.
# The first pieces of a message are so far apart that a reader gets them one by one, even on a busy machine.
_GAPS = (0.03,) * 3 + (0.001,) * 200
_STREAM = one_of(
    "downstream", "upstream", "both", down="downstream", up="upstream", reply="downstream", request="upstream"
)


class _Slowness(NamedTuple):
    latency: float | None = None
    jitter: float | None = None
    rate: float | None = None
    slice: int | None = None
    close: float | None = None

    def __str__(self) -> str:
        ways = (
            f"is {self.latency} ms late",
            f"varies by {self.jitter} ms",
            f"carries {self.rate} KB/s",
            f"delivers {count(self.slice or 0, 'byte')} at a time",
            f"closes {self.close} ms late",
        )
        return listing(way for way, amount in zip(ways, self, strict=True) if amount)


class Slow(ServiceFault[str]):
    summary = "All connections to the service are slow. With no amount given, it is 100 ms late, in pieces of 16 bytes."
    latency = Key("latency", _MILLISECONDS, "How late each byte arrives.")
    jitter = Key("jitter", _MILLISECONDS, "The most by which that varies, either way. The order is kept.")
    rate = Key("rate", above_zero("a number of KB a second"), "The bandwidth of each connection.")
    slice = Key("slice", whole_number(1), "Bytes that arrive at a time.")
    close = Key("close", _MILLISECONDS, "How much later than the data a close arrives.")
    stream = Key("stream", _STREAM, "Replies, requests or both.", "downstream")

    def points(self, recording: Recording) -> Iterator[Point[str]]:
        for start, result in recording.starts():
            yield from (Point(start, [name]) for name in self.targets if name in result.contacted)

    def injector(self, runner: Runner, action: str) -> Injector:
        given = _Slowness(self.latency, self.jitter, self.rate, self.slice, self.close)
        amounts = given if any(given) else _Slowness(latency=100, slice=16)
        return _Slowing(runner.sandbox.supervisor, action, amounts, self.stream)


class _Slowing(Injector, Toxic):
    def __init__(self, loop: Loop, service: str, amounts: _Slowness, stream: str) -> None:
        self._loop, self._service, self._amounts, self._stream = loop, service, amounts, stream
        self._lanes: dict[End, _Lane] = {}
        self._chance = random.Random(0)

    def on_start(self, execution: Execution, command: Command) -> Command:
        execution.services[self._service].proxy.toxics.insert(0, self)
        title = f"the link to {self._service} {self._amounts}"
        execution.record(Injected(Slowed(self._service, bool(self._amounts.slice)), title, (title,)))
        return command

    def on_end(self, execution: Execution) -> None:
        if not self._lanes:
            execution.record(Missed())

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        return self._delay(link, link.server, memoryview(data))

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        return self._delay(link, link.client, memoryview(data))

    def on_close(self, link: Link, end: End, clean: bool) -> bool:
        return self._delay(link, end.peer, partial(link.pass_end, end, clean), self._amounts.close or 0)

    def release(self) -> None:
        for lane in self._lanes.values():
            lane.flush()

    def _delay(self, link: Link, to: End, item: memoryview | Callable[[], None], further: float = 0) -> bool:
        if self._stream == ("upstream" if to is link.client else "downstream"):
            return False
        if to not in self._lanes:
            self._lanes[to] = _Lane(self._loop, to, self._amounts, self._chance)
        self._lanes[to].add(item, further)
        return True


class _Lane:
    """One direction of one connection."""

    def __init__(self, loop: Loop, to: End, settings: _Slowness, chance: random.Random) -> None:
        self._loop, self._to, self._settings, self._chance = loop, to, settings, chance
        self._queue: deque[tuple[float, memoryview | Callable[[], None]]] = deque()
        self._queued = self._pieces = 0
        self._free_at = 0.0
        rate = settings.rate and max(round(settings.rate * 1000 / _RATE_TICKS), 1)
        self._piece_size = min((int(size) for size in (settings.slice, rate) if size), default=None)

    def add(self, item: memoryview | Callable[[], None], further_delay: float = 0) -> None:
        latency, jitter = self._settings.latency or 0, self._settings.jitter or 0
        delay = max(latency + self._chance.uniform(-jitter, jitter) + further_delay, 0) / 1000
        self._queue.append((time.monotonic() + delay, item))
        self._queued += len(item) if isinstance(item, memoryview) else 0
        self._to.peer.pause(self._queued > _MAX_QUEUED)
        if len(self._queue) == 1:
            self._pieces = 0
            self._schedule()

    def flush(self) -> None:
        while self._queue:
            item = self._queue.popleft()[1]
            if isinstance(item, memoryview):
                self._to.send(bytes(item))
            else:
                item()
        self._to.peer.pause(False)

    def _schedule(self) -> None:
        if self._queue:
            self._loop.later(max(self._queue[0][0], self._free_at) - time.monotonic(), self._deliver)

    def _deliver(self) -> None:
        if not self._queue:
            return
        due, item = self._queue.popleft()
        if isinstance(item, memoryview):
            piece = item[: self._piece_size]
            if len(piece) < len(item):
                self._queue.appendleft((due, item[len(piece) :]))
            self._to.send(bytes(piece))
            self._queued -= len(piece)
            self._to.peer.pause(self._queued > _MAX_QUEUED)
            gap = _GAPS[self._pieces] if self._settings.slice and self._pieces < len(_GAPS) else 0
            self._free_at = time.monotonic() + max(gap, len(piece) / 1000 / (self._settings.rate or float("inf")))
            self._pieces += 1
        else:
            item()
        self._schedule()
