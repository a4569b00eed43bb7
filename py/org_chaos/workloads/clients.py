"""Clients that write and read one value, each operation a command of its own.

Invariant: an operation is in the history before its command starts, and is completed only after that has exited. So
its interval holds the real one, and a slow machine can hide a flaw but never make one up.
"""

from __future__ import annotations

import os
import time
from itertools import count
from random import Random
from typing import TYPE_CHECKING, Literal, NamedTuple

from org_chaos.core.history import KILLED, Actor, Event, Result
from org_chaos.core.register import Operation
from org_chaos.words import clip

if TYPE_CHECKING:
    from org_chaos.process.process import Process
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.spec.clients import ClientSpec

Kind = Literal["read", "write", "cas"]

_PER_SECOND = 100  # Operations of one client, at most, on average.
_AFTER_A_FAILURE = 0.03  # Seconds.
_LEAST_PATIENCE, _MOST_OPEN = 0.25, 8  # Seconds, and operations of one client.
_READS, _READS_IN_TROUBLE = 0.5, 0.9
_OPENING: tuple[Kind, ...] = ("read", "write", "read")
_KEPT = 2**16  # Bytes of what each command prints.


class _Open(NamedTuple):
    event: Event[Operation]
    process: Process
    began: float


class _Node(NamedTuple):
    name: str  # Empty where it would tell nothing.
    variables: dict[str, str]


class _Client:
    def __init__(self, number: int) -> None:
        self.number = number
        self.script: list[Kind] = list(_OPENING)  # Its next operations, before chance has a say.
        self.open: list[_Open] = []
        self.rests_until = 0.0
        self.has_succeeded = False  # In its latest operation.
        self.done = 0


class Clients:
    def __init__(self, runner: Runner, spec: ClientSpec, random: Random) -> None:
        self._runner, self.spec, self._random = runner, spec, random
        self._clients, self._nodes = [_Client(number + 1) for number in range(spec.clients)], _nodes(runner, spec)
        self._values, self._latest = map(str, count(101)), ""
        self._ended: list[Process] = []  # Whose children may still be at work.
        self._usual = 0.0  # Seconds that an operation takes with no fault, as a moving mean.
        self._stdout, self._stderr = bytearray(), bytearray()
        self.hung_after = 0.0
        self._worked: set[str] = set()
        self._is_troubled = self._was_troubled = False
        self.have_read = False  # With success, in a call that began after the last fault.
        self._calm_since = 0.0
        self.started = 0  # Operations.

    @property
    def are_waiting(self) -> bool:
        return any(client.open for client in self._clients)

    @property
    def have_begun(self) -> bool:
        """Each has tried to read and to write."""
        return all(client.done >= len(_OPENING) for client in self._clients)

    @property
    def have_worked(self) -> bool:
        return set(self.spec.kinds) <= self._worked

    @property
    def progress(self) -> list[int]:
        return [client.done for client in self._clients]

    @property
    def result(self) -> Result:
        """All their commands as one."""
        return Result(0, bytes(self._stdout), bytes(self._stderr), hung_after=self.hung_after)

    def trouble(self, is_in_force: bool) -> None:
        """The time limit of a command does not run while a fault may be what holds it up."""
        self._calm_since = time.monotonic() if self._is_troubled else self._calm_since
        self._is_troubled = is_in_force
        self._was_troubled |= is_in_force
        self.have_read &= not is_in_force

    def read_next(self) -> None:
        """A write would cover up what a fault has just done."""
        for client in self._clients:
            client.script = client.script or ["read"]

    def start(self, execution: Execution) -> None:
        """Give each client that is free its next operation."""
        now = time.monotonic()
        for client in self._clients:
            if now >= client.rests_until and (not client.open or self._moves_on(client, now)):
                self._invoke(execution, client, self._next(client))

    def collect(self, execution: Execution) -> None:
        """Complete the operations whose commands have exited."""
        now, limit = time.monotonic(), self._runner.fixture.limit("run")
        for client in self._clients:
            for call in [call for call in client.open if call.process.status is not None]:
                self._complete(execution, client, call)
            if client.open and not self._is_troubled and now - max(client.open[0].began, self._calm_since) > limit:
                self.hung_after = limit
        for process in [process for process in self._ended if _is_gone(process)]:
            self._ended.remove(process)
            execution.release(process)

    def let_go(self) -> None:
        """All commands have been ended. Those that were still open keep their unknown outcome."""
        self._ended = []
        for client in self._clients:
            client.open = []

    def _moves_on(self, client: _Client, now: float) -> bool:
        """A write that waits for a quorum must not keep its client from reading meanwhile. It stays open."""
        is_overdue = now - client.open[-1].began > max(_LEAST_PATIENCE, 4 * self._usual)
        return self._is_troubled and is_overdue and len(client.open) < _MOST_OPEN and bool(self._runner.services)

    def _next(self, client: _Client) -> Operation:
        is_wary = self._was_troubled and not client.has_succeeded
        if client.script:
            kind = client.script.pop(0)
        elif self._random.random() < (_READS_IN_TROUBLE if is_wary else _READS):
            kind = "read"
        else:
            kind = "cas" if self.spec.cas and self._latest and self._random.random() < 0.6 else "write"
        value = "" if kind == "read" else next(self._values)
        return Operation(kind, value, self._latest * (kind == "cas"))

    def _node_for(self, client: _Client) -> _Node:
        """Each keeps to one, unless there are too few clients for all nodes to be asked."""
        nodes = self._nodes
        return (
            self._random.choice(nodes) if len(nodes) > len(self._clients) else nodes[(client.number - 1) % len(nodes)]
        )

    def _invoke(self, execution: Execution, client: _Client, op: Operation) -> None:
        node = self._node_for(client)
        event = execution.history.record(
            "run", op._replace(node=node.name), actor := Actor(copy=client.number)
        )._replace(completed=None)
        execution.history.amend(event)
        given = {name: value for name, value in (("CHAOS_VALUE", op.value), ("CHAOS_OLD", op.old)) if value}
        env = self._runner.fixture.env | node.variables | given | {"CHAOS_CLIENT": str(client.number)}
        process = execution.spawn(actor, str(self.spec.settings[op.kind]), env)
        client.has_succeeded, self.started = False, self.started + 1
        client.open.append(_Open(event, process, now := time.monotonic()))
        # All wait for the same beat, so that quick commands overlap.
        client.rests_until = (now * _PER_SECOND // 1 + 1) / _PER_SECOND

    def _complete(self, execution: Execution, client: _Client, call: _Open) -> None:
        event, process, began = call
        process.drain()
        # A kill of all commands closes their pipes, so what one that had just exited has printed may be lost.
        op, status = event.op, process.status if process.pipes else KILLED
        if status in ((0,) if op.kind == "cas" else self._runner.experiment.success):
            said = process.stdout.decode(errors="replace").strip()
            op = op._replace(outcome="ok", value=said if op.kind == "read" else op.value)
            self.have_read |= op.kind == "read" and not self._is_troubled and began >= self._calm_since
            self._latest = op.value if op.value.isdecimal() else self._latest
            self._usual += 0 if self._was_troubled else (process.exited_at - began - self._usual) / 4
        elif op.kind == "cas" and status == 1:
            op = op._replace(outcome="refused")
        else:
            said = (process.stderr or process.stdout).decode(errors="replace").strip().rpartition("\n")[2]
            op = op._replace(printed=f"exits with {status}" + (said and f" ({clip(said, 200)})"))
            client.rests_until = time.monotonic() + _AFTER_A_FAILURE
        returned = execution.history.record("run", Returned(), event.actor).invoked
        execution.history.amend(event._replace(op=op, completed=returned))
        client.open.remove(call)
        self._worked |= {op.kind} if op.is_sure else set()
        client.has_succeeded, client.done = op.is_sure, client.done + 1
        self._stdout += process.stdout[:_KEPT]
        self._stderr += process.stderr[:_KEPT]
        self._ended.append(process)


class Returned(NamedTuple):
    """In a history: the moment at which an operation is completed."""


def _nodes(runner: Runner, spec: ClientSpec) -> list[_Node]:
    """Those of the first cluster, or else all services. With none, each client is its own."""
    cluster = next((service.cluster for service in runner.experiment.services if service.cluster), "")
    names = runner.experiment.named(cluster) if cluster else list(runner.services)
    is_meant = len(names) > 1 and (bool(cluster) or "CHAOS_NODE" in f"{spec.write} {spec.read}")
    return [
        _Node(name * is_meant, {"CHAOS_NODE": str(number), "CHAOS_NODE_PORT": str(runner.services[name].ports.proxy)})
        for number, name in enumerate(names, 1)
    ] or [_Node("", {"CHAOS_NODE": str(number + 1)}) for number in range(spec.clients)]


def _is_gone(process: Process) -> bool:
    try:
        os.killpg(process.id, 0)
    except ProcessLookupError:
        return not process.has_tapped_children
    return False
