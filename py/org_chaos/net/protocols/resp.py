"""RESP2 and RESP3, the protocol of Redis.

A command is an exchange, and so is a transaction that is sent in one go. Replies come in the order of their commands.
"""

import re
from collections import deque
from collections.abc import Callable
from math import inf

from org_chaos.core.message import WORDS
from org_chaos.net.exchange import Exchange
from org_chaos.net.protocols.framer import Foreign, Framer, Piece, as_words

_MAX_LINE = 2**20
_FIRST_STRING = re.compile(rb"[*>]\d+\r\n\$\d+\r\n([^\r]{0,64})\r")
_START_OF_FIRST_STRING = re.compile(rb"[*>](?:\d{1,9}(?:\r(?:\n(?:\$\d{0,9}(?:\r(?:\n[^\r]{0,64})?)?)?)?)?)?")
_STRINGS, _LINES, _LISTS = b"$=!;", b"+-:_,#(", b"*~>"
_SUBSCRIPTIONS = {
    family + action: (family, bool(action == b"SUBSCRIBE"))
    for family in (b"", b"P", b"S")
    for action in (b"SUBSCRIBE", b"UNSUBSCRIBE")
}
_PUBLISHED = (b"MESSAGE", b"PMESSAGE", b"SMESSAGE")
_ENDS_OF_TRANSACTION = (b"EXEC", b"DISCARD", b"RESET")
_REPLICATION = (b"SYNC", b"PSYNC")


class _Due:
    """The reply to one command. Subscribing is confirmed once for each of the `arguments`."""

    def __init__(self, exchange: Exchange, command: bytes, arguments: int) -> None:
        self.exchange, self.command, self.arguments = exchange, command, arguments


class Resp(Framer):
    protocol = "RESP"

    def __init__(self, begin: Callable[[], Exchange]) -> None:
        super().__init__(begin)
        self._due: deque[_Due] = deque()
        self._command: _Value | None = None
        self._reply: tuple[Exchange, _Value] | None = None
        self._in_transaction = self._is_monitor = self._confirms_by_arrays = False
        self._unanswered: float = 0  # Commands to come that get no reply, after CLIENT REPLY.
        self._channels: dict[bytes, set[bytes]] = {family: set() for family, _ in _SUBSCRIPTIONS.values()}

    @staticmethod
    def recognises(data: bytes) -> bool | None:
        if data[:1] != b"*":
            return False
        return bool(_FIRST_STRING.match(data)) or (None if _START_OF_FIRST_STRING.fullmatch(data) else False)

    @property
    def awaited(self) -> Exchange | None:
        return self._due[0].exchange if self._due else None

    def request(self, data: bytes, at: int) -> Piece | None:
        exchange = self.latest
        if not self._command:
            if exchange and not self.early and data[at] in b"\r\n":  # The server skips an empty line.
                return exchange, at + 1
            if exchange and not exchange.request_ended:
                exchange.words.append("")
            elif name := self._command_name(data, at):
                exchange = self._new_request()
                exchange.words.append(as_words(name))  # Until the rest is known.
            else:
                return None
            self._command = _Value(is_inline=data[at] != ord("*"))
        assert exchange
        command = self._command
        end = command.feed(data, at)
        if command.is_whole:
            self._command, exchange.words[-1] = None, _words(command.strings)
            self._await_reply(exchange, command)
            exchange.request_ended = not self._in_transaction or end == len(data)
        return exchange, end

    @staticmethod
    def _command_name(data: bytes, at: int) -> bytes | None:
        if first := _FIRST_STRING.match(data, at):
            return first[1] or b'""'
        if data[at] == ord("*"):
            if _START_OF_FIRST_STRING.fullmatch(data, at):
                return None
            raise Foreign
        name, *rest = re.split(rb"\s", data[at : at + WORDS], maxsplit=1)
        return (name or b'""') if rest or len(name) == WORDS else None

    def _await_reply(self, exchange: Exchange, command: "_Value") -> None:
        if not command.strings:
            return
        name = command.strings[0].upper()
        if name == b"CLIENT":
            match b" ".join(command.strings[1:]).upper():
                case b"REPLY ON":
                    self._unanswered = 0
                case b"REPLY OFF":
                    self._unanswered = inf
                case b"REPLY SKIP":
                    self._unanswered = max(self._unanswered, 2)
        elif name == b"MULTI" or name in _ENDS_OF_TRANSACTION:
            self._in_transaction = name == b"MULTI"
            self._unanswered = 0 if name == b"RESET" else self._unanswered
        elif name in _REPLICATION:
            self.has_left = True
        if self._unanswered:
            self._unanswered -= 1
        else:
            exchange.replies_due += 1
            self._due.append(_Due(exchange, name, command.length - 1))

    def reply(self, data: bytes, at: int) -> Piece | None:
        if not self._reply:
            if (is_push := self._is_push(data, at)) is None:
                return None
            self._reply = self._new_push() if is_push else self._due[0].exchange, _Value()
        exchange, value = self._reply
        end = value.feed(data, at)
        if value.is_whole:
            self._reply = None
            exchange.add_to_answer(as_words(b" ".join(value.strings)))
            if exchange.is_push:
                exchange.reply_ended = True
                self._note_subscription(value)
            elif self._settles(self._due[0], value):
                self._due.popleft()
                exchange.replies_due -= 1
                exchange.reply_ended = exchange.request_ended and not exchange.replies_due
        return exchange, end

    def _is_push(self, data: bytes, at: int) -> bool | None:
        if not self._due:
            return True
        kind = data[at : at + 1]
        if kind == b"+" and self._is_monitor:
            return data[at + 1 : at + 2].isdigit() if at + 1 < len(data) else None
        # In RESP2 a push is an array like any other, but a client that has subscribed can be sent few others.
        if kind != b">" and not (kind == b"*" and self._confirms_by_arrays and any(self._channels.values())):
            return False
        if not (first := _FIRST_STRING.match(data, at)):
            return None if _START_OF_FIRST_STRING.fullmatch(data, at) else kind == b">"
        name = first[1].upper()
        return name != self._due[0].command and (kind == b">" or name in _PUBLISHED or name in _SUBSCRIPTIONS)

    def _settles(self, due: _Due, value: "_Value") -> bool:
        if due.command in _SUBSCRIPTIONS and self._note_subscription(value):
            due.arguments -= 1
            is_from_all = due.arguments < 0
            return not self._channels[_SUBSCRIPTIONS[due.command][0]] if is_from_all else not due.arguments
        if due.command == b"MONITOR":
            self._is_monitor = True
        elif due.command == b"RESET":
            self._is_monitor, self._channels = False, {family: set() for family in self._channels}
        return True

    def _note_subscription(self, value: "_Value") -> bool:
        """Whether the value confirms one, or its end."""
        if len(value.strings) < 2 or not (change := _SUBSCRIPTIONS.get(value.strings[0].upper())):
            return False
        channels, self._confirms_by_arrays = self._channels[change[0]], value.kind == ord("*")
        (channels.add if change[1] else channels.discard)(value.strings[1])
        return True


def _words(strings: list[bytes]) -> str:
    """Without a password."""
    if strings and strings[0].upper() in (b"AUTH", b"HELLO"):
        strings = strings[: 1 + (strings[0].upper() == b"HELLO")]
    return as_words(b" ".join(strings))


class _Value:
    """One value as it passes in pieces.

    An aggregate only adds to the count of values that are due, so nesting needs no stack, unless it is streamed.
    """

    def __init__(self, is_inline: bool = False) -> None:
        self.strings: list[bytes] = []  # The first ones in it. Any other simple value comes with its type, as ":1".
        self.kind = self.length = 0  # Of the outermost value.
        self.is_whole = False
        self._is_inline, self._room, self._line, self._skip = is_inline, WORDS, b"", 0
        self._due: float = 1
        self._outer: list[float] = []

    def feed(self, data: bytes, at: int) -> int:
        """Where the value ends in `data`, or else where that does."""
        size = len(data)
        while at < size and (self._due or self._skip):
            if skip := self._skip:
                taken = min(skip, size - at)
                if (kept := min(taken, skip - 2, self._room)) > 0:
                    self.strings[-1] += data[at : at + kept]
                    self._room -= kept
                at, self._skip = at + taken, skip - taken
            elif end := data.find(b"\n", at) + 1:
                line, self._line, at = self._line + data[at:end], b"", end
                self._take(line)
            else:
                self._line, at = self._line + data[at:], size
                if len(self._line) > _MAX_LINE:
                    raise Foreign
        self.is_whole = not self._due and not self._skip
        return at

    def _take(self, line: bytes) -> None:
        kind = line[0]
        self._due -= 1
        if self._is_inline:
            self.strings = line.split()
            self.length = len(self.strings)
        elif kind in _LINES or line[1:] == b"-1\r\n":
            self._keep(line.rstrip() if kind in _LINES and line != b"_\r\n" else b"nil")
        elif line in (b".\r\n", b";0\r\n") and self._outer:
            self._due = self._outer.pop()
        elif line[1:] == b"?\r\n":
            self._outer.append(self._due)
            self._due = inf
        elif not (digits := line[1:-2]).isdigit() or len(digits) > 18:
            raise Foreign
        elif kind in _STRINGS:
            self._skip = int(digits) + 2
            self._keep(b"")
        elif kind in _LISTS:
            self._due += int(digits)
            self.kind, self.length = self.kind or kind, self.length or int(digits)
        elif kind in b"%|":  # An attribute comes before the value that it describes.
            self._due += 2 * int(digits) + (kind == ord("|"))
        else:
            raise Foreign

    def _keep(self, text: bytes) -> None:
        if self._room > 0:
            self.strings.append(text)
            self._room -= len(text) + 1
