"""The proxy between real sockets. Peers run on threads, while this one turns the loop."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from org_chaos.net.conversation import Conversation
from org_chaos.net.exchange import Exchange
from org_chaos.net.ports import Ports
from org_chaos.net.proxy import Proxy
from org_chaos.process.loop import Loop


def through_the_proxy(client, server):
    """What the two peers return, and the exchanges."""
    claim, loop, exchanges = Ports(False, set()), Loop(), []
    ports = claim.pair(0)
    proxy = Proxy(loop, "peer", ports)
    proxy.arm(lambda link, exchange: exchanges.append(exchange))
    proxy.open()

    def act(peer, connection):
        with connection:
            connection.settimeout(60)
            return peer(connection)

    with socket.create_server(("127.0.0.1", ports.service)) as listener, ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(lambda: act(client, socket.create_connection(("127.0.0.1", ports.proxy)))),
            pool.submit(lambda: act(server, listener.accept()[0])),
        ]
        while not all(job.done() for job in jobs):
            loop.wait(0.01)
        proxy.close()
        return jobs[0].result(), jobs[1].result(), [exchange.message() for exchange in exchanges]


def everything(connection):
    return b"".join(iter(lambda: connection.recv(2**16), b""))


def test_a_client_that_has_closed_its_half_still_gets_the_reply():
    data = os.urandom(5_000_000)

    def client(connection):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return everything(connection)

    heard, _, exchanges = through_the_proxy(client, lambda connection: connection.sendall(everything(connection)[::-1]))
    assert heard == data[::-1]
    assert [exchange.reply_size for exchange in exchanges] == [len(data)]


def test_a_server_may_speak_first():
    def server(connection):
        connection.sendall(b"220 hello\n")
        connection.sendall(connection.recv(99).upper())

    def client(connection):
        greeting = connection.recv(99)
        connection.sendall(b"quit\n")
        return greeting + everything(connection)

    heard, _, exchanges = through_the_proxy(client, server)
    assert heard == b"220 hello\nQUIT\n"
    assert list(map(str, exchanges)) == [
        'the greeting of peer is "220 hello"',
        '2nd request to peer, "quit", is answered with "QUIT"',
    ]


def test_a_reader_that_stalls_holds_the_writer_back():
    done = []

    def server(connection):
        connection.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for _ in range(2**10):
                connection.sendall(bytes(2**20))
        done.append(True)

    def client(connection):
        deadline = time.monotonic() + 60
        while not done and time.monotonic() < deadline:
            time.sleep(0.01)

    assert through_the_proxy(client, server)[2][0].reply_size < 2**26


def test_a_reset_is_passed_on_as_one():
    def server(connection):
        connection.recv(1)  # Closing with bytes unread resets.

    def client(connection):
        connection.sendall(b"abc")
        with pytest.raises(ConnectionResetError):
            everything(connection)

    through_the_proxy(client, server)


GET = b"GET /a HTTP/1.1\r\nHost: x\r\n\r\n"
PAIRS = [
    (GET, b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n\r\n\r\n"),
    (GET, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
    (
        GET,
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3;x\r\n0\r\n\r\nA\r\n0123456789\r\n0\r\nS: 1\r\n\r\n",
    ),
    (b"HEAD /b HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n"),
    (b"POST /c HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(GET), GET), b"HTTP/1.1 204 No Content\r\n\r\n"),
    (b"PUT /d HTTP/1.1\nTransfer-Encoding: chunked\n\n1\nx\n0\n\n", b"HTTP/1.1 100 Continue\n\nHTTP/1.1 204 OK\n\n"),
]


def cut_up(data, cuts):
    places = sorted({0, len(data), *(cut % len(data) for cut in cuts)})
    return [data[start:stop] for start, stop in pairwise(places)]


@given(st.lists(st.sampled_from(PAIRS), min_size=1, max_size=6), st.lists(st.integers(0, 999), max_size=40))
def test_pipelined_messages_are_told_apart_however_they_arrive(pairs, cuts):
    conversation, seen = Conversation(lambda: Exchange("web")), {}
    for side, hear in enumerate((conversation.requests, conversation.replies)):
        for data in cut_up(b"".join(pair[side] for pair in pairs), cuts):
            for exchange, piece in hear(data):
                seen.setdefault(exchange, [b"", b""])[side] += piece
    assert list(map(tuple, seen.values())) == pairs
    assert all(exchange.is_http and exchange.reply_ended for exchange in seen)


def test_after_an_upgrade_the_bytes_are_no_longer_http():
    conversation = Conversation(lambda: Exchange("web"))
    [(first, _)] = conversation.requests(GET)
    assert [piece for _, piece in conversation.replies(b"HTTP/1.1 101 Go\r\n\r\n\x81\x01a")][-1] == b"\x81\x01a"
    [(second, _)] = conversation.requests(GET)
    assert (first.is_http, second.is_http) == (True, False)


@pytest.mark.parametrize("reply", ["go away, stranger", "名前名前"])
def test_a_reply_to_http_in_another_protocol_is_quoted_whole(reply):
    conversation = Conversation(lambda: Exchange("web", 1))
    list(conversation.requests(GET))
    [(exchange, _)] = conversation.replies(reply.encode())
    assert str(exchange.message()) == f'1st request to web, GET /a, is answered with "{reply}"'
