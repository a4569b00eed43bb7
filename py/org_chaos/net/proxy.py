"""The listener in front of one service."""

import socket
from collections.abc import Callable
from functools import partial

from org_chaos.core.errors import NoEvidence
from org_chaos.net.conversation import Conversation
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link, Toxic
from org_chaos.net.ports import LOOPBACK, PortPair
from org_chaos.process.loop import Loop

_BACKLOG = 4096


class Proxy:
    def __init__(self, loop: Loop, service: str, ports: PortPair) -> None:
        self._loop, self._service, self.ports = loop, service, ports
        self._listener: socket.socket | None = None
        self._ends: set[End] = set()
        self.toxics: list[Toxic] = []
        self._record: Callable[[Link, Exchange], None] | None = None
        self._exchanges = 0
        self.was_contacted = False

    def open(self) -> None:
        if not self._listener:
            self._listener = socket.create_server((LOOPBACK, self.ports.proxy), backlog=_BACKLOG)
            self._listener.setblocking(False)
            self._loop.watch(self._listener.fileno(), self._accept)

    def refuse(self) -> None:
        """New connections are refused, as by a port that nobody listens on."""
        if self._listener:
            self._loop.forget(self._listener.fileno())
            self._listener.close()
            self._listener = None

    def close(self) -> None:
        self.refuse()
        for end in list(self._ends):
            end.close(reset=True)

    def arm(self, record: Callable[[Link, Exchange], None]) -> None:
        """From now on number the exchanges, and show each to `record` as it begins."""
        self._record, self._exchanges, self.was_contacted = record, 0, False

    def disarm(self) -> None:
        self._record = None
        while self.toxics:
            self.toxics.pop(0).release()

    def _accept(self, events: int) -> None:
        assert self._listener
        try:
            client = End(self._loop, self._listener.accept()[0], self._ends, to_server=False)
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            raise NoEvidence(f"the proxy for {self._service} can take no more connections: {error.strerror}") from None
        conversation = Conversation(partial(Exchange, self._service), lambda: self._exchanges)
        Link(self._loop, client, self._dial, conversation, self._announce, self.toxics)  # It lives on in its two ends.
        self.was_contacted = True

    def _dial(self) -> End:
        connection = socket.socket()
        connection.setblocking(False)
        connection.connect_ex((LOOPBACK, self.ports.service))  # A failure shows at the first read.
        return End(self._loop, connection, self._ends, to_server=True)

    def _announce(self, link: Link, exchange: Exchange) -> None:
        if self._record:
            self._exchanges += 1
            exchange.number, self.was_contacted = self._exchanges, True
            self._record(link, exchange)
