"""Which of the states that a power cut allows are tried, and building them.

All combinations would be exponential. Each point gets a fixed number of states, and each unsynced write or name
change gets a few more at the last point where it can still be lost, so the total grows in line with the points.
"""

import os
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

from org_chaos.lab.calls import Call
from org_chaos.lab.durability import Durability, NameChange, Node, Version
from org_chaos.lab.state import Content, State, Store

T = TypeVar("T")

SECTOR = 512  # A disk writes this much of an overwrite wholly or not at all.
MAX_SINGLED_OUT = 16  # Of a file's unsynced writes, or of the unsafe name changes, at one point.

Harm = Literal["none", "all", "file", "others", "from", "cut", "tail", "drop", "zeros"]


class Loss(NamedTuple):
    """One way to lose what is not safe."""

    harm: Harm = "none"
    node: int = 0
    write: int = -1  # Among that node's unsynced versions.
    names_from: int | None = None  # The first of the unsafe name changes that is lost.
    one_folder: bool = False  # Later changes in other folders survive.


class Wreck(NamedTuple):
    files: State
    names: list[NameChange]  # Lost.
    harmed: dict[str, Node]  # The files whose content is not what the program saw.


def losses(disk: Durability, coming: Call | None, strict: bool) -> Iterator[Loss]:
    """The losses to try just before a call, or at the end; the plainest first."""
    unsafe = list(disk.unsafe_changes())
    last_chance = coming is None or coming.operation == "sync" or coming.durable
    yield Loss()
    yield Loss("all")
    for first in dict.fromkeys([0, len(unsafe) - 1, *_spread(range(len(unsafe) * last_chance))]) if unsafe else ():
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
        harms: tuple[Harm, ...] = (
            ("from", "cut", "tail", "drop", "zeros") if strict else ("from", "cut", "tail", "drop")
        )
        yield from (Loss(harm, node.number, write) for write in writes for harm in harms)


def _spread(items: Sequence[T]) -> Sequence[T]:
    if len(items) <= MAX_SINGLED_OUT:
        return items
    return [items[place * (len(items) - 1) // (MAX_SINGLED_OUT - 1)] for place in range(MAX_SINGLED_OUT)]


def wreck(disk: Durability, store: Store, loss: Loss) -> Wreck:
    names = [] if loss.names_from is None else list(disk.unsafe_changes())[loss.names_from :]
    if loss.one_folder:
        names = [change for change in names if change.folder is names[0].folder]
    node = disk.dirty.get(loss.node)
    contents: dict[Node, Content] = {}
    if loss.harm in ("all", "others"):
        contents = {other: other.safe for other in disk.dirty.values() if other is not node}
    elif node and loss.harm == "file":
        contents = {node: node.safe}
    elif node and loss.write < len(node.unsynced):
        contents = {node: _harmed(store, node, loss)}
    places = disk.places(names)
    harmed = {
        path: node for node, left in contents.items() if left != node.entry.content for path in places.get(node, ())
    }
    return Wreck(disk.state(places, contents), names, harmed)


def _harmed(store: Store, node: Node, loss: Loss) -> Content:
    """The content with one write harmed. If that write cannot be harmed so, it and all later ones are lost."""
    version, later = node.unsynced[loss.write], node.unsynced[loss.write + 1 :]
    previous = node.unsynced[loss.write - 1].content if loss.write else node.safe
    if loss.harm == "from" or version.content.size < previous.size:
        return previous
    old, new = store.load(previous), store.load(version.content)
    span = version.span or _differing(old, new)
    if len(new) > len(old):
        if loss.harm == "zeros":
            return store.keep(new[: len(old)].ljust(max(node.entry.content.size, len(old)), b"\0"))
        if loss.harm == "cut":
            return store.keep(new[: (len(old) + len(new)) // 2]) if version.span else previous
        # What it overwrote can arrive, wholly or in part, without what it added.
        span, new = range(span.start, len(old)), new[: len(old)]
        if loss.harm == "drop":
            return store.keep(new)
    elif loss.harm == "drop":
        return store.keep(_replayed(store, old, new, later))
    tear = (span.start + span.stop) // 2 // SECTOR * SECTOR
    tear += SECTOR * (tear <= span.start)
    if loss.harm == "zeros" or tear >= span.stop:
        return previous
    return store.keep(new[:tear] + old[tear:] if loss.harm == "cut" else old[:tear] + new[tear:])


def _replayed(store: Store, start: bytes, seen: bytes, versions: list[Version]) -> bytes:
    """`start` with the writes that led from `seen` through `versions`."""
    data = bytearray(start)
    for version in versions:
        size, span = version.content.size, version.span
        if not span:
            previous, seen = seen, store.load(version.content)
            span = _differing(previous, seen)
        data[size:] = b""
        data.extend(bytes(size - len(data)))
        piece = store.load(version.content, span.start, span.stop)
        data[span.start : span.start + len(piece)] = piece
        seen = seen[: span.start].ljust(span.start, b"\0") + piece + seen[span.start + len(piece) : size]
    return bytes(data)


def _differing(old: bytes, new: bytes) -> range:
    start = len(os.path.commonprefix([old, new]))
    same_end = len(os.path.commonprefix([old[start:][::-1], new[start:][::-1]])) if len(old) == len(new) else 0
    return range(start, len(new) - same_end)
