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
from org_chaos.core.plan import Plan
from org_chaos.core.state import Entry, State, is_noise, is_within, matches, same, shown
from org_chaos.faults.fault import Fault, Point, Vacuity
from org_chaos.fs.disk import Disk
from org_chaos.fs.readers import Readers
from org_chaos.fs.store import Store
from org_chaos.runner.behaviour import Behaviour, behaviour, differs
from org_chaos.runner.observer import Command, Injector
from org_chaos.runner.workload import Workload
from org_chaos.spec.keys import PATH, Key, one_of, several
from org_chaos.words import count, listing

if TYPE_CHECKING:
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

_WAYS = ("missing", "empty", "cut", "flip", "unreadable")
_MOST_LINKS = 8
_FILES_PROBED = 8  # Of those that nothing opens, to see whether `run` depends on them all the same.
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
            every = {*recording.disk.pristine_files(), *files}
            named = sorted(path for path in every if self.path and matches(shown(path), self.path))
            own = [path for path in named if (entry := recording.disk.entry(path, files)) and entry.kind == "file"]
            # Those behind links come last, which keeps the numbers of the others.
            for path in dict.fromkeys([*own, *(_behind_links(recording.disk, files, path) for path in named)]):
                if not is_noise(path) and (entry := recording.disk.entry(path, files)) and entry.kind == "file":
                    harms = (Harm(path, way, at) for way in self.how for at in _places(way, entry.content.size))
                    yield from (Point(start, [harm]) for harm in harms)

    def injector(self, runner: Runner, action: Harm) -> Injector:
        return _Damaging(action)

    def vacuity(self, runner: Runner, control: Recording) -> Vacuity:
        paths = list(dict.fromkeys(harm.path for point in self.points(control) for harm in point.actions))
        try:
            read = self._read(runner, paths)
        except OSError as error:
            return Vacuity(f"whether anything reads {self.path} cannot be seen here, as inotify fails: {error}")
        idle = [path for path in paths if path not in read]
        if not read:
            idle = [path for place, path in enumerate(idle) if place >= _FILES_PROBED or not _is_missed(runner, path)]
        names = listing(map(shown, idle))
        # After another fault, it may be what `recover` turns to.
        if idle == paths and not (self.experiment.depth > 1 and self.experiment.faults[1:]):
            return Vacuity(f"damage shows nothing, because nothing reads {names}; correct its `path`")
        return Vacuity(gaps=(f"damage to {names} where it matters, as nothing opens that in the control",) * bool(idle))

    def _read(self, runner: Runner, paths: list[str]) -> set[str]:
        """By any command after `setup`, or by a service."""
        runner.set_up({})
        entries = {path: runner.sandbox.disk.entry(path) for path in paths}  # Or our own first look would count.
        readers = Readers(runner.sandbox.disk.root, paths)
        try:
            runner.work()
            runner.recover()
            for command in self.experiment.more_commands.values():
                runner.ask("observe", command)
            runner.check()
            runner.sandbox.supervisor.end_all()
        finally:
            read = readers.finish()
        return read | {name for path in read if (entry := entries[path]) for name in entry.names}


def _behind_links(disk: Disk, files: State, path: str) -> str:
    """Where symbolic links lead, as far as that is among the trial's files."""
    for _ in range(_MOST_LINKS):
        if not (entry := disk.entry(path, files)) or entry.kind != "link":
            break
        target = os.fsdecode(disk.store.load(entry.content))
        real = os.path.normpath(os.path.join(disk.root, os.path.dirname(path), target))
        if not is_within(real, disk.root):
            break
        path = os.path.relpath(real, disk.root)
    return path


def _is_missed(runner: Runner, path: str) -> bool:
    """Whether `run` acts otherwise without the file, as one does that only looks whether it is there."""

    def seen(*observers: Injector) -> Behaviour:
        trial = runner.run(Workload(), Plan(), observers=observers)
        stays = dict(trial.effects(Damaged)).get(path, runner.fixture.before(path))
        is_left_alone = same(runner.sandbox.disk.entry(path), stays)
        return {**behaviour(trial), path: "left alone" if is_left_alone else behaviour(trial).get(path)}

    return differs(seen, (seen(_Damaging(Harm(path, way, 0))) for way in ("missing", "empty")))


class _Damaging(Injector):
    _whole: Entry | None = None

    def __init__(self, harm: Harm) -> None:
        self._harm = harm

    def on_start(self, execution: Execution, command: Command) -> Command:
        (path, way, at), disk = self._harm, execution.sandbox.disk
        disk.scan()
        self._whole = whole = disk.entry(path)
        if whole and (way != "flip" or at < whole.content.size):  # This worker's own `setup` may leave other files.
            damaged, state = _damaged(disk.store, whole, way, at)
            if damaged:  # Hard links share the harm.
                disk.impose(dict.fromkeys(whole.names or [path], damaged))
            else:
                disk.impose({path: None})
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
