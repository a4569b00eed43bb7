"""One connection through the proxy, and what can be done to it."""

from collections.abc import Callable
from functools import partial

from org_chaos.core.history import Actor
from org_chaos.net.conversation import Conversation
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange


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
        client: End,
        dial: Callable[[], End],
        begin: Callable[[], Exchange],
        announce: Callable[["Link", Exchange], None],
        toxics: list[Toxic],
    ) -> None:
        """`announce` gets each exchange before its first bytes go on, and may add to `toxics`."""
        self.client, self.server, self.dial = client, dial(), dial
        self._announce, self._toxics = announce, toxics
        self.caller: Actor | None = None  # Who has connected, once somebody has asked.
        self.conversation = Conversation(begin)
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

    def _from_client(self, data: bytes) -> None:
        talk = self.conversation
        for exchange, piece in talk.requests(data) if talk.may_be_http else ((talk.request(data), data),):
            self._meet(exchange)
            if not (self._toxics and any(toxic.on_request(self, exchange, piece) for toxic in self._toxics)):
                self.server.send(piece)

    def _from_server(self, data: bytes) -> None:
        talk = self.conversation
        for exchange, piece in talk.replies(data) if talk.may_be_http else ((talk.reply(data), data),):
            self._meet(exchange)
            exchange.answered_at = exchange.clock()
            if not (self._toxics and any(toxic.on_reply(self, exchange, piece) for toxic in self._toxics)):
                self.client.send(piece)

    def _meet(self, exchange: Exchange) -> None:
        if not exchange.is_announced:
            exchange.is_announced = True
            self._announce(self, exchange)

    def _on_end(self, end: End, clean: bool) -> None:
        if not any(toxic.on_close(self, end, clean) for toxic in self._toxics):
            self.pass_end(end, clean)
