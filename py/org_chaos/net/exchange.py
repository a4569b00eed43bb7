"""A request and its reply, while they pass through the proxy."""

from collections.abc import Callable

from org_chaos.core.message import Message


class Exchange:
    def __init__(self, service: str, number: int = 0) -> None:
        self.service, self.number = service, number  # Without a number, it began while nobody was listening.
        self.request = self.reply = b""  # Their first bytes.
        self.reply_size = 0
        self.is_http = False
        self.request_ended = self.reply_ended = self.has_body = False  # Known only for HTTP.
        self.is_interim = False  # What the server is saying is no reply yet, as with "100 Continue".
        self.is_announced = False
        self.clock: Callable[[], int] = int
        self.answered_at: int | None = None  # By that clock, when the latest bytes of the reply came.

    def message(self, began: float = 0) -> Message:
        """As far as it has come."""
        return Message(
            self.service, self.number, self.request, self.reply, self.reply_size, self.is_http, self.has_body, began
        )
