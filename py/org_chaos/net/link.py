"""One connection through the proxy, and what can be done to it."""

from collections.abc import Callable
from functools import partial

from org_chaos.net.conversation import Conversation
from org_chaos.net.end import End
from org_chaos.net.exchange import Exchange


class Toxic:
    """What happens to the bytes of a service's connections. This one passes them on."""

    def on_request(self, link: "Link", exchange: Exchange, data: bytes) -> None:
        link.server.send(data)

    def on_reply(self, link: "Link", exchange: Exchange, data: bytes) -> None:
        link.client.send(data)

    def on_end(self, link: "Link", end: End, clean: bool) -> None:
        """One side has closed its direction or, if not `clean`, the whole connection."""
        if clean:
            end.peer.finish()
        else:
            link.reset()

    def release(self) -> None:
        """The fault is over. Nothing may be left waiting for this object."""


class Link:
    def __init__(self, client: End, dial: Callable[[], End], begin: Callable[[], Exchange], toxic: Toxic) -> None:
        self.client, self.server, self.dial, self.toxic = client, dial(), dial, toxic
        self.conversation = Conversation(begin)
        client.peer, self.server.peer = self.server, client
        client.on_data, self.server.on_data = self._from_client, self._from_server
        for end in (client, self.server):
            end.on_end = partial(self._on_end, end)

    @property
    def is_open(self) -> bool:
        return self.client.is_open or self.server.is_open

    def reset(self) -> None:
        self.client.close(reset=True)
        self.server.close()

    def hang_up(self, last_words: bytes = b"") -> None:
        """Close in good order. The client is read to its end, since unread bytes would turn the close into a reset."""
        self.server.close()
        self.client.on_data, self.client.on_end = lambda data: None, lambda clean: None
        self.client.send(last_words)
        self.client.finish()

    def _from_client(self, data: bytes) -> None:
        if not self.conversation.may_be_http:
            self.toxic.on_request(self, self.conversation.request(data), data)
            return
        for exchange, piece in self.conversation.requests(data):
            self.toxic.on_request(self, exchange, piece)

    def _from_server(self, data: bytes) -> None:
        if not self.conversation.may_be_http:
            self.toxic.on_reply(self, self.conversation.reply(data), data)
            return
        for exchange, piece in self.conversation.replies(data):
            self.toxic.on_reply(self, exchange, piece)

    def _on_end(self, end: End, clean: bool) -> None:
        self.toxic.on_end(self, end, clean)
