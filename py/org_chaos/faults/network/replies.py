"""Faults that put something else in place of a reply: `lost-reply`, `cut`, `garble` and `http-status`."""

from __future__ import annotations

from http import HTTPStatus
from itertools import pairwise
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Spoiled,
)
from org_chaos.core.message import Message
from org_chaos.faults.network.service_fault import ExchangeFault, Tamper
from org_chaos.faults.network.toxics import ExchangeToxic, ReplyToxic
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.net.protocols import http
from org_chaos.runner.observer import Injector
from org_chaos.spec.keys import Key, several, whole_number
from org_chaos.words import count

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner

# Line ends stay, so that a reader of lines gets its line. Every other byte changes, to one that is still text.
_NONSENSE = bytes(byte if byte in b"\r\n" else b"~?^&".replace(bytes([byte]), b"")[byte % 3] for byte in range(256))

_CHUNK_ENDING = 4  # Bytes by which the framing after the data is longer than that before it.


class LostReply(ExchangeFault):
    summary = "At each exchange, the request arrives and is answered, but the connection closes without the reply."
    lack = "no request is answered by"

    def ways(self, usual: Message) -> list[None]:
        return [None] * bool(usual.request and usual.reply)

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Losing(action)


class _Losing(ReplyToxic):
    def spoil(self, link: Link, reply: bytes) -> None:
        self.strike(Spoiled(self.service.name, "lost"), "arrives; its reply is lost")
        link.hang_up()


class Cut(ExchangeFault):
    summary = "At each exchange, the connection closes after the first byte of the reply, halfway, and one byte short."
    lack = "no reply comes from"

    def ways(self, usual: Message) -> list[str | int]:
        if not usual.reply:
            return []
        by_size: dict[int, str | int] = {kept: place for place, kept in _places(usual.reply_size).items()}
        for start, end in pairwise((*usual.shape.breaks, usual.reply_size)):
            for kept in (start, (start + end) // 2):
                by_size.setdefault(kept, kept)  # In a short reply they coincide.
        if (head := usual.shape.chunks_at) > usual.reply_size // 2:  # The other cuts all miss its data.
            by_size.setdefault(kept := (head + usual.reply_size - _CHUNK_ENDING) // 2, kept)
        return list(by_size.values())

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Cutting(action)


def _places(size: int) -> dict[str, int]:
    return {"early": min(1, size - 1), "halfway": size // 2, "late": size - 1}


class _Cutting(ReplyToxic):
    """What comes before the cut goes on at once while more is sure to follow, since the server may be waiting for the
    client to act on it. The last byte never does."""

    def on_part(self, link: Link) -> None:
        usual, size = self.usual, self.exchange.reply_size
        if usual.is_delimited or (usual.breaks and 2 * size < usual.breaks[-1] + usual.size):
            kept = size if self.way == "late" and usual.is_delimited else self._place_in(usual.size)
            due = max(kept - self._passed, 0)
            link.client.send(bytes(self.gathered[:due]))
            del self.gathered[:due]

    def spoil(self, link: Link, reply: bytes) -> None:
        size, passed = self.exchange.reply_size, self._passed
        if not self.is_whole and self.usual.is_delimited:
            size = max(size, self.usual.size)
        kept = max(min(self._place_in(size), self.exchange.reply_size - 1), passed)
        whose = "arrives; its reply is" if self.exchange.request else "is"
        self.strike(Spoiled(self.service.name, "cut"), f"{whose} cut after {kept:,} of {count(size, 'byte')}")
        link.hang_up(reply[: kept - passed])

    @property
    def _passed(self) -> int:
        return max(self.exchange.reply_size - len(self.gathered), 0)

    def _place_in(self, size: int) -> int:
        return self.way if isinstance(self.way, int) else _places(size)[str(self.way)]


class Garble(ExchangeFault):
    summary = "At each exchange, the reply is nonsense, and the connection closes. For HTTP, the body alone too."
    lack = "no reply comes from"

    def ways(self, usual: Message) -> list[str]:
        return ["body"] * usual.has_body + ["whole"] * bool(usual.reply)

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Garbling(action)


class _Garbling(ReplyToxic):
    def spoil(self, link: Link, reply: bytes) -> None:
        (head, body), effect = http.split(reply), Spoiled(self.service.name, "garbled")
        if self.way == "body" and self.exchange.protocol == "HTTP":
            self.strike(effect, "arrives; the body of its reply is garbled")
            link.hang_up(http.with_body(head, body.translate(_NONSENSE)))
        else:
            self.strike(effect, "arrives; its reply is garbled" if self.exchange.request else "is garbled")
            link.hang_up(reply.translate(_NONSENSE))


class HttpStatus(ExchangeFault):
    summary = "At each HTTP exchange, the request does not arrive, and is answered with an error."
    status = Key("status", several(whole_number(300, 599)), "The statuses to try.", (500, 503, 429))
    lack = "no plain HTTP/1 request goes to"
    needs_plain_requests = True

    def ways(self, usual: Message) -> tuple[int, ...]:
        return self.status if usual.is_http and usual.request else ()

    def injector(self, runner: Runner, action: Tamper) -> Injector:
        return _Refusing(action)


class _Refusing(ExchangeToxic):
    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if link is self.link:
            self._answer_in_turn(link)
        return link is self.link

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> bool:
        if link is self.link:
            link.client.send(data)
            self._answer_in_turn(link)
        return link is self.link

    def _answer_in_turn(self, link: Link) -> None:
        """Requests that were pipelined before this one get their own replies first."""
        exchange = self.exchange
        is_due = exchange.request_ended or exchange.awaits_continue
        if is_due and not self.has_struck and link.conversation.awaited is exchange:
            phrase = next((known.phrase for known in HTTPStatus if known == self.way), "Error")
            status = f"{self.way} {phrase}"
            self.strike(Spoiled(self.service.name, "error"), f"never arrives, and is answered with {status}")
            reply = http.with_body(f"HTTP/1.1 {status}\nContent-Type: text/plain".encode(), status.encode())
            is_bare = exchange.words[0].startswith("HEAD ") or self.way == HTTPStatus.NOT_MODIFIED
            link.hang_up(http.split(reply)[0] if is_bare else reply)
