"""The unsynced versions of one file, and what a power cut can make of them.

A disk writes sectors in any order, but the changes of a size in order. So a lost overwrite takes nothing along, a lost
growth takes every later change of the size, and a lost truncation, which frees blocks, takes all that follows.
"""

from typing import Literal, NamedTuple

from org_chaos.core.content import Content
from org_chaos.fs.store import Store

SECTOR = 512  # A disk writes this much of an overwrite wholly or not at all.
PAGE = 4096

Fate = Literal[
    "from",  # It and all later ones are lost, as in the next four.
    "cut",  # Only its first part arrives.
    "tail",  # Only the last part of what it overwrites.
    "ends",  # All but its middle.
    "inside",  # What it overwrites, but not what it adds.
    "drop",  # It is lost, though later ones arrive.
    "hole",  # The same, and the size that it gives arrives.
    "zeros",  # From it on, only sizes arrive.
]
FATES: tuple[Fate, ...] = ("from", "cut", "tail", "drop", "inside", "ends")
STRICT_FATES: tuple[Fate, ...] = (*FATES, "zeros", "hole")


class Version(NamedTuple):
    step: int
    content: Content
    span: range | None  # The bytes that its write covered, if they are known.
    failed_sync: int | None = None  # The one that has given it up.
    is_stored: bool = False  # Through a mapping, where storing the same bytes again cannot be seen.
    is_resize: bool = False


def with_harmed_write(
    store: Store, safe: Content, versions: list[Version], place: int, fate: Fate, strict: bool
) -> Content:
    """The writes before that one have arrived. If it cannot meet this fate, it and all later ones are lost."""
    version, later = versions[place], versions[place + 1 :]
    old, new = versions[place - 1].content if place else safe, version.content
    if fate == "zeros":
        for size in (each.content.size for each in versions[place:]):
            old = store.resized(old, size)
        return old
    if fate == "from" or new.size < old.size:
        return old
    if fate == "hole" or (fate == "drop" and new.size == old.size):
        return replayed(store, store.resized(old, new.size), new, later)
    if fate == "drop":
        return _within(store, old, new, later)
    if version.is_resize:
        return old
    span = version.span or store.differing(old, new)
    if new.size > old.size:
        if fate == "cut":
            return store.resized(new, (max(old.size, span.start) + new.size) // 2)
        if fate == "ends" and strict and _middle(span):
            old = store.resized(old, new.size)
    span = range(span.start, min(span.stop, old.size))
    for part in _arriving(span, fate):
        old = store.overwritten(old, part.start, store.load(new, part.start, part.stop))
    return old


def _arriving(span: range, fate: Fate) -> list[range]:
    if fate == "inside":
        return [span]
    if fate == "ends":
        middle = _middle(span)
        return [range(span.start, middle.start), range(middle.stop, span.stop)] if middle else []
    tear = (span.start + span.stop) // 2 // SECTOR * SECTOR
    tear += SECTOR * (tear <= span.start)
    if tear >= span.stop:
        return []
    return [range(span.start, tear) if fate == "cut" else range(tear, span.stop)]


def _middle(span: range) -> range:
    """All pages but the first and the last, or in a smaller write all such sectors."""
    middles = (range((span.start // unit + 1) * unit, (span.stop - 1) // unit * unit) for unit in (PAGE, SECTOR))
    return next(filter(None, middles), range(0))


def _within(store: Store, content: Content, seen: Content, versions: list[Version]) -> Content:
    """`content` with later writes as far as they lie within its size, up to the first truncation."""
    for version in versions:
        if version.content.size < seen.size:
            break
        span, seen = version.span or store.differing(seen, version.content), version.content
        content = store.overwritten(content, span.start, store.load(seen, span.start, min(span.stop, content.size)))
    return content


def replayed(store: Store, content: Content, seen: Content, versions: list[Version], syncable: bool = False) -> Content:
    """`content` with the writes that led from `seen` through `versions`, or only those that a sync can save."""
    for version in versions:
        span, seen = version.span or store.differing(seen, version.content), version.content
        if not syncable or version.failed_sync is None:
            piece = store.load(seen, span.start, span.stop)
            content = store.overwritten(store.resized(content, seen.size), span.start, piece)
    return content


def with_safe_range(store: Store, safe: Content, versions: list[Version], span: range) -> tuple[Content, list[Version]]:
    """What is safe and what is not after an `msync` or a write under `O_SYNC`.

    They save their own bytes, the size that those need, and each earlier change of the size alone.
    """
    data = store.load(versions[-1].content, span.start, span.stop)
    resizes = [(place, version.content.size) for place, version in enumerate(versions) if version.is_resize]

    def saved(content: Content, place: int) -> Content:
        for size in (size for later, size in resizes if later > place):
            content = store.resized(content, size)
        content = store.resized(content, max(content.size, span.start + len(data) if data else 0))
        return store.overwritten(content, span.start, data)

    safe = previous = saved(safe, -1)
    unsafe = []
    for place, version in enumerate(versions):
        if (content := saved(version.content, place)) != previous:
            unsafe.append(version._replace(content=content))
            previous = content
    return safe, unsafe
