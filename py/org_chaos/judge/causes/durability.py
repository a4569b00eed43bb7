"""Why a power cut does harm that a crash does not."""

from org_chaos.core.calls import CHANGES
from org_chaos.core.state import has_content, shown
from org_chaos.core.verdict import Fix
from org_chaos.faults.power_loss import Lost
from org_chaos.judge.causes.unfinished import half_written
from org_chaos.judge.scene import BY_SILENCE, Mend, Scene, Suspicion
from org_chaos.words import listing

_MOST_SUSPECTS = 8


def renamed_before_sync(scene: Scene) -> Suspicion | None:
    lost: Lost = scene.trial.detail
    arrivals = {call.to: index for index, call in enumerate(scene.done) if call.to in lost.data}
    if not arrivals:
        return None
    path, index = next(iter(arrivals.items()))
    draft, name = shown(scene.done[index].path), shown(path)
    return Suspicion(
        "rename-before-sync",
        "critical",
        f"{draft} becomes {name} before its data is synced. The name can reach the disk first, and lead to nothing.",
        Fix(f"write {draft}, rename it to {name}", f"sync the new file first, and only then give it the name {name}"),
        (path,),
        index,
        ((Mend({p: lost.whole[p] for i in arrivals.values() for p in scene.done[i].paths if p in lost.whole}),),),
    )


def folder_not_synced(scene: Scene) -> Suspicion | None:
    lost: Lost = scene.trial.detail
    commits = [index for index in lost.names if scene.done[index].operation in ("rename", "swap", "link", "remove")]
    if commits:
        return _unsafe_name(scene, next((index for index in commits if scene.done[index].to), commits[0]))
    return None if lost.has_unsynced_data else new_name_not_synced(scene)


def new_name_not_synced(scene: Scene) -> Suspicion | None:
    lost: Lost = scene.trial.detail
    return _unsafe_name(scene, lost.names[0]) if lost.names else None


def _unsafe_name(scene: Scene, index: int) -> Suspicion:
    lost: Lost = scene.trial.detail
    call = scene.done[index]
    folder = shown(call.paths[-1].rpartition("/")[0])
    folder = "the project folder" if folder == "." else f"the folder {folder}"
    return Suspicion(
        "no-folder-sync",
        "critical",
        f'The step "{call}" changes {folder}, which is not synced. A power cut can undo it after it was relied on.',
        Fix(f"{call}, and go on", f"{call}, sync {folder}, and only then acknowledge or go on"),
        call.paths,
        index,
        ((Mend(lost.with_names),),),
    )


def acknowledged_before_durable(scene: Scene) -> Suspicion | None:
    lost: Lost = scene.trial.detail
    steps = [*lost.data.values(), *lost.names]
    if not steps or not (scene.succeeded or scene.trial.run.output):
        return None
    paths = tuple(lost.data) or scene.done[steps[0]].paths
    names = listing(map(shown, paths))
    return Suspicion(
        "acknowledged-before-durable",
        "critical",
        f"Success is reported while {names} is only in memory. A power cut then takes what was promised.",
        Fix(f"write {names}, acknowledge", f"write {names}, sync it (and its folder, if it is new), then acknowledge"),
        paths,
        steps[0],
        BY_SILENCE,
    )


def no_barrier(scene: Scene) -> list[Suspicion]:
    lost: Lost = scene.trial.detail
    found = []
    for path, written in list(lost.data.items())[:_MOST_SUSPECTS]:
        later = [call for call in scene.done[written + 1 :] if call.operation in CHANGES and path not in call.paths]
        if other := next((call.paths[-1] for call in reversed(later) if call.paths[-1] not in lost.data), None):
            first, second = shown(path), shown(other)
            explanation = f"{second} relies on {first}, but with no sync between them they reach the disk in any order."
            fix = Fix(f"write {first}, change {second}", f"write {first}, sync it, and only then change {second}")
            proofs = ((Mend({path: lost.whole[path]}),),)
            found.append(Suspicion("no-barrier", "critical", explanation, fix, (path, other), written, proofs))
    return found


def torn_in_place(scene: Scene) -> Suspicion | None:
    lost: Lost = scene.trial.detail
    written = {call.path for call in scene.done if call.operation == "write"}
    return next(
        (half_written(scene, path) for path in lost.data if path in written and has_content(scene.after(path))), None
    )
