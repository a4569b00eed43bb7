"""The listener in front of one service."""

import socket
from collections.abc import Callable

from org_chaos.core.errors import NoEvidence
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
        self._links: list[Link] = []
        self._toxic = Toxic()
        self._record: Callable[[Exchange], None] | None = None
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
        self._links.clear()

    def arm(self, toxic: Toxic | None, record: Callable[[Exchange], None]) -> None:
        """From now on number the exchanges, show each to `record` as it begins, and let `toxic` at them."""
        self._hand_to(toxic or Toxic())
        self._record, self._exchanges, self.was_contacted = record, 0, False

    def disarm(self) -> None:
        self._record = None
        self._toxic.release()
        self._hand_to(Toxic())

    def _hand_to(self, toxic: Toxic) -> None:
        self._toxic = toxic
        for link in self._links:
            link.toxic = toxic

    def _accept(self, events: int) -> None:
        assert self._listener
        try:
            client = End(self._loop, self._listener.accept()[0], self._ends, to_server=False)
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            raise NoEvidence(f"the proxy for {self._service} can take no more connections: {error.strerror}") from None
        if len(self._links) > 2 * len(self._ends):
            self._links = [link for link in self._links if link.is_open]
        self._links.append(Link(client, self._dial, self._begin, self._toxic))
        self.was_contacted = True

    def _dial(self) -> End:
        connection = socket.socket()
        connection.setblocking(False)
        connection.connect_ex((LOOPBACK, self.ports.service))  # A failure shows at the first read.
        return End(self._loop, connection, self._ends, to_server=True)

    def _begin(self) -> Exchange:
        if not self._record:
            return Exchange(self._service)
        self._exchanges += 1
        self.was_contacted = True
        exchange = Exchange(self._service, self._exchanges)
        self._record(exchange)
        return exchange
