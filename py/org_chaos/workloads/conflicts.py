"""Whether the order of two steps can matter. In doubt, it can."""

import os
from typing import NamedTuple

from org_chaos.core.access import ALL, accesses, is_store
from org_chaos.core.calls import CHANGES, LOCKS, ON_NAMES, FileCall
from org_chaos.core.message import Message
from org_chaos.core.state import is_within


class Request(NamedTuple):
    service: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    is_contained: bool  # Whatever else its service does for it, to files or to other services, is a step too.


Step = FileCall | Request


def request_of(message: Message, is_ordered: bool) -> Request:
    """Only keys are sure to be apart: tables have triggers and views. And the project's own GET may well write."""
    found = accesses(message)
    subjects = [(each.subject if message.protocol == "RESP" else ALL, each.is_change) for each in found]
    subjects = [(ALL, True)] if is_ordered else subjects
    reads, writes = (tuple(sorted({key for key, changes in subjects if changes == kind})) for kind in (False, True))
    return Request(message.service, reads, writes, is_ordered or is_store(message))


def plain(step: Step) -> Step:
    """Without what has no bearing on a conflict."""
    if isinstance(step, Request) or step.operation in LOCKS:
        return step
    return FileCall(step.operation, step.path, step.to, twin=step.twin)


def conflict(one: Step, other: Step) -> bool:
    if isinstance(one, FileCall):
        return _calls_conflict(one, other) if isinstance(other, FileCall) else conflict(other, one)
    if isinstance(other, FileCall):
        return not one.is_contained and (other.operation in CHANGES or bool(one.writes and other.path))
    if one.service != other.service:
        return not (one.is_contained and other.is_contained) and bool(one.writes or other.writes)
    return _meet(one.writes, other.reads + other.writes) or _meet(one.reads, other.writes)


def _meet(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return bool(one and other) and (ALL in one or ALL in other or not set(one).isdisjoint(other))


def _calls_conflict(one: FileCall, other: FileCall) -> bool:
    operations = {one.operation, other.operation}
    if not operations & LOCKS:
        return disturbs(one, other) or disturbs(other, one)
    compatible = operations in ({"share"}, {"probe"}, {"unlock"})
    return operations <= LOCKS and one.path == other.path and not compatible and _overlap(one, other)


def _overlap(one: FileCall, other: FileCall) -> bool:
    """A size of 0 reaches to the end of the file."""
    return not any(a.size and (a.offset or 0) + a.size <= (b.offset or 0) for a, b in ((one, other), (other, one)))


def disturbs(change: FileCall, other: FileCall) -> bool:
    if change.operation not in CHANGES:
        return False
    if change.operation in ("chmod", "label") and any(is_within(path, change.path) for path in other.paths):
        return True  # Permissions decide whether a file opens, and whether anything in a folder does.
    if change.operation not in ON_NAMES:
        is_same_file = change.path in other.paths or (change.twin != 0 and change.twin == other.twin)
        return is_same_file and other.operation != "open"
    return any(
        f"{theirs}/".startswith(f"{ours}/")
        or (other.operation in ("list", "rmdir") and theirs == os.path.dirname(ours))
        for ours in change.paths
        for theirs in other.paths
    )
