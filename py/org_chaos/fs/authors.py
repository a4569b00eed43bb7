"""Beside services, a record also shows the changes of processes that were not tapped."""

from collections.abc import Iterable

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.state import Entry, is_within
from org_chaos.runner.record import Run


def tell_authors_apart(run: Run, mapped: Iterable[str]) -> None:
    """Forget the paths that no step concerns, and note in `foreign` which changes to the others no step explains.

    The files in `mapped` change without a call.
    """
    calls = [step.call for step in run.steps]
    named = {path for call in calls for path in call.paths}
    moved = {path for call in calls if call.to for path in call.paths}
    changed = {path for changes in run.changes for path in changes}
    kept = {path for path in changed if path in named or any(is_within(path, folder) for folder in moved)}
    run.changes = [{path: changes[path] for path in changes if path in kept} for changes in run.changes]

    own = {*mapped, *(call.path for call in calls if call.operation == "map")}
    unseen: dict[str, FileCall] = {}  # A slow call of another thread shows only in a later snapshot.
    for step, (call, changes) in enumerate(zip([None, *calls], run.changes, strict=False), -1):
        if call and call.operation in CHANGES:
            unseen[call.path] = call
        for path, entry in changes.items():
            if path not in own and not any(_explains(earlier, path, entry) for earlier in unseen.values()):
                run.foreign.add((step, path))
        unseen = {
            key: earlier for key, earlier in unseen.items() if not any(_explains(earlier, *c) for c in changes.items())
        }


def _explains(call: FileCall, path: str, entry: Entry | None) -> bool:
    if call.operation in ("remove", "rename") and is_within(path, call.path) and entry:
        return False  # Somebody has made it anew.
    if call.to:
        return any(is_within(path, named) for named in call.paths) or bool(entry and call.to in entry.names)
    return path == call.path or bool(entry and call.path in entry.names)
