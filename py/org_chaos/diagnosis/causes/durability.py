"""Why a power cut does harm that a crash does not."""

from itertools import dropwhile

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.effects import Failed, Lost
from org_chaos.core.fix import Fix
from org_chaos.core.history import Start
from org_chaos.core.state import State, has_content, shown
from org_chaos.diagnosis.causes.unfinished import any_half_written
from org_chaos.diagnosis.failure import BY_SILENCE, Failure, Hypothesis, Intervention, explains, is_lock
from org_chaos.words import listing

_MOST_SUSPECTS = 8


@explains(Lost)
def failed_sync_ignored(failure: Failure) -> Hypothesis | None:
    lost = failure.effect(Lost)
    if not (paths := failure.suspects(lost.failed_syncs)):
        return None
    path, sync = paths[0], lost.failed_syncs[paths[0]]
    call = failure.done[sync]
    is_repeated = any(at > sync and later[:2] == call[:2] for at, later in failure.done.items())
    reaction = (
        "syncs again, which saves nothing: Linux has given that data up" if is_repeated else "goes on all the same"
    )
    return Hypothesis(
        "failed-sync-ignored",
        "critical",
        f'The step "{call}" fails, and the program {reaction}. A power cut then takes what it relies on.',
        Fix(
            f"{call}; if that fails, {'sync again' if is_repeated else 'go on'}",
            "a failed sync ends the save: keep the old data in use, and write the new from the start or report failure",
        ),
        (path, *call.paths),
        sync,
        ((Intervention({path: lost.whole[path] for path in lost.failed_syncs if path in lost.whole}),), *BY_SILENCE),
        dict(lost.whole),
    )


@explains(Lost)
def renamed_before_sync(failure: Failure) -> Hypothesis | None:
    lost = failure.effect(Lost)
    arrivals = {call.to: index for index, call in failure.done.items() if call.to in lost.data}
    if not (paths := failure.suspects(arrivals)):
        return None
    path, index = paths[0], arrivals[paths[0]]
    whole: State = {p: lost.whole[p] for i in arrivals.values() for p in failure.done[i].paths if p in lost.whole}
    draft, name = shown(failure.done[index].path), shown(path)
    return Hypothesis(
        "rename-before-sync",
        "critical",
        f"{draft} becomes {name} before its data is synced. The name can reach the disk first, and lead to nothing.",
        Fix(f"write {draft}, rename it to {name}", f"sync the new file first, and only then give it the name {name}"),
        (path,),
        index,
        ((Intervention(whole),),),
        whole,
    )


@explains(Lost)
def folder_not_synced(failure: Failure) -> Hypothesis | None:
    lost = failure.effect(Lost)
    names = _undone(failure)
    commits = [index for index in names if failure.done[index].operation in ("rename", "swap", "link", "remove")]
    if commits:
        return _unsafe_name(failure, next((index for index in commits if failure.done[index].to), commits[0]))
    return _unsafe_name(failure, names[0]) if names and not lost.has_unsynced_data else None


@explains(Lost)
def new_name_not_synced(failure: Failure) -> Hypothesis | None:
    return _unsafe_name(failure, names[0]) if (names := _undone(failure)) else None


def _undone(failure: Failure) -> list[int]:
    """The changes of names that were lost and that matter, those of locks last."""
    steps = (index for index in failure.effect(Lost).names if failure.matters(*failure.done[index].paths))
    return sorted(steps, key=lambda index: is_lock(failure.done[index].paths[-1]))


def _unsafe_name(failure: Failure, index: int) -> Hypothesis:
    lost = failure.effect(Lost)
    call = failure.done[index]
    above = call.paths[-1].rpartition("/")[0]
    folder = "the project folder" if shown(above) == "." else f"the folder {shown(above)}"
    syncs = (("sync", above), ("sync", ""))
    usual = (event.op for event in failure.control.history.of(FileCall))
    is_usual = any(later[:2] in syncs for later in dropwhile(lambda other: other.paths[-1:] != call.paths[-1:], usual))
    if any(event.invoked > index and event.op[:2] in syncs for event in failure.struck(Failed, FileCall)):
        flaw = "whose sync fails, and the program goes on all the same"
        fix = Fix(f"{call}, sync {folder}; if that fails, go on", f"if the sync of {folder} fails, report failure")
    elif is_usual and any(index < start.invoked < failure.trial.left_at for start in failure.trial.history.of(Start)):
        flaw = "but the program is stopped before its sync, and the next start takes the step for done"
        fix = Fix(
            f'find "{call}" done, and go on', f"sync {folder} also when the step is found done, and only then go on"
        )
    else:
        flaw = "which is not synced"
        fix = Fix(f"{call}, and go on", f"{call}, sync {folder}, and only then acknowledge or go on")
    return Hypothesis(
        "no-folder-sync",
        "critical",
        f'The step "{call}" changes {folder}, {flaw}. A power cut can undo it after it was relied on.',
        fix,
        call.paths,
        index,
        ((Intervention(lost.with_names),),),
        lost.with_names,
    )


@explains(Lost)
def acknowledged_before_durable(failure: Failure) -> Hypothesis | None:
    lost = failure.effect(Lost)
    data = failure.suspects(lost.data)
    steps = [*(lost.data[path] for path in data), *_undone(failure)]
    if not steps or not (failure.succeeded or failure.trial.run.output):
        return None
    paths = tuple(path for path in data if not is_lock(path)) or tuple(data) or failure.done[steps[0]].paths[-1:]
    names = listing(map(shown, paths))
    return Hypothesis(
        "acknowledged-before-durable",
        "critical",
        f"Success is reported while {names} is only in memory. A power cut then takes what was promised.",
        Fix(f"write {names}, acknowledge", f"write {names}, sync it (and its folder, if it is new), then acknowledge"),
        paths,
        steps[0],
        BY_SILENCE,
        lost.intact,
    )


@explains(Lost)
def no_barrier(failure: Failure) -> list[Hypothesis]:
    lost = failure.effect(Lost)
    found = []
    for path in failure.suspects(lost.data)[:_MOST_SUSPECTS]:
        written = lost.data[path]
        changes = (call for at, call in failure.done.items() if at > written and call.operation in CHANGES)
        later = sorted(
            (call for call in changes if path not in call.paths), key=lambda call: not is_lock(call.paths[-1])
        )
        if other := next((call.paths[-1] for call in reversed(later) if call.paths[-1] not in lost.data), None):
            first, second = shown(path), shown(other)
            explanation = f"{second} relies on {first}, but with no sync between them they reach the disk in any order."
            fix = Fix(f"write {first}, change {second}", f"write {first}, sync it, and only then change {second}")
            proofs = ((Intervention({path: lost.whole[path]}),),)
            found.append(Hypothesis("no-barrier", "critical", explanation, fix, (path, other), written, proofs))
    return found


@explains(Lost)
def torn_in_place(failure: Failure) -> Hypothesis | None:
    lost = failure.effect(Lost)
    written = {call.path for call in failure.done.values() if call.operation == "write"}
    paths = (path for path in lost.data if path in written and has_content(failure.after(path)))
    return any_half_written(failure, failure.suspects(paths))
