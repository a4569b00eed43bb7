"""The invariant of a suite: after a fault in an episode, its data has lost nothing."""

from collections.abc import Callable
from functools import cached_property

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.history import History
from org_chaos.core.state import Entry, State, has_content, same, shown
from org_chaos.core.trial import Trial, Violation
from org_chaos.fs.store import Store
from org_chaos.suite.episodes import JOURNALS, Episode
from org_chaos.suite.formats import SQLITE, format_of, is_sound_database, is_well_formed

_LARGEST_READ = 64 * 2**20  # Of a larger file, only that it is empty or missing is seen.
_NEUTRAL = ("sync", "chmod", "touch", "label")

Files = Callable[[str], Entry | None]


class Loss:
    """It reports only what it can show. A state that is merely unlike both ends is no loss."""

    def __init__(self, episode: Episode, store: Store, scratch: str) -> None:
        self._episode, self._store, self._scratch = episode, store, scratch
        self._control = episode.trial
        self._formats: dict[str, str | None] = {}

    def violation(self, before: Files, left: State) -> tuple[str, Violation] | None:
        """The first file that has lost something, if `left` lies on top of `before`."""

        def now(path: str) -> Entry | None:
            return left[path] if path in left else before(path)

        for path in self._episode.data:
            if has_content(before(path)):
                harm = self._harm(path, before(path), now)
                if harm and not self._survives(path, before, now, left):
                    return path, Violation("files", shown(path), f"{shown(path)} {harm}", files=(shown(path),))
        return None

    def beginning(self, path: str, trial: Trial, before: Files) -> int | None:
        """The place of the call with which that file stopped being whole."""
        now, found = before(path), None
        for event in trial.history:
            now = (event.changes or {}).get(path, now)
            is_whole = same(now, before(path)) or (now is not None and now.content in self._settled[path])
            if isinstance(call := event.op, FileCall) and event.completed is not None and (is_whole or found is None):
                is_named = any(f"{path}/".startswith(f"{name}/") for name in call.paths)
                found = event.invoked if is_named and call.operation not in _NEUTRAL else found
        return found

    def _after(self, path: str) -> Entry | None:
        return self._control.left.get(path, self._control.floor.get(path))

    def _harm(self, path: str, old: Entry | None, now: Files) -> str:
        entry, new = now(path), self._after(path)
        assert old and new
        if entry and entry.kind != "file":
            return ""
        if not entry or not entry.content.size:
            return "is empty" if entry else "is missing"
        if max(entry.content.size, old.content.size, new.content.size) > _LARGEST_READ:
            return ""
        if self._store.load(old.content, 0, len(SQLITE)) == SQLITE:
            is_sound = self._is_sound(path, now) or not self._are_ends_sound(path)
            return "" if is_sound else "is no longer a sound SQLite database"
        if same(entry, old) or same(entry, new):
            return ""
        data, ends = self._store.load(entry.content), [self._store.load(end.content) for end in (old, new)]
        if all(version.startswith(ends[0]) for version in (data, ends[1])):  # An append that is cut short.
            return ""
        if path not in self._formats:
            self._formats[path] = format_of(path, ends)
        is_settled = entry.content in self._settled[path]
        versions = () if is_settled else (self._store.load(content) for content in self._settled[path])
        if not data.startswith(ends[0]) and any(version.startswith(data) for version in versions):
            return "is cut short"
        name = self._formats[path]
        return f"is no longer well-formed {name}" if name and not is_well_formed(name, data) else ""

    def _survives(self, path: str, before: Files, now: Files, left: State) -> bool:
        """Whether its old content, its new one or one in between is whole under another name. Other data does not
        count, as a test may well give two files the same content."""
        others = (other for other in {*self._control.floor, *left} if other != path)
        spares = (o for o in others if o not in self._episode.data or not same(now(o), before(o)))
        is_twin = {o for o in self._episode.data if same(before(o), before(path))}
        kept = [entry for o in spares if o not in is_twin and (entry := now(o))]
        is_an_end = any(same(entry, end) for entry in kept for end in (before(path), self._after(path)))
        return is_an_end or any(entry.content in self._settled[path] for entry in kept)

    @cached_property
    def _settled(self) -> dict[str, set[Content]]:
        return {path: _settled_versions(path, self._control.history) for path in self._episode.data}

    def _is_sound(self, path: str, files: Files) -> bool:
        parts = {ending: self._store.load(e.content) for ending in ("", *JOURNALS) if (e := files(path + ending))}
        return is_sound_database(parts, self._scratch)

    def _are_ends_sound(self, path: str) -> bool:
        return self._is_sound(path, self._control.floor.get) and self._is_sound(path, self._after)


def _settled_versions(path: str, history: History) -> set[Content]:
    """The contents that an episode was done with: those that it did not go on to write behind or to cut."""
    versions: set[Content] = set()
    now: Entry | None = None
    was_cut = False
    for event in history:
        now = (event.changes or {}).get(path, now)
        if isinstance(call := event.op, FileCall) and path in call.paths and call.operation not in _NEUTRAL:
            goes_on = call.operation == "resize" or (call.operation == "write" and call.offset != 0)
            if now and has_content(now) and (was_cut or not goes_on):
                versions.add(now.content)
            was_cut = call.operation == "resize"
    return versions | {now.content} if now else versions
