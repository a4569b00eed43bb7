"""The proxy between real sockets. Peers run on threads, while this one turns the loop."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from org_chaos.net.ports import Ports
from org_chaos.net.proxy import Proxy
from org_chaos.process.loop import Loop

PING = b"*1\r\n$4\r\nPING\r\n"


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


def test_replies_that_leave_together_arrive_together():
    """A client that reads once must not fail only because the proxy has told them apart."""

    def server(connection):
        assert connection.recv(2**16) == PING * 500
        connection.sendall(b"+PONG\r\n" * 500)

    def client(connection):
        connection.sendall(PING * 500)
        return connection.recv(2**16)

    heard, _, exchanges = through_the_proxy(client, server)
    assert (heard, len(exchanges)) == (b"+PONG\r\n" * 500, 500)


@pytest.mark.parametrize("start", [b"GET key", b"*1", b"\0\0"])
def test_a_request_that_only_begins_like_a_known_protocol_arrives(start):
    def client(connection):
        connection.sendall(start)
        return everything(connection)

    heard, _, [exchange] = through_the_proxy(client, lambda connection: connection.sendall(connection.recv(99)))
    assert heard == exchange.request == exchange.reply == start


def test_a_request_line_that_stalls_is_still_framed():
    has_arrived = Event()

    def server(connection):
        start = connection.recv(99)
        has_arrived.set()
        request = start + everything(connection)
        connection.sendall(b"HTTP/1.1 2")
        return request

    def client(connection):
        connection.sendall(b"POST /pa")
        has_arrived.wait(60)
        connection.sendall(b"y HTTP/1.1\r\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        return everything(connection)

    heard, arrived, [exchange] = through_the_proxy(client, server)
    assert (arrived, heard) == (b"POST /pay HTTP/1.1\r\n\r\n", b"HTTP/1.1 2")
    assert (exchange.verb, exchange.is_nameless) == ("POST /pay", True)


def test_a_worker_without_services_loads_no_protocol():
    code = "import sys, org_chaos.engine.executor; print([m for m in sys.modules if '.net.protocols' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
