"""Striking a process at an exchange that it makes: before its request, while it waits, or before the reply."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from org_chaos.core.plan import Moment
from org_chaos.net.end import End
from org_chaos.net.link import Link, Toxic
from org_chaos.process.family import COMMANDS
from org_chaos.runner.observer import Injector
from org_chaos.syscalls import proc

if TYPE_CHECKING:
    from org_chaos.core.history import Event
    from org_chaos.core.message import Message
    from org_chaos.faults.process.process_fault import Blow
    from org_chaos.net.exchange import Exchange
    from org_chaos.runner.execution import Execution

_TICK, _REACTION = 0.01, 1.0  # Seconds. A program that lives on gets at most the latter to react before bytes move.
_PHRASES: dict[Moment, tuple[str, str]] = {
    "before": ("before {who} can send its {name}", "is never sent"),
    "during": ("while {who} waits for the reply to its {name}", "arrives"),
    "after": ("before {who} hears the reply to its {name}", "is answered, but that is not heard yet"),
}


class AtExchange(Injector, Toxic):
    _link: Link | None = None

    def __init__(self, blow: Blow, victim: str, moment: Moment) -> None:
        self._blow, self._victim, self._moment = blow, victim, moment
        self._has_struck = False
        self._unheard: list[bytes] | None = None  # What the server says while the victim reacts.

    def on_exchange(self, execution: Execution, event: Event[Message], link: Link, exchange: Exchange) -> None:
        if self._link or event.actor.service != self._victim:
            return
        self._execution, self._event, self._link, self._exchange = execution, event, link, exchange
        self._process = execution.services.process_behind(link)
        execution.services[exchange.service].proxy.toxics.insert(0, self)
        # A request has left a program that has gone on without its reply, so that one is struck once it has arrived.
        if self._moment == "before" and not self._process:
            self._moment = "during"
        if self._moment == "before" and self._strike():
            link.reset()
        elif self._moment == "before":
            link.withhold()
            self._once_at_rest(link.resume)

    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        is_whole = exchange.request_ended or not exchange.is_framed
        if is_due := self._is_due(exchange, "during") and is_whole:
            link.server.send(data)
            link.server.uncork()
            self._strike_unheard(link, b"")
        return is_due

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if link is self._link and self._unheard is not None:
            self._unheard.append(data)
        elif self._is_due(exchange, "after") and exchange.is_answered:
            self._strike_unheard(link, data)
        else:
            return False
        return True

    def on_close(self, link: Link, end: End, clean: bool) -> bool:
        if link is self._link and end is link.server:
            if self._is_due(self._exchange, "after") and self._exchange.reply_size:  # The close is what ends the reply.
                self._strike()
            self.release()
        return False

    def release(self) -> None:
        unheard, self._unheard = self._unheard, None
        if self._link:
            self._link.client.send(b"".join(unheard or ()))
            self._link.resume()

    def on_exit(self, execution: Execution) -> None:
        if self._has_struck:
            self._blow.on_exit(execution)

    def on_end(self, execution: Execution) -> None:
        if self._has_struck:
            self._blow.on_end(execution)

    def _is_due(self, exchange: Exchange, moment: Moment) -> bool:
        return exchange is self._exchange and self._moment == moment and not self._has_struck

    def _strike(self) -> bool:
        self._has_struck, (when, fate) = True, _PHRASES[self._moment]
        who = "it" if self._victim or self._event.phase == "run" else f"`{self._event.phase}`"
        when = when.format(who=who, name=self._exchange.message().name.removesuffix(","))
        return self._blow.strike_at(self._execution, self._event, self._process, when, fate)

    def _strike_unheard(self, link: Link, data: bytes) -> None:
        self._unheard = [data]
        self._strike()
        self._once_at_rest(self.release)

    def _once_at_rest(self, action: Callable[[], None], waited: float = 0, earlier: object = None) -> None:
        execution = self._execution
        family = execution.services[self._victim].family if self._victim else COMMANDS
        mark = proc.rest_mark(execution.sandbox.supervisor.members(family))
        if (mark is not None and mark == earlier) or waited > _REACTION:
            action()
        else:
            execution.sandbox.supervisor.later(_TICK, lambda: self._once_at_rest(action, waited + _TICK, mark))
