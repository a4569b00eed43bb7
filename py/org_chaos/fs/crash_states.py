"""Which of the states that a power cut allows are tried, and building them.

All combinations would be exponential. Each point gets a fixed number of states, and each unsynced write or name
change gets a few more at the last point where it can still be lost, so the total grows in line with the points.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.state import State
from org_chaos.fs.durability import Durability, NameChange, Node, replayed
from org_chaos.fs.store import Store

T = TypeVar("T")

SECTOR = 512  # A disk writes this much of an overwrite wholly or not at all.
MAX_SINGLED_OUT = 16  # Of a file's unsynced writes, or of the unsafe name changes, at one point.

Mode = Literal[
    "none",
    "all",  # All unsynced data is lost.
    "file",  # That of one file.
    "others",  # That of all other files.
    "from",  # One write and all later ones.
    "cut",  # Only the first part of one write arrives.
    "tail",  # Only its last part.
    "drop",  # One write is lost, though later ones arrive.
    "zeros",  # The file has grown, but ends in zeros.
]


class Loss(NamedTuple):
    """One way to lose what is not safe."""

    mode: Mode = "none"
    node: int = 0
    write: int = -1  # Among that node's unsynced versions.
    names_from: int | None = None  # The first of the unsafe name changes that is lost.
    one_folder: bool = False  # Later changes in other folders survive.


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
    for first in dict.fromkeys([0, len(unsafe) - 1, *singled_out]) if unsafe else ():
        yield Loss(names_from=first)
        yield Loss("all", names_from=first)
        if strict:
            yield Loss(names_from=first, one_folder=True)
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
        modes: tuple[Mode, ...] = (
            ("from", "cut", "tail", "drop", "zeros") if strict else ("from", "cut", "tail", "drop")
        )
        yield from (Loss(mode, node.number, write) for write in writes for mode in modes)


def _spread(items: Sequence[T]) -> Sequence[T]:
    if len(items) <= MAX_SINGLED_OUT:
        return items
    return [items[place * (len(items) - 1) // (MAX_SINGLED_OUT - 1)] for place in range(MAX_SINGLED_OUT)]


def crash_state(disk: Durability, loss: Loss) -> CrashState:
    names = [] if loss.names_from is None else list(disk.unsafe_changes())[loss.names_from :]
    if loss.one_folder:
        names = [change for change in names if change.folder is names[0].folder]
    node = disk.dirty.get(loss.node)
    contents: dict[Node, Content] = {}
    if loss.mode in ("all", "others"):
        contents = {other: other.safe for other in disk.dirty.values() if other is not node}
    elif node and loss.mode == "file":
        contents = {node: node.safe}
    elif node and loss.write < len(node.unsynced):
        contents = {node: _harmed(disk.store, node, loss)}
    places = disk.places(names)
    harmed = {
        path: node for node, left in contents.items() if left != node.entry.content for path in places.get(node, ())
    }
    return CrashState(disk.state(places, contents), names, harmed)


def _harmed(store: Store, node: Node, loss: Loss) -> Content:
    """The content with one write harmed. If that write cannot be harmed so, it and all later ones are lost."""
    version, later = node.unsynced[loss.write], node.unsynced[loss.write + 1 :]
    previous = node.unsynced[loss.write - 1].content if loss.write else node.safe
    if loss.mode == "from" or version.content.size < previous.size:
        return previous
    old, new = previous, version.content
    span = version.span or store.differing(old, new)
    if new.size > old.size:
        if loss.mode == "zeros":
            return store.resized(store.resized(new, old.size), max(node.entry.content.size, old.size))
        if loss.mode == "cut":
            return store.resized(new, (old.size + new.size) // 2) if version.span else previous
        # What it overwrote can arrive, wholly or in part, without what it added.
        span, new = range(span.start, old.size), store.resized(new, old.size)
        if loss.mode == "drop":
            return new
    elif loss.mode == "drop":
        return replayed(store, old, new, later)
    tear = (span.start + span.stop) // 2 // SECTOR * SECTOR
    tear += SECTOR * (tear <= span.start)
    if loss.mode == "zeros" or tear >= span.stop:
        return previous
    start, stop = (span.start, tear) if loss.mode == "cut" else (tear, span.stop)
    return store.overwritten(old, start, store.load(new, start, stop))
