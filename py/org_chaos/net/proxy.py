"""The listener in front of one service."""

import errno
import socket
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from org_chaos.core.errors import NoEvidence
from org_chaos.net.addresses import Address, family_of
from org_chaos.net.caller import has_gone
from org_chaos.net.conversation import Conversation
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link, Toxic
from org_chaos.net.ports import LOOPBACK, PortPair
from org_chaos.process.loop import Loop

_BACKLOG = 4096
_GREETING_PATIENCE = 0.05  # Seconds after which a silent client may be waiting for the server to speak first.
_AT_ONCE = 0.02  # Seconds.

Gate = Callable[[Link, Exchange], bool]


class Dialler(NamedTuple):
    process: int | None = None
    service: str = ""


class Cut(NamedTuple):
    """Which directions are silent, on the connections that one other service makes."""

    requests: bool = False
    replies: bool = False


class Toll(NamedTuple):
    """What the cuts have done."""

    has_held: bool = False
    prober: str = ""  # A service that has connected and left at once, and so has wrongly found this one within reach.


class Proxy:
    def __init__(self, loop: Loop, service: str, ports: PortPair) -> None:
        self._loop, self._service, self.ports = loop, service, ports
        self._listener: socket.socket | None = None
        self._doors: dict[tuple[Address, int], tuple[socket.socket, deque[Dialler]]] = {}  # With who is being let in.
        self._ends: set[End] = set()
        self._expected: dict[int, Dialler] = {}  # At the listener, by the port that they come from.
        self._peers: list[Link] = []  # Those that services have made.
        self._cuts: dict[str, Cut] = {}
        self._toll = Toll()
        self._newest: set[Link] = set()  # Silenced, and made just now.
        self.toxics: list[Toxic] = []
        self._record: Callable[[Link, Exchange], None] | None = None
        self._gate: Gate | None = None
        self._exchanges = 0
        self.transcript: list[Exchange] | None = None  # It gets every exchange, in any phase.
        self.was_contacted = self._greets = False

    @property
    def is_open(self) -> bool:
        return self._listener is not None

    def open(self) -> None:
        if not self._listener:
            self._listener = socket.create_server((LOOPBACK, self.ports.proxy), backlog=_BACKLOG)
            self._listen(self._listener, None, deque())

    def refuse(self) -> None:
        """New connections are refused, as by a port that nobody listens on."""
        for listener in filter(None, (self._listener, *(door for door, _ in self._doors.values()))):
            self._loop.forget(listener.fileno())
            listener.close()
        self._listener, self._doors, self._expected = None, {}, {}

    def close(self) -> None:
        self.refuse()
        for end in list(self._ends):
            end.close(reset=True)

    def admit(self, client: socket.socket, dialler: Dialler) -> int:
        """Connect a socket to the listener, so that its owner is known however soon it closes. As `adopt`."""
        if not self._listener:
            return errno.ECONNREFUSED
        host = LOOPBACK if client.family == socket.AF_INET else f"::ffff:{LOOPBACK}"
        if (error := client.connect_ex((host, self.ports.proxy))) in (0, errno.EINPROGRESS):
            self._expected[client.getsockname()[1]] = dialler
        return error

    def adopt(self, client: socket.socket, address: Address, dialler: Dialler) -> int:
        """Connect the socket of a process here, in place of that address of the service. The answer is an `errno`."""
        if not self._listener:
            return errno.ECONNREFUSED
        if (key := (address, client.family)) not in self._doors:
            door = socket.socket(client.family)
            host = f"::ffff:{address.host}" if client.family != family_of(address) else address.host
            door.bind((host, 0) if address.port else "")  # Linux chooses the port, or the name.
            door.listen(_BACKLOG)
            self._doors[key] = door, deque()
            self._listen(door, address, self._doors[key][1])
        door, callers = self._doors[key]
        if (error := client.connect_ex(door.getsockname())) in (0, errno.EINPROGRESS):
            callers.append(dialler)
        return error

    def cut(self, origin: str, cut: Cut) -> None:
        """Silence the connections that this service has made, and those that it will make."""
        self._cuts[origin] = cut
        for link in self._peers:
            self._silence(link)

    def heal(self) -> Toll:
        """What has waited arrives, but for a new connection whose maker has given up on it."""
        self._drop_abandoned()
        links, self._cuts = [link for link in self._peers if link.origin in self._cuts], {}
        has_waited = any(end.is_silenced and end.has_unread for link in links for end in (link.client, link.server))
        for link in links:
            self._silence(link)
            link.server.connect()
        toll, self._toll = self._toll, Toll()
        return toll._replace(has_held=toll.has_held or has_waited)

    def _drop_abandoned(self) -> None:
        for link in self._peers:
            if link.client.is_silenced and link.client.is_open and not link.server.is_reached and has_gone(link.client):
                if link in self._newest:
                    self._note_probe(link)
                link.reset()
        self._peers = [link for link in self._peers if link.client.is_open]

    def _note_probe(self, link: Link) -> None:
        self._newest.discard(link)
        if link.client.is_silenced and link.client.is_open and link.client.is_abandoned and not link.client.has_unread:
            self._toll = self._toll._replace(prober=link.origin)

    def _silence(self, link: Link) -> None:
        cut = self._cuts.get(link.origin, Cut())
        link.client.silence(cut.requests)
        link.server.silence(cut.replies)

    def arm(self, record: Callable[[Link, Exchange], None], gate: Gate | None = None) -> None:
        """From now on number the exchanges, and show each to `record` as it begins, once it has passed the `gate`."""
        self._record, self._gate, self._exchanges, self.was_contacted = record, gate, 0, False

    def open_gate(self) -> None:
        self._gate = None

    def disarm(self) -> None:
        self._record = None
        while self.toxics:
            self.toxics.pop(0).release()

    def _listen(self, listener: socket.socket, address: Address | None, callers: deque[Dialler]) -> None:
        listener.setblocking(False)
        self._loop.watch(listener.fileno(), lambda events: self._accept(listener, address, callers))

    def _accept(self, listener: socket.socket, address: Address | None, callers: deque[Dialler]) -> None:
        try:
            connection, source = listener.accept()
            client = End(self._loop, connection, self._ends, None)
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            raise NoEvidence(f"the proxy for {self._service} can take no more connections: {error.strerror}") from None
        conversation = Conversation(self._begin, lambda: self._exchanges)
        dial = partial(self._dial, address)
        link = Link(self._loop, client, dial, conversation, self._announce, self.toxics, self._withholds)
        dialler = callers.popleft() if callers else Dialler() if address else self._expected.pop(source[1], Dialler())
        (link.process, link.origin), self.was_contacted = dialler, True
        if link.origin:
            self._drop_abandoned()
            self._peers.append(link)
            self._silence(link)
        if client.is_silenced:
            self._toll = self._toll._replace(has_held=True)
            self._newest.add(link)
            self._loop.later(_AT_ONCE, partial(self._note_probe, link))
            return
        # A server that takes one client at a time must take them in the order in which the gate lets them in.
        if self._gate and not self._greets:
            self._loop.later(_GREETING_PATIENCE, lambda: None if link.is_held else link.server.connect())
        else:
            link.server.connect()
        client.read_now()  # Or the client's next call might be seen before its request.

    def _begin(self) -> Exchange:
        exchange = Exchange(self._service)
        if self.transcript is not None:
            exchange.checksums = [0, 0]
            self.transcript.append(exchange)
        return exchange

    def _dial(self, address: Address | None) -> End:
        address = address or Address(LOOPBACK, self.ports.service, True)
        return End(self._loop, socket.socket(family_of(address)), self._ends, address)

    def _withholds(self, link: Link, exchange: Exchange) -> bool:
        return self._gate is not None and self._gate(link, exchange)

    def _announce(self, link: Link, exchange: Exchange) -> None:
        self._greets |= not exchange.request and not exchange.is_push
        if self._record:
            self._exchanges += 1
            exchange.number, self.was_contacted = self._exchanges, True
            self._record(link, exchange)
