"""`slow`: the link to a service is late, narrow, delivers in pieces or closes late."""

import random
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from org_chaos.faults.exchanges import TARGET, ServiceFault
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link, Toxic
from org_chaos.process.loop import Loop
from org_chaos.runner.record import Run
from org_chaos.spec.keys import Key, above_zero, from_zero, one_of, whole_number
from org_chaos.words import count, listing

_MILLISECONDS = from_zero("a number of milliseconds")
_WHEN_NONE_IS_GIVEN = {"latency": 100, "slice": 16}
_MAX_QUEUED = 2**20
_RATE_TICKS = 50  # A second's worth of bytes goes out in this many pieces.
# The first pieces of a message are so far apart that a reader gets them one by one, even on a busy machine.
_GAPS = (0.03,) * 3 + (0.001,) * 200


class _Lane:
    """One direction of one connection."""

    def __init__(self, loop: Loop, to: End, settings: dict[str, Any], chance: random.Random) -> None:
        self._loop, self._to, self._settings, self._chance = loop, to, settings, chance
        self._queue: deque[tuple[float, memoryview | Callable[[], None]]] = deque()
        self._queued = self._pieces = 0
        self._free_at = 0.0
        rate = settings["rate"] and max(round(settings["rate"] * 1000 / _RATE_TICKS), 1)
        self._piece_size: int | None = min(filter(None, [settings["slice"], rate]), default=None)

    def add(self, item: memoryview | Callable[[], None], further_delay: float = 0) -> None:
        latency, jitter = self._settings["latency"] or 0, self._settings["jitter"] or 0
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
            gap = _GAPS[self._pieces] if self._settings["slice"] and self._pieces < len(_GAPS) else 0
            self._free_at = time.monotonic() + max(gap, len(piece) / 1000 / (self._settings["rate"] or float("inf")))
            self._pieces += 1
        else:
            item()
        self._schedule()


class _Slowing(Toxic):
    def __init__(self, loop: Loop, settings: dict[str, Any]) -> None:
        self._loop, self._settings = loop, settings
        self._lanes: dict[End, _Lane] = {}
        self._chance = random.Random(0)
        self.has_slowed = False

    def _lane(self, link: Link, to: End) -> _Lane | None:
        if self._settings["stream"] == ("upstream" if to is link.client else "downstream"):
            return None
        self.has_slowed = True
        if to not in self._lanes:
            self._lanes[to] = _Lane(self._loop, to, self._settings, self._chance)
        return self._lanes[to]

    def _pass(self, link: Link, to: End, data: bytes) -> None:
        if lane := self._lane(link, to):
            lane.add(memoryview(data))
        else:
            to.send(data)

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> None:
        self._pass(link, link.server, data)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        self._pass(link, link.client, data)

    def on_end(self, link: Link, end: End, clean: bool) -> None:
        pass_on = partial(super().on_end, link, end, clean)
        if lane := self._lane(link, end.peer):
            lane.add(pass_on, self._settings["close"] or 0)
        else:
            pass_on()

    def release(self) -> None:
        for lane in self._lanes.values():
            lane.flush()


_AMOUNTS = (
    Key("latency", _MILLISECONDS, "How late each byte arrives."),
    Key("jitter", _MILLISECONDS, "The most by which that varies, either way. The order is kept."),
    Key("rate", above_zero("a number of KB a second"), "The width of each connection."),
    Key("slice", whole_number(1), "Bytes that arrive at a time."),
    Key("close", _MILLISECONDS, "How much later than the data a close arrives."),
)
_STREAM = one_of(
    "downstream", "upstream", "both", down="downstream", up="upstream", reply="downstream", request="upstream"
)


class Slow(ServiceFault):
    kind = "slow"
    summary = "All connections to the service are slow. With no amount given, it is 100 ms late, in pieces of 16 bytes."
    keys = (TARGET, *_AMOUNTS, Key("stream", _STREAM, "Replies, requests or both.", "downstream"))

    def sweep(self, control: Run) -> Sweep:
        return self.each_of([name for name in self.targets() if name in control.contacted])

    def provoke(self, control: Run, case: Case) -> Trial:
        settings = self.settings | ({} if any(self.settings[key.name] for key in _AMOUNTS) else _WHEN_NONE_IS_GIVEN)
        self.stage.reset()
        slowing = _Slowing(self.stage.sandbox.supervisor, settings)
        run = self.run_with(control, case.variant.service, slowing)
        ways = {
            "latency": f"is {settings['latency']} ms late",
            "jitter": f"varies by {settings['jitter']} ms",
            "rate": f"carries {settings['rate']} KB/s",
            "slice": f"delivers {count(settings['slice'] or 0, 'byte')} at a time",
            "close": f"closes {settings['close']} ms late",
        }
        action = f"the link to {case.variant.service} {listing(way for name, way in ways.items() if settings[name])}"
        return Trial(run, action, fired=slowing.has_slowed, prelude=[action], detail=settings["slice"])
