"""What a result rests on: its blocks, and all that its commands read.

The project's own files are named in the report, by their content, so that any clone can tell a stale result. The
rest holds only on this machine, and is kept in the user's state folder. Without it, a result is never reused.
"""

import os
import re
import shutil
from collections.abc import Iterable
from typing import TypedDict

from org_chaos import __version__
from org_chaos.core.reads import UNSEEN, Read, Reads, Way
from org_chaos.fs import fingerprints
from org_chaos.pipeline import memory
from org_chaos.pipeline.project_view import ProjectView, is_own_work
from org_chaos.report.format import CriterionJson, RestsOnJson
from org_chaos.spec.project import Criterion, Project

CHANGED = "changed during the run"  # As a fingerprint, it equals no other.

_NAMED = 100  # Files in the report.
_CLOCK_LAG = 50_000_000  # Nanoseconds. A file's times come from a coarse clock.


class Record(TypedDict):
    result: str  # A digest of the result that it belongs to.
    settings: str
    reads: list[tuple[Way, str, str, str | None]]  # Each with its fingerprint, and the stamp that vouches for that.
    programs: dict[str, str]  # Those that were found on PATH, by name.
    variables: dict[str, str]  # A digest of each of the user's that `env` hands on.
    note: str  # For one that only Emacs can tangle.
    project: str | None  # Where not every read was seen, the fingerprint of the whole project.


class Dependencies:
    """Gathered from the experiments of one criterion."""

    def __init__(self, criterion: Criterion) -> None:
        self._criterion, self._whole_project = criterion, ""
        self._found: dict[Read, tuple[str, str | None]] = {}

    def add(self, reads: Reads, tested: ProjectView, copied_at: int, whole_project: str) -> None:
        """`tested` is the copy that the trials started from, and `whole_project` the fingerprint from before that."""
        for read, seen in reads.items():
            stamp = None
            if read == UNSEEN:
                self._whole_project = whole_project
                continue
            if seen is None and read.path.startswith("/"):
                seen = fingerprints.outside(*read)
            elif seen is None:
                seen, stamp = tested.fingerprint(read), tested.stamp(read)
                stamp = stamp if _vouches(stamp, seen, copied_at) else None
            if self._found.setdefault(read, (seen, stamp))[0] != seen:
                self._found[read] = CHANGED, None

    @property
    def names(self) -> set[str]:
        return {read.path for read in self._found}

    def in_report(self) -> RestsOnJson:
        files = {
            read.path: fingerprint
            for read, (fingerprint, _) in sorted(self._found.items())
            if read.way == "open" and is_own_work(read.path) and re.fullmatch(r"[0-9a-f]+x?", fingerprint)
        }
        return {"blocks": blocks_of(self._criterion), "files": dict(list(files.items())[:_NAMED])}

    def record(self, result: CriterionJson, seed: int | None, note: str) -> Record:
        """Without a `seed`, the result is not to be reused."""
        run = {os.path.basename(read.path): read.path for read in self._found if read.way == "run"}
        texts = (text for experiment in self._criterion.experiments for text in experiment.env.values())
        return {
            "result": digest_of(result),
            "settings": settings_of(seed),
            "reads": [(*read, *found) for read, found in self._found.items()],
            "programs": {name: path for name, path in run.items() if shutil.which(name) == path},
            "variables": variables_of(name for text in texts for name in re.findall(r"\$\{?(\w+)", text)),
            "note": note,
            "project": self._whole_project or None,
        }


def blocks_of(criterion: Criterion) -> str:
    """Comments, layout and the order of keys do not count."""
    blocks = [(each.written, each.commands, each.model and each.model.to_json()) for each in criterion.experiments]
    return memory.digest(blocks, len(criterion.strays))[:12]


def digest_of(result: CriterionJson) -> str:
    fractures = [fracture["id"] for fracture in result["fractures"]]
    return memory.digest(result["verdict"], result["trials"], result["basis"], fractures, result.get("rests_on"))


def settings_of(seed: int | None) -> str:
    return memory.digest(__version__, seed)


def variables_of(names: Iterable[str]) -> dict[str, str]:
    return {name: memory.digest(name, os.environ.get(name)) for name in names}


def subject(project: Project, identity: tuple[str, int] | None) -> tuple[object, ...]:
    """What the record of a criterion is kept under, or without one that of the project's TEST."""
    places = (os.path.realpath(path) for path in (project.note, project.path or ""))
    return "rests on", *places, project.name, project.exclude, identity


def _vouches(stamp: str | None, fingerprint: str, copied_at: int) -> bool:
    """Whether the real file is known to be as it was copied."""
    if stamp in ("", fingerprints.FOLDER):
        return stamp == fingerprint
    return stamp is not None and fingerprints.changed_at(stamp) < copied_at - _CLOCK_LAG
