"""One connection through the proxy, and what can be done to it."""

from collections.abc import Callable
from functools import partial
from itertools import count

from org_chaos.core.history import Actor
from org_chaos.net.conversation import Conversation, Stream
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange
from org_chaos.process.loop import Loop

_PATIENCE = 0.05  # Seconds for which the start of a request may wait for the bytes that name it.
_NUMBERS = count(1)


class Toxic:
    """Something that happens to the bytes of a service's connections.

    Toxics chain, the latest first. One that answers True has dealt with the bytes; if none does, they are passed on.
    """

    def on_request(self, link: "Link", exchange: Exchange, data: bytes) -> bool:
        return False

    def on_reply(self, link: "Link", exchange: Exchange, data: bytes) -> bool:
        return False

    def on_close(self, link: "Link", end: End, clean: bool) -> bool:
        """One side has closed its direction or, if not `clean`, the whole connection."""
        return False

    def release(self) -> None:
        """The fault is over. Nothing may be left waiting for this object."""


class Link:
    def __init__(
        self,
        loop: Loop,
        client: End,
        dial: Callable[[], End],
        conversation: Conversation,
        announce: Callable[["Link", Exchange], None],
        toxics: list[Toxic],
        gate: Callable[["Link", Exchange], bool],
    ) -> None:
        """`announce` gets each exchange before its first bytes go on, and may add to `toxics`. Before that, `gate`
        may keep a request waiting until `resume`.
        """
        self.client, self.server, self.dial, self._gate = client, dial(), dial, gate
        self.process: int | None = None  # That has connected, if the tap has seen it do so.
        self.origin = ""  # The service that it belongs to.
        self._number = next(_NUMBERS)
        self._withheld: tuple[Exchange, bytes] | None = None
        self._is_withholding = False
        self._loop, self.conversation, self._announce, self._toxics = loop, conversation, announce, toxics
        self.caller: Actor | None = None  # Who has connected, once somebody has asked.
        self._is_held = False
        self._held_end: bool | None = None  # Whether the client has closed cleanly, if it has closed while held.
        client.peer, self.server.peer = self.server, client
        client.on_data, self.server.on_data = self._from_client, self._from_server
        for end in (client, self.server):
            end.on_end = partial(self._on_end, end)

    def reset(self) -> None:
        self.client.close(reset=True)
        self.server.close()

    def hang_up(self, last_words: bytes = b"") -> None:
        """Close in good order. The client is read to its end, since unread bytes would turn the close into a reset."""
        self.server.close()
        self.client.on_data, self.client.on_end = lambda data: None, lambda clean: None
        self.client.send(last_words)
        self.client.finish()

    def pass_end(self, end: End, clean: bool) -> None:
        if clean:
            end.peer.finish()
        else:
            self.reset()

    def stop_framing(self) -> None:
        """Nobody needs its later exchanges, and a pipeline passes ten times as fast if they are not told apart."""
        talk = self.conversation
        if talk.is_framed and not self._toxics and not (talk.awaited and talk.awaited.is_recorded):
            talk.give_up()

    def hold(self) -> None:
        """Keep the client's later requests, and its close, from the server until `resume`."""
        self._is_held = True
        self.client.pause()

    def withhold(self) -> None:
        """Like `hold`, from the request that is being announced on."""
        self._is_withholding = True
        self.hold()

    @property
    def is_held(self) -> bool:
        return self._is_held

    def resume(self) -> None:
        if self._is_held:
            withheld, self._withheld, self._is_held, self._is_withholding = self._withheld, None, False, False
            self.client.pause(False)
            if withheld:
                self._pass_request(*withheld, is_let_in=True)
            self._pass_requests()
            if (clean := self._held_end) is not None:
                self._held_end = None
                self._on_end(self.client, clean)

    def repeat(self, request: bytes) -> Exchange | None:
        """Send a request that the client has not made. Toxics get its reply, as that of the exchange returned."""
        stream, copy = Stream(), None
        stream.add(request)
        while framed := self.conversation.next_request(stream):
            copy = copy or framed[0]
            framed[0].is_announced = True
        self.server.send(request)
        return copy

    def _from_client(self, data: bytes) -> None:
        self.conversation.requests.add(data)
        self._pass_requests()

    def _pass_requests(self) -> None:
        talk, stream = self.conversation, self.conversation.requests
        while not self._is_held and self.client.is_open and (framed := talk.next_request()):
            if stream.is_waiting:
                self.server.cork()
            self._pass_request(*framed)
        self.server.uncork()
        if stream.is_waiting and not self._is_held:
            self._loop.later(_PATIENCE, partial(self._hurry, stream.data))

    def _hurry(self, waiting: bytes) -> None:
        """The client has said too little to name its request, and may be waiting for the server."""
        talk, stream = self.conversation, self.conversation.requests
        if stream.data is waiting and stream.is_waiting and not self._is_held and self.server.is_open:
            self._pass_request(*talk.next_request() or talk.hurry_request())

    def _pass_request(self, exchange: Exchange, piece: bytes, is_let_in: bool = False) -> None:
        if not is_let_in and not exchange.is_announced and self._gate(self, exchange):
            self.withhold()
        else:
            self._meet(exchange)
        if self._is_withholding:
            self._withheld = exchange, piece
        elif not (self._toxics and any(toxic.on_request(self, exchange, piece) for toxic in self._toxics)):
            self.server.send(piece)

    def _from_server(self, data: bytes) -> None:
        talk = self.conversation
        talk.replies.add(data)
        while framed := talk.next_reply():
            exchange, piece = framed
            if talk.replies.is_waiting:
                self.client.cork()
            if self.server.is_open:  # Or else a toxic has ended the connection at an earlier piece.
                self._meet(exchange)
            exchange.answered_at = exchange.clock()
            if not (self._toxics and any(toxic.on_reply(self, exchange, piece) for toxic in self._toxics)):
                self.client.send(piece)
        self.client.uncork()

    def _meet(self, exchange: Exchange) -> None:
        if not exchange.is_announced:
            exchange.is_announced, exchange.connection = True, self._number
            self._announce(self, exchange)

    def _on_end(self, end: End, clean: bool) -> None:
        if end is self.client and self._is_held:
            self._held_end = clean
            return
        if end is self.client:
            self._hurry(self.conversation.requests.data)
            if self._is_held:
                self._held_end = clean
                return
        elif self.conversation.replies.is_waiting:
            self.conversation.give_up()
            self._from_server(b"")
        if not any(toxic.on_close(self, end, clean) for toxic in self._toxics):
            self.pass_end(end, clean)
