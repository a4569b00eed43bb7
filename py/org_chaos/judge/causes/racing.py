"""Why copies that are right one after another are wrong at once."""

from collections.abc import Callable
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, ON_CONTENT, FileCall
from org_chaos.core.state import shown
from org_chaos.core.verdict import Fix
from org_chaos.judge.causes.unfinished import rename_over
from org_chaos.judge.scene import Scene, Suspicion


class _Intrusion(NamedTuple):
    """Between two steps of one copy on a path, another copy took a step on it."""

    path: str
    victim: int
    intruder: int
    last_step: int


_Test = Callable[[FileCall, str], bool]
_SEES_CONTENT = ("read", "inspect")


def _intrusion(scene: Scene, first: _Test, between: _Test, last: _Test) -> _Intrusion | None:
    """The earliest in which the victim's steps pass `first` and `last`, and the intruder's passes `between`."""
    begun: dict[tuple[str, int], int] = {}  # The intruder so far, or 0, by path and copy.
    for index, step in enumerate(scene.trial.run.steps):
        for path in step.call.paths:
            if begun.get((path, step.copy)) and last(step.call, path):
                return _Intrusion(path, step.copy, begun[path, step.copy], index)
            if between(step.call, path):
                begun |= {key: step.copy for key in begun if key[0] == path and key[1] != step.copy}
            if first(step.call, path):
                begun.setdefault((path, step.copy), 0)
            elif step.call.operation in CHANGES:
                begun.pop((path, step.copy), None)
    return None


def _changes(call: FileCall, path: str) -> bool:
    return call.operation in CHANGES


def _has_failed(scene: Scene, copy: int) -> bool:
    return scene.trial.run.copies[copy - 1].status not in scene.stage.experiment.success


def shared_temporary(scene: Scene) -> Suspicion | None:
    drafts = {step.call.path for step in scene.trial.run.steps if step.call.operation == "rename"}

    def writes(call: FileCall, path: str) -> bool:
        return path in drafts and not scene.after(path) and call.operation in ON_CONTENT | {"open"}

    if not (found := _intrusion(scene, writes, lambda c, p: writes(c, p) or _changes(c, p), lambda call, path: True)):
        return None
    name = shown(found.path)
    return Suspicion(
        "shared-temporary-name",
        "major",
        f"All copies prepare their result in {name}, so copy {found.intruder} takes it from under copy {found.victim}.",
        Fix(f"all copies write {name}", "each copy creates a temporary file of its own, with a unique name and O_EXCL"),
        (found.path,),
        found.last_step,
    )


def check_then_act(scene: Scene) -> Suspicion | None:
    def looks(call: FileCall, path: str) -> bool:
        return call.operation == "look" or (call.operation == "open" and call.absent)

    def acts(call: FileCall, path: str) -> bool:
        return call.operation in CHANGES | {"open", "look"}

    read = {step.call.path for step in scene.trial.run.steps if step.call.operation == "read"}
    found = _intrusion(scene, looks, lambda call, path: call.operation in CHANGES - {"write"}, acts)
    if not found or (found.path in read and scene.before(found.path) and lost_update(scene)):
        return None
    if scene.trial.run.steps[found.last_step].call.operation == "look" and not _has_failed(scene, found.victim):
        return None
    name = shown(found.path)
    return Suspicion(
        "check-then-act",
        "major",
        f"Copy {found.victim} looks for {name}, and acts on what it saw after copy {found.intruder} has changed that.",
        Fix(
            f"look for {name}, then act",
            "make the look and the act one step: create with O_EXCL, or hold a lock over both",
        ),
        (found.path,),
        found.last_step,
    )


def lost_update(scene: Scene) -> Suspicion | None:
    def reads(call: FileCall, path: str) -> bool:
        return call.operation in _SEES_CONTENT or (call.operation == "open" and path in opened_to_read)

    opened_to_read = {step.call.path for step in scene.trial.run.steps if step.call.operation == "read"}
    if not (found := _intrusion(scene, reads, _changes, _changes)):
        return None
    name = shown(found.path)
    return Suspicion(
        "lost-update",
        "critical",
        f"Copy {found.victim} reads {name}, copy {found.intruder} changes it, and copy {found.victim} overwrites that.",
        Fix(f"read {name}, work, write {name}", "hold one kernel lock from before the read until after the write"),
        (found.path,),
        found.last_step,
    )


def half_written_read(scene: Scene) -> Suspicion | None:
    def writes(call: FileCall, path: str) -> bool:
        return call.operation in ON_CONTENT

    def reads(call: FileCall, path: str) -> bool:
        return call.operation in _SEES_CONTENT

    if not (found := _intrusion(scene, writes, reads, lambda call, path: call.operation == "write")):
        return None
    name = shown(found.path)
    return Suspicion(
        "half-written-read",
        "major",
        f"Copy {found.intruder} reads {name} while copy {found.victim} is still writing it.",
        Fix(f"write {name} in place", f"write a temporary file and rename it over {name}, or lock it for readers too"),
        (found.path,),
        found.last_step,
    )


def seen_between_names(scene: Scene) -> Suspicion | None:
    for index, step in enumerate(scene.trial.run.steps):
        if step.call.absent and scene.before(step.call.path) and scene.after(step.call.path):
            name = shown(step.call.path)
            explanation = f"Copy {step.copy} finds no {name}, because another has taken it away to replace it."
            fix = rename_over(name)
            return Suspicion("remove-before-replace", "major", explanation, fix, (step.call.path,), index)
    return None


def lock_trouble(scene: Scene) -> Suspicion | None:
    run = scene.trial.run
    locks = [(index, step) for index, step in enumerate(run.steps) if step.call.operation in LOCKS - {"unlock"}]
    if run.hung and (waiting := [(index, step) for index, step in locks if step.result]):
        explanation = "Each copy holds a lock that another one waits for, so none of them can ever go on."
        fix = Fix("the copies take the locks in different orders", "take them in one fixed order, or use a single lock")
        return Suspicion("deadlock", "major", explanation, fix, tuple(s.call.path for _, s in waiting), waiting[-1][0])
    for index, step in reversed(locks):
        own = [later.call for later in run.steps[index:] if later.copy == step.copy]
        if _has_failed(scene, step.copy) and not run.hung and all(call.operation not in ON_CONTENT for call in own):
            explanation = (
                f"Copy {step.copy} finds {shown(step.call.path)} locked and gives up, so its work is never done."
            )
            fix = Fix("a taken lock is an error", "wait for the lock, so that the copies queue up behind each other")
            return Suspicion("gives-up-at-lock", "major", explanation, fix, (step.call.path,), index)
    return None
