"""What a disk has made safe at each step of a recorded run, and what a power cut can leave of the rest.

Names and data are apart, as in a file system: a name leads to a node, and a node has versions of its content. Changes
of names reach the disk in order, and any sync commits those before it; on a strict disk only a sync of their own
folder does. A node's versions are safe only once that node is synced.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.state import Entry, State, is_noise, is_within
from org_chaos.fs.store import Store
from org_chaos.runner.record import Run


class Version(NamedTuple):
    step: int
    content: Content
    span: range | None  # The bytes that its write covered, if they are known.


@dataclass(eq=False)
class Node:
    entry: Entry  # As the program last saw it.
    safe: Content
    unsynced: list[Version] = field(default_factory=list)
    number: int = 0  # In the order of first writes, which a run that is killed early shares with a whole one.


Names = dict[Node, dict[str, Node]]


@dataclass(eq=False)
class NameChange:
    """One atomic step, such as a rename."""

    step: int
    folder: Node  # Whose sync makes it safe on a strict disk.
    assignments: list[tuple[Node, str, Node | None]]
    is_safe: bool = False

    def apply(self, names: Names) -> None:
        for folder, name, node in self.assignments:
            if node:
                names.setdefault(folder, {})[name] = node
            else:
                names.get(folder, {}).pop(name, None)


class Durability:
    def __init__(self, run: Run, before: Callable[[str], Entry | None], store: Store, strict: bool) -> None:
        self._run, self.store, self.strict = run, store, strict
        self.step = 0  # The disk is as it is just before this step.
        self.changes: list[NameChange] = []  # From the oldest that is not safe.
        self.dirty: dict[int, Node] = {}
        self.touched: list[Node] = []  # By the latest step.
        self._written = 0
        self._root = _new_node(Entry("folder", 0))
        self._live: Names = {}
        self._paths = {path for changes in run.changes for path in changes if not is_noise(path)}
        for path in sorted(self._paths):
            self._adopt(path, before)
        self._safe: Names = {folder: dict(names) for folder, names in self._live.items()}
        self._absorb(-1, None, run.changes[0])

    def advance_to(self, step: int) -> None:
        for index in range(self.step, step):
            call = self._run.steps[index].call
            self._absorb(index, call, self._run.changes[index + 1])
            if call.operation == "sync" or call.durable:
                self._sync(call)
        self.step = step

    def find(self, path: str) -> Node | None:
        node: Node | None = self._root
        for name in filter(None, path.split("/")):
            node = node and self._live.get(node, {}).get(name)
        return node

    def state(self, places: dict[Node, list[str]], contents: dict[Node, Content]) -> State:
        """The files if the nodes are in these places, and some have other contents than the program saw."""
        state: State = dict.fromkeys(self._paths)
        for node, paths in places.items():
            entry = node.entry._replace(content=contents.get(node, node.entry.content))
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
            node = next(filter(None, map(self.find, entry.names)), None) or _new_node(entry)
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
                node = _new_node(entry if born_whole else entry._replace(content=Content()))
                self._name(step, (path, node))
            if entry.content != node.entry.content:
                node.unsynced.append(Version(step, entry.content, _span(call, path)))
                if not node.number:
                    node.number = self._written = self._written + 1
                self.dirty[node.number] = node
                self.touched.append(node)
            node.entry = entry
        for path in changes:
            if (step, path) in self._run.foreign:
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
            self.changes.append(NameChange(step, resolved[0][0], resolved))
            self.changes[-1].apply(self._live)

    def _sync(self, call: FileCall) -> None:
        path, span = call.path, _span(call, call.path)
        target = self.find(path) if path else None
        synced = [target] if path else list(self.dirty.values())
        for node in filter(None, synced):
            if span and node.unsynced and node.safe.size == node.entry.content.size:
                self._sync_part(node, span)
            if not span or node.safe.size != node.entry.content.size or node.safe == node.entry.content:
                node.safe, node.unsynced = node.entry.content, []
                self.dirty.pop(node.number, None)
        for change in self.changes:
            change.is_safe |= not self.strict or not path or change.folder is target
        settled = next((i for i, change in enumerate(self.changes) if not change.is_safe), len(self.changes))
        for change in self.changes[:settled]:
            change.apply(self._safe)
        del self.changes[:settled]

    def _sync_part(self, node: Node, span: range) -> None:
        """`msync` and a write under `O_SYNC` make only their own bytes safe."""
        safe = self.store.load(node.entry.content, span.start, span.stop)

        def patched(content: Content) -> Content:
            return self.store.overwritten(content, span.start, safe)

        node.safe = patched(node.safe)
        node.unsynced = [version._replace(content=patched(version.content)) for version in node.unsynced]

    def unsafe_changes(self) -> Iterator[NameChange]:
        return (change for change in self.changes if not change.is_safe)


def _new_node(entry: Entry) -> Node:
    return Node(entry, entry.content)


def _span(call: FileCall | None, path: str) -> range | None:
    if call and call.path == path and call.offset is not None and call.size:
        return range(call.offset, call.offset + call.size)
    return None
