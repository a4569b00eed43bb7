"""Which of the states that a power cut allows are tried, and building them.

All combinations would be exponential. Each point gets a fixed number of states, and each unsynced write or name
change gets a few more at the last point where it can still be lost, so the total grows in line with the points.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.state import State
from org_chaos.fs.durability import Durability, NameChange, Node
from org_chaos.fs.versions import FATES, STRICT_FATES, Fate, with_harmed_write

T = TypeVar("T")

MAX_SINGLED_OUT = 16  # Of a file's unsynced writes, or of the unsafe name changes, at one point.

Mode = Literal["none", "all", "file", "others"] | Fate
"""Whose unsynced data is lost: no file's, all, that of one file, or that of all others. Or the fate of one write."""

Reach = Literal["everywhere", "area", "folder", "name"]
"""Which later changes of names are lost along with one: all, or those of its file system, its folder or its names."""


class Loss(NamedTuple):
    """One way to lose what is not safe."""

    mode: Mode = "none"
    node: int = 0
    write: int = -1  # Among that node's unsynced versions.
    names_from: int | None = None  # The first of the unsafe name changes that is lost.
    reach: Reach = "everywhere"


class CrashState(NamedTuple):
    files: State
    names: list[NameChange]  # Lost.
    harmed: dict[str, Node]  # The files whose content is not what the program saw.


def losses(disk: Durability, coming: FileCall | None) -> Iterator[Loss]:
    """The losses to try just before a call, or at the end; the plainest first."""
    unsafe, strict = list(disk.unsafe_changes()), disk.strict
    last_chance = coming is None or coming.operation == "sync" or coming.durable
    yield Loss()
    yield Loss("all")
    singled_out = _spread(range(len(unsafe))) if last_chance else ()
    reaches: list[Reach] = ["area"] if len({change.folder.area for change in unsafe}) > 1 else []
    reaches += ["folder", "name"] if strict and len(unsafe) > 1 else []
    for first in dict.fromkeys([0, len(unsafe) - 1, *singled_out]) if unsafe else ():
        yield Loss(names_from=first)
        yield Loss("all", names_from=first)
        yield from (Loss(names_from=first, reach=reach) for reach in reaches)
    for node in disk.touched[-2:]:
        yield from _of_one_file(node, [len(node.unsynced) - 1], strict)
    if last_chance:
        synced = disk.find(coming.path) if coming and coming.path else None
        for node in [synced] if synced else list(disk.dirty.values()):
            yield from _of_one_file(node, _spread(range(len(node.unsynced))), strict)


def _of_one_file(node: Node, writes: Sequence[int], strict: bool) -> Iterator[Loss]:
    if node.unsynced:
        yield Loss("file", node.number)
        yield Loss("others", node.number)
        fates = STRICT_FATES if strict else FATES
        yield from (Loss(fate, node.number, write) for write in writes for fate in fates)


def _spread(items: Sequence[T]) -> Sequence[T]:
    if len(items) <= MAX_SINGLED_OUT:
        return items
    return [items[place * (len(items) - 1) // (MAX_SINGLED_OUT - 1)] for place in range(MAX_SINGLED_OUT)]


def crash_state(disk: Durability, loss: Loss) -> CrashState:
    names = [] if loss.names_from is None else _lost_along(list(disk.unsafe_changes())[loss.names_from :], loss.reach)
    node = disk.dirty.get(loss.node)
    contents: dict[Node, Content] = {}
    if loss.mode == "all" or loss.mode == "others":
        contents = {other: other.safe for other in disk.dirty.values() if other is not node}
    elif loss.mode == "file":
        contents = {node: node.safe} if node else {}
    elif node and loss.mode != "none" and loss.write < len(node.unsynced):
        contents = {node: with_harmed_write(disk.store, node.safe, node.unsynced, loss.write, loss.mode, disk.strict)}
    places = disk.places(names)
    harmed = {
        path: node for node, left in contents.items() if left != node.entry.content for path in places.get(node, ())
    }
    return CrashState(disk.state(names, contents, places), names, harmed)


def _lost_along(changes: list[NameChange], reach: Reach) -> list[NameChange]:
    """The first of these, and the later ones that go with it. The changes of one name always arrive in order."""
    if reach == "everywhere" or not changes:
        return changes
    lost, folder, names = [], changes[0].folder, changes[0].names
    for change in changes:
        is_near = {"area": change.folder.area == folder.area, "folder": change.folder is folder}.get(reach)
        if is_near or not names.isdisjoint(change.names):
            lost.append(change)
            names |= change.names
    return lost
