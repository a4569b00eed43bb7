"""One socket of a proxied connection. It never blocks, and reads only while its peer keeps up."""

import contextlib
import errno
import select
import socket
import struct
from collections.abc import Callable
from select import POLLIN, POLLOUT

from org_chaos.net.addresses import Address, connect
from org_chaos.process.loop import Loop

_READ_SIZE = 2**17 - 64  # Any larger, and each read would map fresh memory.
_NO_LINGER = struct.pack("ii", 1, 0)


class End:
    def __init__(self, loop: Loop, connection: socket.socket, open_ends: "set[End]", server: Address | None) -> None:
        """An end that leads to a `server` connects to it at `connect`, or else when it is first used."""
        self._loop, self._socket, self._open_ends, self._to_server = loop, connection, open_ends, bool(server)
        self._unreached = server
        self.on_data: Callable[[bytes], object] = lambda data: None
        self.on_end: Callable[[bool], object] = lambda clean: self.close()
        self.peer = self  # Where what is read here goes.
        self.outbox = bytearray()
        self._corked: list[bytes] | None = None
        self.is_open = self.can_send = True
        self.has_ended = self.is_silenced = self._is_paused = self._is_finishing = False
        connection.setblocking(False)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        open_ends.add(self)
        self._listen()

    @property
    def addresses(self) -> tuple[tuple[str, int], tuple[str, int]]:
        """Of the other side, and ours."""
        return self._socket.getpeername(), self._socket.getsockname()

    @property
    def is_abandoned(self) -> bool:
        """Whether the other side has stopped sending, even if bytes of it are still to be read."""
        if not self.is_open:
            return True
        (poll := select.poll()).register(self._socket, select.POLLRDHUP)
        return bool(poll.poll(0))

    @property
    def is_reached(self) -> bool:
        return not self._unreached

    @property
    def has_unread(self) -> bool:
        try:
            return bool(self._socket.recv(1, socket.MSG_PEEK))
        except OSError:
            return False

    def connect(self) -> None:
        if self._unreached and self.is_open:
            connect(self._socket, self._unreached)
            self._unreached = None
            self._listen()

    def read_now(self) -> None:
        self._read(POLLIN)

    def silence(self, is_silenced: bool) -> None:
        """Meanwhile its bytes and its close wait in the kernel, as they would for a link that is down."""
        self.is_silenced = is_silenced
        self._listen()

    def send(self, data: bytes) -> None:
        if not self.can_send or not data:
            return
        self.connect()
        if self._corked is not None:
            self._corked.append(data)
            return
        sent = 0 if self.outbox else self._write(data)
        if sent < len(data):
            self.outbox += data[sent:]
            self._listen()
            self.peer._listen()

    def cork(self) -> None:
        """Until `uncork`, gather what is sent: bytes that came together must not arrive apart."""
        self._corked = self._corked or []

    def uncork(self) -> None:
        pieces, self._corked = self._corked, None
        if pieces:
            self.send(b"".join(pieces))

    def finish(self) -> None:
        """Say that nothing more will come, once all has been sent. The other direction stays open."""
        self.uncork()
        self.connect()
        if self.can_send:
            self.can_send, self._is_finishing = False, True
            self._flush()

    def pause(self, paused: bool = True) -> None:
        self._is_paused = paused
        self._listen()

    def close(self, reset: bool = False) -> None:
        self.uncork()
        if self.is_open:
            self.is_open = self.can_send = False
            self.outbox.clear()
            self._loop.forget(self._socket.fileno())
            # A server that has closed first would keep its port in TIME_WAIT, and might not get it again.
            if reset or (self._to_server and self._other_side_has_closed()):
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            self._socket.close()
            self._open_ends.discard(self)
            self.peer._listen()

    def _listen(self) -> None:
        if self.is_open and not self._unreached:
            is_blocked = self._is_paused or self.is_silenced or (self.peer is not self and self.peer.outbox)
            reads = not (self.has_ended or is_blocked)
            if events := POLLIN * reads | POLLOUT * bool(self.outbox or self._is_finishing):
                self._loop.watch(self._socket.fileno(), self._on_ready if events != POLLIN else self._read, events)
            else:
                self._loop.forget(self._socket.fileno())

    def _on_ready(self, events: int) -> None:
        self._flush()
        if events & POLLIN and self.is_open and not self.has_ended:
            self._read(events)

    def _read(self, events: int) -> None:
        if self.is_silenced:
            return
        try:
            data = self._socket.recv(_READ_SIZE)
        except BlockingIOError:
            return
        except OSError:
            self.has_ended = True
            self.close()
            self.on_end(False)
            return
        if data:
            self.on_data(data)
            return
        self.has_ended = True
        self._flush()
        self.on_end(True)

    def _write(self, data: bytes | bytearray) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError:  # What it said before it went may still be there to read.
            if self.has_ended:
                self.close()
                self.on_end(False)
            return len(data)

    def _flush(self) -> None:
        if self.outbox:
            del self.outbox[: self._write(self.outbox)]
        if not self.is_open:
            return
        if not self.outbox and not self.can_send:
            if self.has_ended:
                self.close()
            elif self._is_finishing and not self._is_connecting():
                self._is_finishing = False
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_WR)
        self._listen()
        self.peer._listen()

    def _other_side_has_closed(self) -> bool:
        try:
            return self.has_ended or not self._socket.recv(1, socket.MSG_PEEK)
        except OSError:
            return False

    def _is_connecting(self) -> bool:
        try:
            self._socket.send(b"")
        except OSError as error:
            return error.errno == errno.EAGAIN
        return False
