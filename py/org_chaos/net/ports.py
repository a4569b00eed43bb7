"""Loopback ports for a worker's services. They stay the same from trial to trial, so a stored one stays valid."""

import os
import socket
from typing import NamedTuple

from org_chaos.core.errors import Unsupported

LOOPBACK = "127.0.0.1"
_FIRST, _PAIRS = 20000, 6000  # Below the ports that the kernel hands out to clients.


class PortPair(NamedTuple):
    proxy: int
    service: int


class Ports:
    def __init__(self, private: bool, claimed: set[int]) -> None:
        """On a `private` network all workers get the same numbers. Each port is added to `claimed`."""
        self._start = 0 if private else int.from_bytes(os.urandom(4))
        self._is_private, self._claimed = private, claimed
        self._pairs: list[PortPair] = []
        self._locks: list[socket.socket] = []

    def pair(self, index: int) -> PortPair:
        while len(self._pairs) <= index:
            self._pairs.append(self.claim())
        return self._pairs[index]

    def claim(self) -> PortPair:
        """The UDP port of the proxy's number is the lock that other workers, and other runs, respect."""
        for step in range(_PAIRS):
            first = _FIRST + (self._start + step) % _PAIRS * 2
            pair, lock = PortPair(first, first + 1), socket.socket(type=socket.SOCK_DGRAM)
            try:
                lock.bind((LOOPBACK, pair.proxy))
            except OSError:
                lock.close()
                continue
            self._locks.append(lock)
            if self._is_private or all(map(is_free, pair)):
                self._claimed.update(pair)
                return pair
        raise Unsupported(f"no two loopback ports from {_FIRST} to {_FIRST + 2 * _PAIRS} are free for a service")


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.1)
        return probe.connect_ex((LOOPBACK, port)) == 0
