"""Why a program does harm when something that it relies on fails."""

from org_chaos.core.calls import CHANGES
from org_chaos.core.state import shown
from org_chaos.core.verdict import Fix
from org_chaos.faults.io_error import SHORT
from org_chaos.judge.causes.unfinished import REPLACE_WHOLE, half_written
from org_chaos.judge.scene import Scene, Suspicion
from org_chaos.words import listing


def hidden_cause(scene: Scene) -> Suspicion | None:
    if scene.breach.kind != "blame":
        return None
    return Suspicion(
        "hidden-cause",
        "minor",
        "The program fails, as it may, but its message does not say what went wrong. Whoever reads it has to guess.",
        Fix(
            "the error is caught, and a general message takes its place",
            "the error carries its cause up to the exit: wrap it with what was being done, and never replace it",
        ),
    )


def swallowed_failure(scene: Scene) -> Suspicion | None:
    if not scene.succeeded or scene.breach.kind not in ("check", "atomic", "emptied"):
        return None
    return Suspicion(
        "swallowed-error",
        "critical" if scene.spoiled else "major",
        "A step fails, but the program goes on as if it had worked and exits with success.",
        Fix(
            "the failure of a step does not reach the exit status",
            "each step's result decides whether the next one runs, and the first failure becomes the exit status",
        ),
        tuple(scene.spoiled),
        scene.trial.step,
    )


def ignored_short_write(scene: Scene) -> Suspicion | None:
    steps, index = scene.trial.run.steps, scene.trial.step or 0
    if not steps[index].result.startswith(SHORT):
        return None
    path = steps[index].call.path
    if not scene.succeeded or any(call[:2] == ("write", path) for call in scene.done[index + 1 :]):
        return None
    return Suspicion(
        "ignored-short-write",
        "critical",
        f"The disk takes only a part of a write to {shown(path)}. The program ignores the count, and succeeds.",
        Fix(
            "one write is taken to write everything", "write in a loop until every byte is taken or an error comes back"
        ),
        (path, *scene.lost),
        index,
    )


def cut_in_place(scene: Scene) -> Suspicion | None:
    step = scene.trial.run.steps[scene.trial.step or 0]
    is_result = step.result.startswith(SHORT) and step.call.path in scene.results
    return half_written(scene, step.call.path) if is_result else None


def destructive_clean_up(scene: Scene) -> Suspicion | None:
    if (index := _unplanned_destruction(scene)) is None:
        return None
    path = scene.done[index].path
    name = shown(path)
    explanation = f"On its way out the program destroys {name}, which was good data and not its own unfinished work."
    fix = Fix(f"the clean-up takes {name} too", "work in a temporary file, and let the clean-up know only that name")
    return Suspicion("destructive-clean-up", "critical", explanation, fix, (path,), index)


def destroyed_on_leaving(scene: Scene) -> Suspicion | None:
    input_has_ended: bool = scene.trial.detail
    if not input_has_ended:
        return destructive_clean_up(scene)
    if (index := _unplanned_destruction(scene)) is None:
        return None
    path = scene.done[index].path
    explanation = f"The end of input is taken for an answer, and on that answer {shown(path)} is destroyed."
    fix = Fix("no answer counts as the default", "only an explicit answer leads to the step that destroys")
    return Suspicion("silence-as-consent", "critical", explanation, fix, (path,), index)


def _unplanned_destruction(scene: Scene) -> int | None:
    """The first step after the fault that takes a lost file, and that the control would not have gone on to."""
    planned = {(call.operation, call.path) for call in scene.due}
    for index, step in list(enumerate(scene.trial.run.steps))[scene.trial.step :]:
        call = step.call
        destroys = call.operation in ("remove", "empty") and call.path in scene.lost and not step.result
        if destroys and (call.operation, call.path) not in planned:
            return index
    return None


def destroyed_in_advance(scene: Scene) -> Suspicion | None:
    for index, call in enumerate(scene.done):
        if call.operation in ("empty", "remove") and call.path in scene.lost and not scene.succeeded:
            name = shown(call.path)
            explanation = f"{name} is given up before its new content has come, and that never comes."
            fix = Fix(f"clear {name}, then ask for its content", REPLACE_WHOLE.format(name=name))
            return Suspicion("rewrite-in-place", "critical", explanation, fix, (call.path,), index)
    return None


def leaked_child(scene: Scene) -> Suspicion | None:
    if scene.breach.kind != "leak":
        return None
    return Suspicion(
        "leaked-child",
        "minor",
        "The program stops its child only at its normal end, and the signal does not stop the child for it.",
        Fix(
            "the child is stopped by the last lines of the normal path",
            "tie the child's life to its parent's: keep it in the process group, or end it on every way out",
        ),
    )


def not_idempotent(scene: Scene) -> Suspicion | None:
    first, second = scene.done[: scene.trial.step], scene.done[scene.trial.step :]
    changed = {path for call in first if call.operation in CHANGES for path in call.paths if path in scene.results}
    if not changed:
        return None
    again = [(i, p) for i, call in enumerate(second) if call.operation in CHANGES for p in call.paths if p in changed]
    if again:
        explanation = f"The second run cannot tell that {shown(again[0][1])} was already changed, and does it again."
    else:
        explanation = f"The second run takes {listing(map(shown, sorted(changed)))} to mean that all the work was done."
    return Suspicion(
        "not-idempotent",
        "major",
        explanation,
        Fix(
            "the effect and the record that it happened are separate steps, or there is no record",
            "key the effect by the request, and commit both in one step, so that a repeat finds it and changes nothing",
        ),
        tuple(scene.results),
        len(first) + again[0][0] if again else max(scene.last_change[path] for path in changed),
    )


def damage_unnoticed(scene: Scene) -> Suspicion:
    paths = tuple(scene.trial.damaged)
    name = shown(paths[0])
    if scene.succeeded:
        explanation = f"The program takes what is left of {name} for the truth, and succeeds with a wrong result."
        fix = Fix(
            f"{name} is trusted as it is found", f"store a length and a checksum in {name}, and refuse a mismatch"
        )
        return Suspicion("damage-trusted", "major", explanation, fix, paths)
    explanation = f"The program cannot go on without {name}, and has nothing to rebuild it from."
    fix = Fix(f"{name} is the only copy", "keep a second copy or the last good version, and turn to it on a mismatch")
    return Suspicion("only-copy", "major", explanation, fix, paths)


def needs_too_much(scene: Scene) -> Suspicion | None:
    if scene.succeeded or scene.trial.run.hung:
        return None
    return Suspicion(
        "unbounded-need",
        "major",
        f"The program works without the limit, but cannot with {scene.trial.action}.",
        Fix(
            "it holds all that it works on at once", "work in pieces of a fixed size, and release each before the next"
        ),
    )
