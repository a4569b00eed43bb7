"""The pool of one project: its throwaway copy and its workers."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from org_chaos.core.errors import Unsupported
from org_chaos.core.reads import Reads
from org_chaos.core.state import is_within
from org_chaos.files import undisturbed
from org_chaos.fs.folders import remove_tree
from org_chaos.runner.worker import Worker
from org_chaos.sandbox.confinement import choose
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.pristine import Source, make_pristine
from org_chaos.sandbox.scratch import Scratch


class WorkerPool:
    def __init__(self, layout: Layout, source: Source, jobs: int, cancel: threading.Event) -> None:
        self.layout, self._source, self.jobs, self.cancel = layout, source, jobs, cancel
        self._workers: list[Worker[object]] = []
        self._numbers = count()
        self.reads: Reads = {}  # By the commands of all workers, since it was last cleared.
        self.stocked_at = 0  # When the pristine copy was begun, in nanoseconds.

    def stock(self, lends: bool) -> None:
        """Make the pristine copy, which new workers start from."""
        self.dismiss()
        self.stocked_at = self.stocked_at or time.time_ns()
        self.layout = make_pristine(self.layout, self._source, lends and self.layout.confinement != "none")

    def copy_in(self, *paths: str) -> None:
        """Copy those of the machine's paths for the trials, or else all of the project that is lent."""
        self.dismiss()
        copied = self.layout._replace(copied=(*self.layout.copied, *paths))
        self.layout = make_pristine(copied, self._source, lends=bool(paths and copied.lent))

    def allow(self, writable: tuple[str, ...], network: bool) -> None:
        """Set what the next experiment may reach. A sandbox is fixed at its start, so a change takes new workers."""
        around = [path for path in writable if is_within(self.layout.project, path)]
        if around and self.layout.confinement == "landlock":
            raise Unsupported(f"`writable` names {around[0]}, and only bubblewrap can shield the project inside it")
        layout = self.layout._replace(writable=writable, network=network)
        if layout != self.layout:
            self.dismiss()
        self.layout = layout

    def workers(self, wanted: int) -> list[Worker[object]]:
        """Up to `wanted` workers; always the same ones first."""
        while len(self._workers) < min(wanted, self.jobs):
            layout = self.layout._replace(number=next(self._numbers))
            self._workers.append(Worker(layout, self.cancel, self.reads))
        return self._workers[:wanted]

    @contextmanager
    def free_worker(self, shields_links: bool = False) -> Iterator[Worker[object]]:
        """A worker with a copy of its own and the user's rights, for the project's own tests."""
        if self.layout.lent:  # Nothing would keep the tests from changing the real folder.
            self.stock(lends=False)
        layout = self.layout._replace(number=next(self._numbers))
        if shields_links:
            from org_chaos.sandbox.links import shield

            layout = shield(layout)
        worker: Worker[object] = Worker(layout, self.cancel, {}, confined=False)
        try:
            yield worker
        finally:
            _end([worker])

    def dismiss(self) -> None:
        workers, self._workers = self._workers, []
        _end(workers)


@contextmanager
def open_pool(source: Source, jobs: int, unconfined: bool, cancel: threading.Event) -> Iterator[WorkerPool]:
    """On leaving, for any reason, no process and no file of the pool remains."""
    project, confinement = os.path.realpath(source.folder), choose(unconfined)
    same_paths = confinement == "bubblewrap" and os.path.isdir(project)
    scratch = pool = None
    try:
        with undisturbed():
            scratch = Scratch(project)
        pool = WorkerPool(Layout(project, scratch.path, confinement, same_paths), source, jobs, cancel)
        pool.stock(lends=True)
        yield pool
    finally:
        with undisturbed():
            if pool:
                pool.dismiss()
            if scratch:
                scratch.remove()


def _end(workers: list[Worker[object]]) -> None:
    with undisturbed():
        for worker in workers:
            worker.dismiss()
        for worker in workers:
            worker.join()
            remove_tree(worker.layout.own_folder)
