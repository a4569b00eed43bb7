"""Faults that keep a request from being answered: `reset`, `blackhole`, `freeze` and `restart`."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Unanswered,
)
from org_chaos.faults.network.absences import Frozen, Restarted
from org_chaos.faults.network.service_fault import ExchangeFault, Tamper
from org_chaos.faults.network.toxics import ExchangeToxic
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.runner.observer import Injector
from org_chaos.spec.keys import SECONDS, Key
from org_chaos.words import duration

if TYPE_CHECKING:
    from random import Random

    from org_chaos.faults.nemesis import Nemesis
    from org_chaos.runner.runner import Runner


class Reset(ExchangeFault):
    summary = "At each exchange, the connection is reset before the request arrives."

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Resetting(action)


class _Resetting(ExchangeToxic):
    def begin(self, link: Link) -> None:
        self.strike(Unanswered(self.service.name), "never arrives: the connection is reset")
        link.reset()


class Blackhole(ExchangeFault):
    summary = "At each exchange, the client's connection goes silent, and stays open. New ones work."

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Swallowing(action)


class _Swallowing(ExchangeToxic):
    def begin(self, link: Link) -> None:
        self.strike(Unanswered(self.service.name), "never arrives: the connection goes silent")
        link.client.pause()
        link.server.close()  # Or one that serves a connection at a time would be silent to all.

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        return link is self.link

    def release(self) -> None:
        if self.link:
            self.link.reset()


class Freeze(ExchangeFault):
    summary = "At each exchange, all processes of the service are stopped just before the request arrives."
    seconds = Key("seconds", SECONDS, "When they go on. Left out, once `run` has ended.")
    strikes_clients = True

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Freezing(action, self.seconds)

    def nemeses(self, runner: Runner, random: Random) -> list[Nemesis]:
        return [Frozen(runner.services[name]) for name in self.targets]


class _Freezing(ExchangeToxic):
    _unasked = b""  # A greeting or a push has left the service before the freeze, so it is held back here.

    def begin(self, link: Link) -> None:
        self.service.freeze()
        name, how_long = self.service.name, f" for {duration(self.seconds)}" if self.seconds else ""
        self.strike(Unanswered(name), f"finds {name} frozen{how_long}")
        if self.seconds:
            self.loop.later(self.seconds, self.release)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if is_held := link is self.link and not self.exchange.request and not self.is_over:
            self._unasked += data
            link.server.pause()
        return is_held

    def release(self) -> None:
        if self.link and not self.is_over:
            self.service.send(signal.SIGCONT)
            self.link.client.send(self._unasked)
            self.link.server.pause(False)
        super().release()


class Restart(ExchangeFault):
    summary = "At each exchange, the service gets `kill -9` just before the request arrives, and is started again."
    seconds = Key("seconds", SECONDS, "How long it stays away, or until `run` has ended.", 0)
    strikes_clients = True

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Restarting(action, self.seconds)

    def nemeses(self, runner: Runner, random: Random) -> list[Nemesis]:
        return [Restarted(runner.services[name]) for name in self.targets]


class _Restarting(ExchangeToxic):
    def begin(self, link: Link) -> None:
        name = self.service.name
        self.strike(Unanswered(name, was_killed=True), f"never arrives: {name} is killed, and started again")
        self.service.kill()
        link.reset()
        self.loop.later(self.seconds or 0, lambda: None if self.is_over else self.service.restart())
