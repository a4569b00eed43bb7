"""The lab of one project: its throwaway copy and its workers."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from org_chaos.lab.errors import Unsupported
from org_chaos.lab.folders import remove_tree
from org_chaos.lab.pool import Worker
from org_chaos.lab.pristine import Source, make_pristine
from org_chaos.lab.sandbox import choose
from org_chaos.lab.scratch import Scratch
from org_chaos.lab.site import Site
from org_chaos.lab.state import is_within


class Lab:
    def __init__(self, site: Site, source: Source, jobs: int, cancel: threading.Event) -> None:
        self.site, self._source, self.jobs, self.cancel = site, source, jobs, cancel
        self._workers: list[Worker] = []
        self._numbers = count()

    def stock(self, lends: bool) -> None:
        """Make the pristine copy, which new workers start from."""
        self.dismiss()
        self.site = make_pristine(self.site, self._source, lends and self.site.confinement != "none")

    def allow(self, writable: tuple[str, ...], network: bool) -> None:
        """Set what the next experiment may reach. A sandbox is fixed at its start, so a change takes new workers."""
        around = [path for path in writable if is_within(self.site.project, path)]
        if around and self.site.confinement == "landlock":
            raise Unsupported(f"`writable` names {around[0]}, and only bubblewrap can shield the project inside it")
        site = self.site._replace(writable=writable, network=network)
        if site != self.site:
            self.dismiss()
        self.site = site

    def workers(self, wanted: int, modules: tuple[str, ...] = ()) -> list[Worker]:
        """Up to `wanted` workers; always the same ones first."""
        while len(self._workers) < min(wanted, self.jobs):
            self._workers.append(Worker(self.site._replace(number=next(self._numbers)), self.cancel, modules=modules))
        return self._workers[:wanted]

    @contextmanager
    def free_worker(self) -> Iterator[Worker]:
        """A worker with a copy of its own and the user's rights, for the project's own tests."""
        if self.site.lent:  # Nothing would keep the tests from changing the real folder.
            self.stock(lends=False)
        worker = Worker(self.site._replace(number=next(self._numbers)), self.cancel, confined=False)
        try:
            yield worker
        finally:
            _end([worker])

    def dismiss(self) -> None:
        workers, self._workers = self._workers, []
        _end(workers)


@contextmanager
def open_lab(source: Source, jobs: int, unconfined: bool, cancel: threading.Event) -> Iterator[Lab]:
    """On leaving, for any reason, no process and no file of the lab remains."""
    project, confinement = os.path.realpath(source.folder), choose(unconfined)
    same_paths = confinement == "bubblewrap" and os.path.isdir(project)
    scratch = lab = None
    try:
        with _undisturbed():
            scratch = Scratch(project)
        lab = Lab(Site(project, scratch.path, confinement, same_paths), source, jobs, cancel)
        lab.stock(lends=True)
        yield lab
    finally:
        with _undisturbed():
            if lab:
                lab.dismiss()
            if scratch:
                scratch.remove()


def _end(workers: list[Worker]) -> None:
    with _undisturbed():
        for worker in workers:
            worker.dismiss()
        for worker in workers:
            worker.join()
            remove_tree(worker.site.own_folder)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Put off Ctrl-C, so that a second one cannot cut the clean-up short."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
