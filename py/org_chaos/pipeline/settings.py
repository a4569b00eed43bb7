"""How a run is to be carried out, and how it tells of its progress."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.state import is_within
from org_chaos.core.verdict import Fracture
from org_chaos.engine.options import Budget
from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Document
from org_chaos.org.tangle import Tangled, tangle

if TYPE_CHECKING:
    from org_chaos.runner.pool import WorkerPool


class Progress(NamedTuple):
    project: str
    doing: str
    criteria: tuple[int, int] = (0, 0)  # Done, and in all.
    trials: tuple[int, int] = (0, 0)  # Of the current fault.
    fault: str = ""
    found: Fracture | None = None  # One that has just been confirmed.


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None
    seed: int = 0
    unconfined: bool = False
    on_progress: Callable[[Progress], None] = lambda progress: None
    cancel: threading.Event = field(default_factory=threading.Event)
    evaluate: bool = False  # Whether Emacs may run a note's Lisp and blocks to tangle it.
    no_write: bool = False  # Whether even `TEST` is kept from what the project's links lead to.
    failed: bool = False
    changed: bool = False
    budget: Budget | None = None

    def pool(
        self, folder: Path, exclude: tuple[str, ...], files: list[Tangled]
    ) -> "AbstractContextManager[WorkerPool]":
        """A pool on a copy of `folder` that has these tangled files, whether or not the real one has."""
        if self.jobs is not None and self.jobs < 1:
            raise NoteError(Problem(f"jobs is {self.jobs}; it must be at least 1"))
        from org_chaos.runner.pool import open_pool  # A run that reuses everything needs none.
        from org_chaos.sandbox.pristine import Source

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        overlay = {name_in(folder, file.path): (file.content, file.mode) for file in files}
        return open_pool(Source(str(folder), exclude, overlay), self.jobs or cores, self.unconfined, self.cancel)


def name_in(folder: Path, path: Path) -> str:
    return os.path.relpath(os.path.realpath(path), os.path.realpath(folder))


def files_inside(folder: Path, document: Document, evaluate: bool = False) -> list[Tangled]:
    """What a note tangles into a folder, and not through a link that leads out of it."""
    return tangle(document, lambda path: is_within(os.path.realpath(path), os.path.realpath(folder)), evaluate)
