"""What a result rests on: its blocks, and all that its commands read.

The project's own files are named in the report, by their content, so that any clone can tell a stale result. The
rest holds only on this machine, and is kept in the user's state folder. Without it, a result is never reused.
"""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from org_chaos import __version__
from org_chaos.core.reads import UNSEEN, Read, Reads, Way
from org_chaos.fs import fingerprints
from org_chaos.pipeline import memory
from org_chaos.pipeline.project_view import ProjectView, is_own_work
from org_chaos.report.format import CriterionJson, RestsOnJson
from org_chaos.spec.project import Criterion, Project

CHANGED = "changed during the run"  # As a fingerprint, it equals no other.

_SEEKING = ("run", "look", "time")
_NAMED = 100  # Files in the report.
_CLOCK_LAG = 50_000_000  # Nanoseconds. A file's times come from a coarse clock.


class Record(TypedDict):
    result: str  # A digest of the result that it belongs to.
    settings: str
    is_cut_short: bool
    reads: list[tuple[Way, str, str, str | None]]  # Each with its fingerprint, and the stamp that vouches for that.
    programs: dict[str, str | None]  # Where PATH leads for each that was sought there.
    variables: dict[str, str]  # A digest of each of the user's that commands get.
    note: str  # For one that only Emacs can tangle.
    project: str | None  # Where not every read was seen, the fingerprint of the whole project.


class Dependencies:
    """Gathered from the experiments of one criterion."""

    def __init__(self, criterion: Criterion) -> None:
        self._criterion, self._whole_project = criterion, ""
        self._found: dict[Read, tuple[str, str | None]] = {}

    def add(self, reads: Reads, tested: ProjectView, copied_at: int, whole_project: str) -> None:
        """`tested` is the copy that the trials started from, and `whole_project` the fingerprint from before that."""
        opened = {read.path for read in reads if read.way in ("open", "run")}
        for read, seen in reads.items():
            stamp = None
            if read.way == "look" and seen is None and read.path not in opened:
                read = read._replace(way="time")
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
            read.path + "/" * (read.way == "list"): content
            for read, (fingerprint, _) in sorted(self._found.items(), key=lambda item: item[0].path)
            if read.way in ("open", "run", "list") and is_own_work(read.path)
            if re.fullmatch(r"[0-9a-f]+", content := fingerprint.partition(" ")[0])
        }
        rests_on: RestsOnJson = {"blocks": blocks_of(self._criterion), "files": dict(list(files.items())[:_NAMED])}
        if len(files) > _NAMED or self._whole_project:
            rests_on["and_others"] = True
        return rests_on

    def record(self, result: CriterionJson, seed: int | None, is_cut_short: bool, note: str, folder: Path) -> Record:
        """Without a `seed`, the result is not to be reused."""
        from org_chaos.engine.environment import inherited  # A run that reuses everything is spared the checkers.

        on_path = {os.path.realpath(entry) for entry in os.environ.get("PATH", "").split(os.pathsep)}
        sought = {os.path.split(os.path.join(folder, path)) for way, path in self._found if way in _SEEKING}
        on_path = {place for place in {place for place, _ in sought} if os.path.realpath(place) in on_path}
        experiments = [experiment for experiment in self._criterion.experiments if not experiment.model]
        return {
            "result": digest_of(result),
            "settings": settings_of(seed),
            "is_cut_short": is_cut_short,
            "reads": [(*read, *found) for read, found in self._found.items()],
            "programs": {name: shutil.which(name) for place, name in sought if place in on_path},
            "variables": variables_of(name for experiment in experiments for name in inherited(experiment)),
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
