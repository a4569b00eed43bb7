"""Cutting the history of a whole suite into episodes, each a small trial of its own."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.history import Event, History, Result, Start
from org_chaos.core.plan import Plan
from org_chaos.core.state import Entry, State, has_content, is_within, same
from org_chaos.core.trial import Trial
from org_chaos.suite.origins import Launch, Origin
from org_chaos.suite.scheduler import Name, Recorder

JOURNALS = ("-journal", "-wal")  # Of SQLite. They belong to the file whose name they extend.
_LOCK, _LARGEST_LOCK = re.compile(r"(^|[/._-])(lock|lck|pid)(file)?$", re.IGNORECASE), 256


class Episode(NamedTuple):
    name: Name
    trial: Trial  # Its floor has only the files that it has to do with.
    origins: Mapping[int, Origin]  # By the places of its calls.
    data: tuple[str, ...]
    launch: Launch | None

    @property
    def is_transaction(self) -> bool:
        """Whether all its data is changed through SQLite's journals, which do much the same whatever is stored."""
        named = {event.op.path for event in self.trial.history.of(FileCall)}
        return all(any(path + suffix in named for suffix in JOURNALS) for path in self.data)

    @property
    def shape(self) -> tuple[object, ...]:
        """Episodes of one shape take the same lines, and make their data larger, smaller or neither alike."""
        trial = self.trial
        steps = ((self.origins[e.invoked].source, e.op.operation) for e in trial.history.of(FileCall))
        ends = ((trial.floor.get(path), trial.left.get(path, trial.floor.get(path))) for path in self.data)
        sizes = ((old.content.size if old else 0, new.content.size if new else 0) for old, new in ends)
        return *(step for step, _ in groupby(steps)), frozenset((new > old, new < old, not new) for old, new in sizes)


class _Cut:
    """One episode so far."""

    def __init__(self, origin: Origin) -> None:
        self.origin, self.history, self.origins = origin, History(), dict[int, Origin]()
        self.history.record("run", Start(), changes={})
        self.floor: State = {}
        self.now: State = {}
        self.named: set[str] = set()
        self.pending: State = {}  # What its latest call did.
        self.shared: set[str] = set()

    def add(self, call: FileCall, origin: Origin, did: State, entry: Callable[[str], Entry | None]) -> None:
        """`entry` gives the files as they are before the call."""
        self.origins[self.history.record("run", call, changes=self.pending).invoked] = origin
        self.named.update(call.paths)
        own = (path for path in did if path in self.named or any(is_within(path, each) for each in call.paths))
        self.pending = {path: did[path] for path in own}
        for path in {*call.paths, *self.pending}:
            if path in self.now and self.now[path] != entry(path):
                self.shared.add(path)
            self.now[path] = self.pending.get(path, entry(path))
            whole = _database(path)
            for name in (*_lineage(path), whole, *(whole + suffix for suffix in JOURNALS)):
                self.floor.setdefault(name, entry(name))


def cut(whole: Trial, recorder: Recorder, before: Callable[[str], Entry | None]) -> list[Episode]:
    """Those that have data, in the order in which they began."""
    files: State = {}
    cuts: dict[str, _Cut] = {}
    copies: dict[tuple[str, Content], set[str]] = {}  # What the project has written in each test, by its content.

    def entry(path: str) -> Entry | None:
        return files[path] if path in files else before(path)

    events = [event for event in whole.history if event.changes is not None]
    for event, following in pairwise(events):
        files.update(event.changes or {})
        if (origin := recorder.steps.get(event.invoked)) and origin.episode and isinstance(event.op, FileCall):
            own = cuts.get(origin.episode) or cuts.setdefault(origin.episode, _Cut(origin))
            new = [path for path in event.op.paths if path not in own.now]
            own.add(event.op, origin, following.changes or {}, entry)
            for old in filter(None, map(entry, new)):  # Backups that earlier episodes have made.
                for path in copies.get((origin.test, old.content), ()):
                    own.floor.setdefault(path, entry(path))
            for path, written in own.pending.items():
                if written and has_content(written):
                    copies.setdefault((origin.test, written.content), set()).add(path)
    return [episode for key, own in cuts.items() if (episode := _finished(recorder.names[key], own, recorder))]


def _finished(name: Name, own: _Cut, recorder: Recorder) -> Episode | None:
    is_read, is_updated = partial(recorder.uses.is_read, own.origin), partial(recorder.uses.is_updated, own.origin)
    # A file that is moved aside and read there has been read. A draft that replaces a file has not.
    calls = (event.op for event in own.history.of(FileCall))
    moved = {call.path for call in calls if call.to and is_read(call.to) and has_content(own.now.get(call.path))}
    left = {path: entry for path, entry in own.now.items() if entry != own.floor[path]}
    changed = {_database(path) for event in own.history for path in event.changes or ()} | set(
        map(_database, own.pending)
    )
    known = (path for path in sorted(changed - own.shared) if is_read(path) or is_updated(path) or path in moved)
    kept = (path for path in known if has_content(left.get(path, own.floor[path])))  # Or it is emptied on purpose.
    if not (data := tuple(path for path in kept if is_data(path, own.floor[path]))):
        return None
    own.history.record("run", Result(), changes=own.pending)
    trial = Trial(Plan(), own.history, own.floor)
    trial.left, trial.left_at = left, len(own.history)
    return Episode(name, trial, own.origins, data, own.origin.launch)


def is_data(path: str, entry: Entry | None) -> bool:
    """A lock or a process id means nothing once its process is dead."""
    return bool(entry and has_content(entry) and not (_LOCK.search(path) and entry.content.size <= _LARGEST_LOCK))


def _database(path: str) -> str:
    return next((path.removesuffix(suffix) for suffix in JOURNALS if path.endswith(suffix)), path)


def _lineage(path: str) -> Iterator[str]:
    while path:
        yield path
        path = os.path.dirname(path)


def as_in(episode: Episode, rerun: Trial, before: Callable[[str], Entry | None]) -> Episode:
    """With the names that its files have in another run, where folders and drafts have other made-up names.

    Both make the same calls up to the fault, which pairs their paths. Data that comes later is known by its content.
    """
    own, struck = episode.trial, rerun.strikes[0].invoked if rerun.strikes else len(rerun.history)
    names = {"": ""}
    for one, other in zip(own.history.of(FileCall), rerun.history.of(FileCall), strict=False):
        if other.invoked < struck and one.op.operation == other.op.operation:
            for old, new in zip(one.op.paths, other.op.paths, strict=False):
                names |= (
                    zip(_lineage(old), _lineage(new), strict=False) if old.count("/") == new.count("/") else {old: new}
                )

    def renamed(path: str) -> str:
        folder, name = os.path.split(path)
        return names[path] if path in names else os.path.join(renamed(folder), name)

    for path in episode.data:
        if not before(renamed(path)):
            alike = (other for other in rerun.left if same(before(other), own.floor[path]))
            names[path] = next(alike, renamed(path))

    def state(files: State) -> State:
        return {renamed(path): entry for path, entry in files.items()}

    def translated(event: Event[object]) -> Event[object]:
        op = event.op
        op = op._replace(path=renamed(op.path), to=renamed(op.to)) if isinstance(op, FileCall) else op
        return event._replace(op=op, changes=state(event.changes or {}))

    trial = Trial(own.plan, History(map(translated, own.history)), state(own.floor))
    trial.left, trial.left_at = state(own.left), own.left_at
    return episode._replace(trial=trial, data=tuple(map(renamed, episode.data)))
