"""The lab of one project: its throwaway copy and its workers."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple

from org_chaos.lab import lending
from org_chaos.lab.errors import Unsupported
from org_chaos.lab.folders import copy_tree, portable_link, remove_tree
from org_chaos.lab.pool import Worker
from org_chaos.lab.sandbox import choose
from org_chaos.lab.scratch import Scratch
from org_chaos.lab.site import Site
from org_chaos.lab.state import AREAS, is_within


class Source(NamedTuple):
    """What a lab makes its copy of."""

    folder: str
    exclude: tuple[str, ...] = ()
    overlay: Mapping[str, tuple[bytes, int | None]] = {}  # Contents and modes to put on top, by relative path.


class Lab:
    def __init__(self, site: Site, source: Source, jobs: int, cancel: threading.Event) -> None:
        self.site, self._source, self.jobs, self.cancel = site, source, jobs, cancel
        self._workers: list[Worker] = []
        self._numbers = count()

    def stock(self, lends: bool) -> None:
        """Make the pristine copy, which new workers start from."""
        self.dismiss()
        self.site = self.site._replace(lent=_stock(self.site, self._source, lends and self.site.confinement != "none"))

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


def _stock(site: Site, source: Source, lends: bool) -> tuple[str, ...]:
    copy, lent = f"{site.pristine}/project", []
    remove_tree(copy)
    for folder in ("store", "trial", "real", *(f"pristine/{area}" for area in AREAS)):
        os.makedirs(f"{site.scratch}/{folder}", exist_ok=True)

    def lend(name: str) -> bool:
        is_needed = any(is_within(tangled, name) for tangled in source.overlay)
        if lends and not is_needed and lending.is_worth_lending(f"{site.project}/{name}"):
            lent.append(name)
            lending.link_into(site, name)
        return name in lent

    if site.same_paths:
        copy_tree(site.project, copy, source.exclude, spares=lend)
    elif os.path.isdir(site.project):
        copy_tree(site.project, copy, source.exclude, partial(portable_link, site.project), lend)
    for name, (content, mode) in source.overlay.items():
        path = f"{copy}/{name}"
        if is_within(os.path.realpath(os.path.dirname(path)), copy):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if os.path.lexists(path):
                os.unlink(path)  # It may be a link to a real file.
            with open(path, "wb") as file:
                file.write(content)
            if mode is not None:
                os.chmod(path, mode)
    return tuple(lent)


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
