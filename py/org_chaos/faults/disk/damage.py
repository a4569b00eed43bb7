"""`damage`: a file is not as it was left."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.effects import (
    Damaged,
    Injected,
)
from org_chaos.core.state import Entry, is_noise, matches, shown
from org_chaos.faults.fault import Fault, Point
from org_chaos.fs.store import Store
from org_chaos.runner.observer import Command, Injector
from org_chaos.spec.keys import PATH, Key, one_of, several
from org_chaos.words import count

if TYPE_CHECKING:
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_WAYS = ("missing", "empty", "cut", "flip", "unreadable")
_OTHER_NAMES = {"truncate": "cut", "truncated": "cut", "short": "cut", "bit-flip": "flip", "corrupt": "flip"}


class Harm(NamedTuple):
    path: str
    way: str
    at: int


class Damage(Fault[Harm]):
    summary = "Before `run`, one file is missing, empty, cut short, has a flipped bit, or is unreadable."
    path = Key("path", PATH, "A glob for the files to damage, one at a time. Required.")
    how = Key(
        "how",
        several(one_of(*_WAYS, **_OTHER_NAMES)),
        "A cut is tried halfway and one byte short; a flip in the first, middle and last byte.",
        _WAYS,
    )

    def objection(self) -> str | None:
        return None if self.path else 'damage needs the file to damage, as in { kind = "damage", path = "data.db" }'

    def require_points(self, runner: Runner, control: Recording) -> None:
        if not any(self.points(control)):
            raise self.no_point(f"no file to damage matches {self.path}")

    def points(self, recording: Recording) -> Iterator[Point[Harm]]:
        for start in (start for start, _ in recording.starts() if start.phase == "run"):
            files = recording.trial.floor | recording.timeline.go_to(start.invoked).files
            for path in sorted({*recording.disk.pristine_files(), *files}):
                is_named = self.path and matches(shown(path), self.path) and not is_noise(path)
                if is_named and (entry := recording.disk.entry(path, files)) and entry.kind == "file":
                    harms = (Harm(path, way, at) for way in self.how for at in _places(way, entry.content.size))
                    yield from (Point(start, [harm]) for harm in harms)

    def injector(self, runner: Runner, action: Harm) -> Injector:
        return _Damaging(action)


class _Damaging(Injector):
    _whole: Entry | None = None

    def __init__(self, harm: Harm) -> None:
        self._harm = harm

    def on_start(self, execution: Execution, command: Command) -> Command:
        (path, way, at), disk = self._harm, execution.sandbox.disk
        disk.scan()
        self._whole = whole = disk.entry(path)
        if whole and (way != "flip" or at < whole.content.size):  # This worker's own `setup` may leave other files.
            damaged, state = _damaged(disk.store, whole._replace(names=()), way, at)
            disk.impose({path: damaged})
            execution.record(Injected(Damaged(path, damaged), title := f"{shown(path)} {state}", (title,)))
        return command

    def on_end(self, execution: Execution) -> None:
        real = f"{execution.sandbox.disk.root}/{self._harm.path}"
        is_locked = self._harm.way == "unreadable" and os.path.isfile(real) and not stat.S_IMODE(os.lstat(real).st_mode)
        if is_locked and self._whole:
            os.chmod(real, stat.S_IMODE(self._whole.mode))


def _damaged(store: Store, whole: Entry, way: str, at: int) -> tuple[Entry | None, str]:
    if way == "missing":
        return None, "is missing"
    if way == "unreadable":
        return whole._replace(mode=stat.S_IFREG), "is unreadable"
    data = bytearray(store.load(whole.content))
    if way == "flip":
        data[at] ^= 1
        return whole._replace(content=store.keep(bytes(data))), f"has a flipped bit in byte {at + 1:,}"
    state = f"is cut to {at:,} of its {count(len(data), 'byte')}" if at else "is empty"
    return whole._replace(content=store.keep(bytes(data[:at]))), state


def _places(way: str, size: int) -> list[int]:
    places = {"empty": [0], "cut": [at for at in (size // 2, size - 1) if at], "flip": [0, size // 2, size - 1]}
    return [at for at in dict.fromkeys(places[way]) if 0 <= at < size] if way in places else [0]
