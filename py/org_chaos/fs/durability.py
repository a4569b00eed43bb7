"""What a disk has made safe at each moment of a history.

Names and data are apart, as in a file system: a name leads to a node, and a node has versions of its content. Changes
of names reach the disk in order, and any sync in their file system commits those before it; on a strict disk only a
sync of their own folder does. A node's versions are safe only once that node is synced. After a sync has failed, Linux
takes its pages for clean, so no later sync saves those versions: only writing them again does.
"""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.effects import Failed, Injected
from org_chaos.core.history import Event, History
from org_chaos.core.state import Attributes, Entry, State, area_of, is_in_memory, is_noise, is_within
from org_chaos.fs.authors import Foreign
from org_chaos.fs.store import Store
from org_chaos.fs.versions import Version, replayed, with_safe_range


class Node:
    def __init__(self, entry: Entry, area: str) -> None:
        self.entry, self.area = entry, area  # As the program last saw it.
        self.safe = entry.content
        self.unsynced: list[Version] = []
        self.number = 0  # In the order of first writes, which a run that is killed early shares with a whole one.

    @property
    def failed_sync(self) -> int | None:
        return next((version.failed_sync for version in self.unsynced if version.failed_sync is not None), None)


Names = dict[Node, dict[str, Node]]


class Relabel(NamedTuple):
    node: Node
    before: Attributes


class NameChange:
    """One atomic step, such as a rename. A change of extended attributes reaches the disk as one of these does."""

    def __init__(self, step: int, assignments: list[tuple[Node, str, Node | None]], relabel: Relabel | None = None):
        self.step, self.assignments, self.relabel = step, assignments, relabel
        self.folder = assignments[0][0]  # Whose sync makes it safe on a strict disk.
        self.is_safe = False

    @property
    def names(self) -> set[tuple[Node, str]]:
        return {(folder, name) for folder, name, _ in self.assignments}

    def apply(self, names: Names) -> None:
        for folder, name, node in self.assignments:
            if node:
                names.setdefault(folder, {})[name] = node
            else:
                names.get(folder, {}).pop(name, None)


class Durability:
    """Follows the calls of one victim, from a place in the history at which all that `before` gives was safe."""

    def __init__(
        self,
        history: History,
        start: int,
        before: Callable[[str], Entry | None],
        store: Store,
        strict: bool = False,
        victim: str = "",
        foreign: Foreign | None = None,
        mapped: Container[str] = (),
    ) -> None:
        self._history, self.store, self.strict = history, store, strict
        self._victim, self._foreign, self._mapped = victim, foreign or set(), mapped
        self.start = self.now = start  # The disk is as it is just before that event.
        self.changes: list[NameChange] = []  # From the oldest that is not safe.
        self.dirty: dict[int, Node] = {}
        self.touched: list[Node] = []  # By the latest call.
        self._call: FileCall | None = None  # Made since the latest snapshot.
        self._step = -1  # The place of the latest call.
        self._written = 0
        self._root = Node(Entry("folder", 0), "")
        self._live: Names = {}
        changed = (path for event in history.between(start + 1) for path in event.changes or ())
        self._paths = {path for path in changed if not is_noise(path)}
        for path in sorted(self._paths):
            self._adopt(path, before)
        self._safe: Names = {folder: dict(names) for folder, names in self._live.items()}

    def advance_to(self, place: int) -> None:
        for self.now in range(self.now + 1, place + 1):  # noqa: B020
            self._follow(self._history[self.now - 1])
            if (changes := self._history[self.now].changes) is not None and (changes or self._call):
                call, self._call = self._call, None
                if call and call.operation == "sync":  # It changes nothing, so what is new was stored after it.
                    self._sync(call)
                    call = None
                self._absorb(self._step, call, changes)
                if call and call.durable:
                    self._sync(call)

    def _follow(self, event: Event[object]) -> None:
        op = event.op
        if isinstance(op, FileCall) and event.actor.service == self._victim and event.completed is not None:
            self._call, self._step = op, event.invoked
        elif isinstance(op, Injected) and isinstance(op.effect, Failed) and op.effect.service == self._victim:
            call = self._history[op.on].op if op.on is not None else None
            if self._call and op.effect.taken is not None:
                self._call = self._call._replace(size=op.effect.taken)
            elif isinstance(call, FileCall) and call.operation == "sync":
                span = _span(call, call.path)
                for node in self._synced_by(call):
                    node.unsynced = [
                        version._replace(failed_sync=op.on) if _overlap(version.span, span) else version
                        for version in node.unsynced
                    ]

    def find(self, path: str) -> Node | None:
        node: Node | None = self._root
        for name in filter(None, path.split("/")):
            node = node and self._live.get(node, {}).get(name)
        return node

    def state(self, lost: list[NameChange], contents: dict[Node, Content], places: dict[Node, list[str]]) -> State:
        """The files if these changes are lost, which leaves those `places`, and some nodes have other contents."""
        state: State = dict.fromkeys(self._paths)
        attributes = dict(change.relabel for change in reversed(lost) if change.relabel)
        for node, paths in places.items():
            entry = node.entry._replace(content=contents.get(node, node.entry.content))
            entry = entry._replace(attributes=attributes[node]) if node in attributes else entry
            state |= dict.fromkeys(paths, entry._replace(names=tuple(sorted(paths)) if len(paths) > 1 else ()))
        return state

    def places(self, lost: list[NameChange]) -> dict[Node, list[str]]:
        """The paths of each node that can be reached if these changes of names are lost."""
        names = self._live
        if lost:
            names, skipped = {folder: dict(inside) for folder, inside in self._safe.items()}, set(lost)
            for change in self.changes:
                if change not in skipped:
                    change.apply(names)
        places: dict[Node, list[str]] = {}
        folders = [(self._root, "")]
        for folder, prefix in folders:
            for name, node in names.get(folder, {}).items():
                if node.entry.kind == "file" or node not in places:
                    places.setdefault(node, []).append(prefix + name)
                    folders += [(node, f"{prefix}{name}/")] if node.entry.kind == "folder" else []
        return places

    def _adopt(self, path: str, before: Callable[[str], Entry | None]) -> Node | None:
        """Give a node to what `setup` left at a path, and to the folders above it."""
        if node := self.find(path):
            return node
        above, _, name = path.rpartition("/")
        if (folder := self._adopt(above, before)) and (entry := before(path)):
            node = next(filter(None, map(self.find, entry.names)), None) or Node(entry, area_of(path))
            self._live.setdefault(folder, {})[name] = node
        return node

    def _absorb(self, step: int, call: FileCall | None, changes: State) -> None:
        """Take the identity of files from the call, and all else from what was seen on the disk."""
        self.touched = []
        # A folder that takes another's place shows only in the paths below it.
        worked = call and call.to and any(is_within(path, named) for path in changes for named in call.paths)
        if call and worked and (moved := self.find(call.path)):
            behind = {"rename": None, "swap": self.find(call.to), "link": moved}[call.operation]
            self._name(step, (call.to, moved), *([] if call.operation == "link" else [(call.path, behind)]))
            self.touched.append(moved)
        for path, entry in sorted(changes.items()):
            node = self.find(path)
            if is_noise(path) or not (node or entry):
                continue
            if not entry:
                self._name(step, (path, None))
                continue
            if not node or node.entry.kind != entry.kind or (entry.kind == "link" and entry != node.entry):
                born_whole = entry.kind != "file" or (call and call.presynced and call.path == path)
                node = Node(entry if born_whole else entry._replace(content=Content()), area_of(path))
                self._name(step, (path, node))
            if entry.content != node.entry.content:
                is_stored = path in self._mapped and not (call and call[:2] == ("write", path))
                resizes = call and call.operation in ("empty", "resize") and path in (call.path, *entry.names)
                is_resize = bool(resizes) and entry.content.size != node.entry.content.size
                node.unsynced.append(Version(step, entry.content, _span(call, path), None, is_stored, is_resize))
                if not node.number:
                    node.number = self._written = self._written + 1
                self.dirty[node.number] = node
                self.touched.append(node)
            if entry.attributes != node.entry.attributes:
                self.changes.append(NameChange(step, [(node, "", None)], Relabel(node, node.entry.attributes)))
            node.entry = entry
        node = self.find(call.path) if call and (call.operation == "write" or call.repeats_size) else None
        if call and node and node.failed_sync is not None and node not in self.touched:  # The same change once more.
            span = (_span(call, call.path) or range(node.entry.content.size)) if call.operation == "write" else None
            node.unsynced.append(Version(step, node.entry.content, span))
        for path in changes:
            if (self.now, path) in self._foreign:
                self._spare(path)

    def _spare(self, path: str) -> None:
        """Somebody has changed it whose syncs are not seen, so it counts as safe, with the names that lead to it."""
        parts = path.split("/")
        way = [self.find("/".join(parts[:end])) for end in range(len(parts) + 1)]
        if node := way[-1]:
            node.safe, node.unsynced = node.entry.content, []
            self.dirty.pop(node.number, None)
            self.touched = [other for other in self.touched if other is not node]
        places = set(zip(way, parts, strict=False))
        for change in self.changes:
            change.is_safe |= any((folder, name) in places for folder, name, _ in change.assignments)

    def _name(self, step: int, *assignments: tuple[str, Node | None]) -> None:
        places = ((path.rpartition("/"), node) for path, node in assignments)
        resolved = [(folder, name, node) for (above, _, name), node in places if (folder := self.find(above))]
        if resolved:
            self.changes.append(NameChange(step, resolved))
            self.changes[-1].apply(self._live)

    def _synced_by(self, call: FileCall) -> list[Node]:
        nodes = [self.find(call.path)] if call.path else self.dirty.values()
        return [node for node in nodes if node and _reaches(call, node)]

    def _sync(self, call: FileCall) -> None:
        path, span = call.path, _span(call, call.path)
        target = self.find(path) if path else None
        for node in self._synced_by(call):
            content = node.entry.content
            node.unsynced = [each._replace(failed_sync=None) if each.is_stored else each for each in node.unsynced]
            if (failed := node.failed_sync) is not None:
                node.safe = replayed(self.store, node.safe, node.safe, node.unsynced, syncable=True)
                node.unsynced = [Version(node.unsynced[0].step, content, None, failed)]
            elif span and node.unsynced:
                node.safe, node.unsynced = with_safe_range(self.store, node.safe, node.unsynced, span)
            else:
                node.safe = content
            if node.safe == content and (failed is not None or not span or not node.unsynced):
                node.unsynced = []
                self.dirty.pop(node.number, None)
        for change in self.changes:
            change.is_safe |= _reaches(call, change.folder) and (not self.strict or not path or change.folder is target)
        settled = next((i for i, change in enumerate(self.changes) if not change.is_safe), len(self.changes))
        for change in self.changes[:settled]:
            change.apply(self._safe)
        del self.changes[:settled]

    def unsafe_changes(self) -> Iterator[NameChange]:
        return (change for change in self.changes if not change.is_safe)


def _reaches(sync: FileCall, node: Node) -> bool:
    return (sync.area or area_of(sync.path)) in ("", node.area) and not is_in_memory(node.area)


def _overlap(one: range | None, other: range | None) -> bool:
    return not one or not other or (one.start < other.stop and other.start < one.stop)


def _span(call: FileCall | None, path: str) -> range | None:
    if call and call.path == path and call.offset is not None and call.size:
        return range(call.offset, call.offset + call.size)
    return None
