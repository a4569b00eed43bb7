"""Long-lived workers, each in its own sandbox."""

import contextlib
import os
import select
import subprocess
import threading
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from org_chaos.core.errors import Cancelled, NoEvidence, Overrun
from org_chaos.core.state import AREAS
from org_chaos.runner.serve import receive, send
from org_chaos.sandbox.confinement import worker_command
from org_chaos.sandbox.layout import Layout

P = ParamSpec("P")
R = TypeVar("R")

_CANCEL_POLL = 0.05
_EXIT_PATIENCE = 5.0


class Worker:
    """One worker process. It ends, with all that it started, when its pipe closes, even if we are killed."""

    def __init__(
        self, layout: Layout, cancel: threading.Event, confined: bool = True, modules: tuple[str, ...] = ()
    ) -> None:
        """It imports `modules` before it is asked for anything."""
        self.layout, self._cancel = layout, cancel
        self.lost = False
        self._unanswered = 0
        for area in AREAS:
            os.makedirs(f"{layout.own_folder}/tree/{area}")
        self._log = f"{layout.own_folder}.log"
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                worker_command(layout, "trials" if confined else "tests"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                env={
                    name: value for name, value in os.environ.items() if name.startswith(("PATH", "LANG", "LC_", "LD_"))
                },
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._send((layout, confined, modules))

    def fileno(self) -> int:
        return self._replies.fileno()

    def install(self, factory: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        """Start making `factory(sandbox, *arguments)` the resident object. A later `result` collects any error."""
        self._send((True, factory, arguments))
        self._unanswered += 1

    def submit(self, function: Callable[..., object], *arguments: object) -> None:
        self._send((False, function, arguments))
        self._unanswered += 1

    def call(self, function: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> R:
        """`function(resident, *arguments)`, in the worker, after all that was submitted before."""
        self.submit(function, *arguments)
        self.await_all_but_last()
        return cast(R, self.result())

    def await_all_but_last(self) -> None:
        while self._unanswered > 1:
            self.result()

    def result(self) -> Any:
        ready([self], self._cancel)
        try:
            reply = receive(self.fileno())
        except EOFError:
            raise self._loss() from None
        self._unanswered -= 1
        if isinstance(reply, NoEvidence):
            self.lost |= isinstance(reply, Overrun)
            raise reply
        return reply

    @property
    def is_idle(self) -> bool:
        return not self._unanswered and not self.lost

    def dismiss(self) -> None:
        self._requests.close()
        self._replies.close()

    def join(self) -> None:
        # `wait` with a timeout polls, and oversleeps.
        (alarm := threading.Timer(_EXIT_PATIENCE, self._process.kill)).start()
        self._process.wait()
        alarm.cancel()

    def _send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # The next `result` says why it died.
            send(self._requests.fileno(), message)

    def _loss(self) -> NoEvidence:
        self.lost = True
        with open(self._log, errors="replace") as log:
            last_words = log.read().strip().rpartition("\n")[2]
        return NoEvidence(f"a worker of org-chaos died: {last_words or 'it was killed'}")


def ready(workers: Sequence[Worker], cancel: threading.Event) -> list[Worker]:
    """Wait until some of the workers have a reply."""
    poll, by_descriptor = select.poll(), {worker.fileno(): worker for worker in workers}
    for descriptor in by_descriptor:
        poll.register(descriptor, select.POLLIN)
    while not cancel.is_set():
        if events := poll.poll(_CANCEL_POLL * 1000):
            return [by_descriptor[descriptor] for descriptor, _ in events]
    raise Cancelled
