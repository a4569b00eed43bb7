"""`http-status`: something in front of the service answers with an error."""

from http import HTTPStatus

from org_chaos.faults.exchanges import EXCHANGE_KEYS, ExchangeFault
from org_chaos.faults.strike import Strike
from org_chaos.net import http
from org_chaos.net.exchange import Exchange
from org_chaos.net.link import Link
from org_chaos.spec.keys import Key, several, whole_number


class _Refusing(Strike):
    def on_request(self, link: Link, exchange: Exchange, data: bytes) -> None:
        self.meets(link, exchange)
        if link is self.link:
            self._answer_in_turn(link)
        else:
            link.server.send(data)

    def on_reply(self, link: Link, exchange: Exchange, data: bytes) -> None:
        link.client.send(data)
        if link is self.link:
            self._answer_in_turn(link)

    def _answer_in_turn(self, link: Link) -> None:
        """Requests that were pipelined before this one get their own replies first."""
        exchange, waiting = self.exchange, link.conversation.unanswered
        is_due = exchange.request_ended or b"100-continue" in exchange.request.lower()
        if is_due and not exchange.fate and waiting and waiting[0][0] is exchange:
            phrase = next((known.phrase for known in HTTPStatus if known == self.way), "Error")
            status = f"{self.way} {phrase}"
            exchange.fate = f"never arrives, and is answered with {status}"
            reply = http.with_body(f"HTTP/1.1 {status}\nContent-Type: text/plain".encode(), status.encode())
            link.hang_up(http.split(reply)[0] if exchange.request.startswith(b"HEAD ") else reply)


class HttpStatus(ExchangeFault):
    kind = "http-status"
    summary = "At each HTTP exchange, the request does not arrive, and is answered with an error."
    keys = (*EXCHANGE_KEYS, Key("status", several(whole_number(300, 599)), "The statuses to try.", (500, 503, 429)))
    strike = _Refusing
    lack = "no plain HTTP/1 request goes to"

    def ways(self, usual: Exchange) -> tuple[int, ...]:
        return self.settings["status"] if usual.is_http else ()
