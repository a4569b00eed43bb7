"""Programs keep their own addresses: a connection to whatever a service listens on is led through its proxy.

The tap holds each `connect`. The worker borrows the socket, connects it to the proxy, and answers the call.
"""

import contextlib
import errno
import socket
import struct
from collections.abc import Callable, Mapping

from org_chaos.core.message import Bypass
from org_chaos.net.addresses import Address, address_in, listened_on
from org_chaos.net.ports import LOOPBACK
from org_chaos.net.proxy import Dialler
from org_chaos.process.family import COMMANDS
from org_chaos.process.supervisor import Supervisor
from org_chaos.runner.service import Service
from org_chaos.syscalls.kernel import borrow_descriptor
from org_chaos.syscalls.proc import process_of
from org_chaos.syscalls.seccomp import Rule, Stop


class Router:
    # Only a datagram is sent with an address, whose length then has one of these bits.
    rules = (Rule("connect"), Rule("sendmsg"), *(Rule("sendto", 5, 1 << bit, 1 << bit) for bit in range(2, 7)))

    def __init__(self, supervisor: Supervisor, services: Mapping[str, Service], has_network: bool) -> None:
        self._supervisor, self._services, self._has_network = supervisor, services, has_network
        self._owners: dict[Address, Service] = {}  # One that is down still owns its addresses.
        self.bypasses: set[Bypass] = set()
        self._suspected: set[Bypass] = set()  # In any phase of any trial, since a connection may last.
        self._datagrams: set[tuple[str, Address]] = set()  # Who has sent them where, in any phase of any trial.

    def takes(self, stop: Stop, family: int) -> bool:
        """Whether the call, by a process of that family, has been answered."""
        try:
            address = address_in(stop)
        except (OSError, OverflowError, ValueError, struct.error):
            return False
        services = self._services.values()
        if not address:
            return False
        caller = next((service.name for service in services if service.family == family), "")
        is_peer = bool(caller) and len(services) > 1
        if is_peer and address.is_local and not address.is_stream:
            self._datagrams.add((caller, address))
        if proxy := next((s.proxy for s in services if address.port == s.ports.proxy and address.is_local), None):
            if is_peer and address.is_stream and address.host in (LOOPBACK, "0.0.0.0"):
                with contextlib.suppress(OSError):
                    return self._lead(stop, caller, proxy.admit)
            return False
        if not (service := self._owner(address)):
            if is_peer and self._is_vacant(address):
                stop.fail(errno.ECONNREFUSED)  # A peer might begin to listen before the call is made, and be unproxied.
                return True
            if self._has_network and address.is_stream and address.port and not self._is_own(address):
                self.bypasses.add(Bypass(caller, "", f"{address}, which is no service of the trial"))
            if not address.port and not address.host.startswith("@") and not self._is_own(address):
                self._suspect_moved_sockets(caller, address)
            return False
        if service.name == caller or not service.is_launched:
            return False
        if address.is_stream:
            with contextlib.suppress(OSError):
                return self._lead(stop, caller, lambda client, dialler: service.proxy.adopt(client, address, dialler))
        self.bypasses.add(Bypass(caller, service.name, f"{service.name} at {address}"))
        return False

    def report(self) -> list[Bypass]:
        """Where calls cannot be held, any address of a service but its `$PORT` may be in use unseen."""
        for service in self._services.values() if not self._supervisor.may_filter else ():
            for address in (address for address in service.addresses() if address.port != service.ports.service):
                self.bypasses.add(Bypass("", service.name, f"{service.name} at {address}, for all that can be seen"))
        return sorted(self.bypasses)

    def between_services(self) -> list[Bypass]:
        """With datagrams, whose socket may have been connected long before."""
        owned = ((caller, self._owner(address), address) for caller, address in sorted(self._datagrams))
        sent = [Bypass(caller, to.name, f"{to.name} at {at}") for caller, to, at in owned if to and to.name != caller]
        return sent + [bypass for bypass in sorted(self.bypasses | self._suspected) if bypass.caller and bypass.service]

    def _owner(self, address: Address) -> Service | None:
        if address.is_local and address not in self._owners:
            for service in self._services.values():
                if any(address.reaches(own) for own in service.addresses()):
                    self._owners[address] = service
        return self._owners.get(address)

    def _suspect_moved_sockets(self, caller: str, address: Address) -> None:
        """The kernel tells only the name that a socket was bound to, which a rename or a `chdir` outdates."""
        for service in self._services.values():
            if service.name != caller and any(own.is_moved for own in service.addresses()):
                bypass = Bypass(caller, service.name, f"{address}, which may be a moved socket of {service.name}")
                self.bypasses.add(bypass)
                self._suspected.add(bypass)

    def _is_own(self, address: Address) -> bool:
        """A server that a command has started itself."""
        return address.is_local and any(map(address.reaches, listened_on(self._supervisor.members(COMMANDS))))

    def _is_vacant(self, address: Address) -> bool:
        # An audit must see the call, since it may be meant for a server outside the trial.
        is_private = address.is_local and not self._has_network and not self._supervisor.audit
        return is_private and address.is_stream and bool(address.port) and not self._is_own(address)

    def _lead(self, stop: Stop, caller: str, connect: Callable[[socket.socket, Dialler], int]) -> bool:
        process = process_of(stop.thread)
        with socket.socket(fileno=borrow_descriptor(process, stop.integer(0))) as client:
            with contextlib.suppress(OSError):
                client.getpeername()
                return False  # It only asks how an earlier call has ended.
            if stop.name != "connect":  # TCP Fast Open, whose data would be lost. A kernel without it says this.
                stop.fail(errno.EOPNOTSUPP)
                return True
            error = connect(client, Dialler(process, caller))
        stop.fail(error) if error else stop.answer()
        return True
