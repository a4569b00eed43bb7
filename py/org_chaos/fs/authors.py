"""Beside services, a history also shows the changes of processes whose calls are not the victim's."""

from collections.abc import Iterable

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.history import History
from org_chaos.core.state import Entry, is_within

Foreign = set[tuple[int, str]]
"""Places in a history, each with a path whose change there is somebody else's."""


def own_changes(history: History, victim: str, mapped: Iterable[str]) -> tuple[History, Foreign]:
    """Without the paths that no call of the victim concerns, and with the changes that none of its calls explains.

    The files in `mapped` change without a call.
    """
    calls = {event.invoked: event.op for event in history.of(FileCall) if event.actor.service == victim}
    named = {path for call in calls.values() for path in call.paths}
    moved = {path for call in calls.values() if call.to for path in call.paths}
    own = {*mapped, *(call.path for call in calls.values() if call.operation == "map")}
    events, foreign = [], Foreign()
    unseen: dict[str, FileCall] = {}  # A slow call of another thread shows only in a later snapshot.
    for event in history:
        if event.changes:
            found = event.changes.items()
            kept = {path: entry for path, entry in found if path in named or any(is_within(path, m) for m in moved)}
            for path, entry in kept.items():
                if path not in own and not any(_explains(call, path, entry) for call in unseen.values()):
                    foreign.add((event.invoked, path))
            unseen = {key: call for key, call in unseen.items() if not any(_explains(call, *c) for c in kept.items())}
            event = event._replace(changes=kept)
        if (call := calls.get(event.invoked)) and call.operation in CHANGES and event.completed is not None:
            unseen[call.path] = call
        events.append(event)
    return History(events), foreign


def _explains(call: FileCall, path: str, entry: Entry | None) -> bool:
    if call.operation in ("remove", "rename") and is_within(path, call.path) and entry:
        return False  # Somebody has made it anew.
    if call.to:
        return any(is_within(path, named) for named in call.paths) or bool(entry and call.to in entry.names)
    return path == call.path or bool(entry and call.path in entry.names)
