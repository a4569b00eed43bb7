"""Long-lived workers, each in its own sandbox."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Concatenate, Generic, ParamSpec, TypeVar, cast

from org_chaos.core.errors import Cancelled, NoEvidence, Overrun
from org_chaos.core.reads import UNSEEN, Reads
from org_chaos.core.state import AREAS
from org_chaos.runner.launch import Launch
from org_chaos.sandbox.layout import Layout

if TYPE_CHECKING:
    from org_chaos.sandbox.sandbox import Sandbox

Resident = TypeVar("Resident", covariant=True)
P = ParamSpec("P")
R = TypeVar("R")

_CANCEL_POLL = 0.05
_EXIT_PATIENCE = 5.0


class Worker(Generic[Resident]):
    """One worker process. It ends, with all that it started, when its pipe closes, even if we are killed."""

    def __init__(self, layout: Layout, cancel: threading.Event, reads: Reads, confined: bool = True) -> None:
        """What its commands read is added to `reads`."""
        self.layout, self._cancel, self._reads = layout, cancel, reads
        self.lost = False
        self.asked = self.answered = 0
        for area in AREAS:
            os.makedirs(f"{layout.own_folder}/tree/{area}")
        self._log = f"{layout.own_folder}.log"
        (asked, asking), (hearing, told) = os.pipe(), os.pipe()
        with open(asked, "rb"), open(told, "wb"), open(self._log, "wb") as log:
            self._launch = Launch([asked, told, log.fileno()])
        self._requests, self._replies = Connection(asking, readable=False), Connection(hearing, writable=False)
        self._send((layout, "trials" if confined else "tests"))  # For the fork server's child, which walls it in.
        self._send((layout, confined))

    def install(self, factory: Callable[Concatenate[Sandbox, P], R], *arguments: P.args, **_: P.kwargs) -> Worker[R]:
        """Start making `factory(sandbox, *arguments)` the resident object. A later `result` collects any error.

        The answer is this worker, with the type of its new resident.
        """
        self._send((True, factory, arguments))
        self.asked += 1
        return cast("Worker[R]", self)

    def submit(self, function: Callable[Concatenate[Resident, P], R], *arguments: P.args, **_: P.kwargs) -> Call[R]:
        """Start `function(resident, *arguments)` in the worker, after all that was submitted before."""
        self._send((False, function, arguments))
        self.asked += 1
        return Call(self)

    def call(self, function: Callable[Concatenate[Resident, P], R], *arguments: P.args, **_: P.kwargs) -> R:
        return self.submit(function, *arguments, **_).result()

    def await_all_but_last(self) -> None:
        while self.answered < self.asked - 1:
            self.result()

    def result(self) -> object:
        """The oldest reply that has not been collected."""
        ready([self], self._cancel)
        try:
            reply, reads = self._replies.recv()
        except (EOFError, OSError):  # The latter if it died in the middle of a reply.
            raise self._loss() from None
        self.answered += 1
        self._reads.update(reads | self._reads if reads else ())  # The first sight counts.
        if isinstance(reply, NoEvidence):
            self.lost |= isinstance(reply, Overrun)
            raise reply
        return reply

    @property
    def is_idle(self) -> bool:
        return self.answered == self.asked and not self.lost

    def dismiss(self) -> None:
        self._requests.close()
        self._replies.close()

    def join(self) -> None:
        self._launch.wait(_EXIT_PATIENCE)

    def _send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # The next `result` says why it died.
            self._requests.send(message)

    def _loss(self) -> NoEvidence:
        self.lost = True
        self._reads[UNSEEN] = ""
        with open(self._log, errors="replace") as log:
            last_words = log.read().strip().rpartition("\n")[2]
        return NoEvidence(f"a worker of org-chaos died: {last_words or 'it was killed'}")


class Call(Generic[R]):
    """The call that was last submitted to a worker."""

    def __init__(self, worker: Worker[object]) -> None:
        self._worker, self._earlier = worker, worker.asked - 1

    def result(self) -> R:
        """Can be had once. Earlier replies that nobody has collected are dropped, but their errors are raised."""
        while self._worker.answered < self._earlier:
            self._worker.result()
        assert self._worker.answered == self._earlier, "its reply has been collected"
        return cast(R, self._worker.result())


def ready(workers: Sequence[Worker[R]], cancel: threading.Event) -> list[Worker[R]]:
    """Wait until some of the workers have a reply."""
    while not cancel.is_set():
        if readable := wait([worker._replies for worker in workers], _CANCEL_POLL):
            return [worker for worker in workers if worker._replies in readable]
    raise Cancelled
