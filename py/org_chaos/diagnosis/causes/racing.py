"""Why copies that are right one after another are wrong at once."""

from collections.abc import Callable
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, ON_CONTENT, FileCall
from org_chaos.core.effects import Overlapped
from org_chaos.core.fix import Fix
from org_chaos.core.state import shown
from org_chaos.diagnosis.causes.unfinished import rename_over
from org_chaos.diagnosis.failure import Failure, Hypothesis, explains, is_lock


class _Intrusion(NamedTuple):
    """Between two steps of one copy on a path, another copy took a step on it."""

    path: str
    victim: int
    intruder: int
    last_step: int


_Test = Callable[[FileCall, str], bool]
_SEES_CONTENT = ("read", "inspect")


def _intrusion(failure: Failure, first: _Test, between: _Test, last: _Test) -> _Intrusion | None:
    """The earliest in which the victim's steps pass `first` and `last`, and the intruder's passes `between`."""
    begun: dict[tuple[str, int], int] = {}  # The intruder so far, or 0, by path and copy.
    for step in failure.calls:
        for path in step.op.paths:
            if begun.get((path, step.actor.copy)) and last(step.op, path):
                return _Intrusion(path, step.actor.copy, begun[path, step.actor.copy], step.invoked)
            if between(step.op, path):
                begun |= {key: step.actor.copy for key in begun if key[0] == path and key[1] != step.actor.copy}
            if first(step.op, path):
                begun.setdefault((path, step.actor.copy), 0)
            elif step.op.operation in CHANGES:
                begun.pop((path, step.actor.copy), None)
    return None


def _on_data(failure: Failure, first: _Test, between: _Test, last: _Test) -> _Intrusion | None:
    """Copies meet at a lock file by design, so one that is locked does not count, and one named so only at last."""
    locked = {step.op.path for step in failure.calls if step.op.operation in LOCKS and is_lock(step.op.path)}
    on_data = _intrusion(failure, lambda call, path: not is_lock(path) and first(call, path), between, last)
    return on_data or _intrusion(failure, lambda call, path: path not in locked and first(call, path), between, last)


def _changes(call: FileCall, path: str) -> bool:
    return call.operation in CHANGES


def _has_failed(failure: Failure, copy: int) -> bool:
    return failure.trial.copies[copy].status not in failure.trial.success


@explains(Overlapped)
def shared_temporary(failure: Failure) -> Hypothesis | None:
    drafts = {step.op.path for step in failure.calls if step.op.operation == "rename"}

    def writes(call: FileCall, path: str) -> bool:
        return path in drafts and not failure.after(path) and call.operation in ON_CONTENT | {"open"}

    if not (found := _intrusion(failure, writes, lambda c, p: writes(c, p) or _changes(c, p), lambda call, path: True)):
        return None
    name = shown(found.path)
    return Hypothesis(
        "shared-temporary-name",
        "major",
        f"All copies prepare their result in {name}, so copy {found.intruder} takes it from under copy {found.victim}.",
        Fix(f"all copies write {name}", "each copy creates a temporary file of its own, with a unique name and O_EXCL"),
        (found.path,),
        found.last_step,
    )


@explains(Overlapped)
def check_then_act(failure: Failure) -> Hypothesis | None:
    def looks(call: FileCall, path: str) -> bool:
        return call.operation == "look" or (call.operation == "open" and call.absent)

    def acts(call: FileCall, path: str) -> bool:
        return call.operation in CHANGES | {"open", "look"}

    read = {step.op.path for step in failure.calls if step.op.operation == "read"}
    found = _on_data(failure, looks, lambda call, path: call.operation in CHANGES - {"write"}, acts)
    if not found or (found.path in read and failure.before(found.path) and lost_update(failure)):
        return None
    if failure.done[found.last_step].operation == "look" and not _has_failed(failure, found.victim):
        return None
    name = shown(found.path)
    return Hypothesis(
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


@explains(Overlapped)
def lost_update(failure: Failure) -> Hypothesis | None:
    def reads(call: FileCall, path: str) -> bool:
        return call.operation in _SEES_CONTENT or (call.operation == "open" and path in opened_to_read)

    opened_to_read = {step.op.path for step in failure.calls if step.op.operation == "read"}
    if not (found := _on_data(failure, reads, _changes, _changes)):
        return None
    name = shown(found.path)
    return Hypothesis(
        "lost-update",
        "critical",
        f"Copy {found.victim} reads {name}, copy {found.intruder} changes it, and copy {found.victim} overwrites that.",
        Fix(f"read {name}, work, write {name}", "hold one kernel lock from before the read until after the write"),
        (found.path,),
        found.last_step,
    )


@explains(Overlapped)
def half_written_read(failure: Failure) -> Hypothesis | None:
    def writes(call: FileCall, path: str) -> bool:
        return call.operation in ON_CONTENT

    def reads(call: FileCall, path: str) -> bool:
        return call.operation in _SEES_CONTENT

    if not (found := _on_data(failure, writes, reads, lambda call, path: call.operation == "write")):
        return None
    name = shown(found.path)
    return Hypothesis(
        "half-written-read",
        "major",
        f"Copy {found.intruder} reads {name} while copy {found.victim} is still writing it.",
        Fix(f"write {name} in place", f"write a temporary file and rename it over {name}, or lock it for readers too"),
        (found.path,),
        found.last_step,
    )


@explains(Overlapped)
def seen_between_names(failure: Failure) -> Hypothesis | None:
    for step in failure.calls:
        if step.op.absent and failure.before(step.op.path) and failure.after(step.op.path):
            name = shown(step.op.path)
            explanation = f"Copy {step.actor.copy} finds no {name}, because another has taken it away to replace it."
            fix = rename_over(name)
            return Hypothesis("remove-before-replace", "major", explanation, fix, (step.op.path,), step.invoked)
    return None


@explains(Overlapped)
def lock_trouble(failure: Failure) -> Hypothesis | None:
    run = failure.trial.run
    locks = [step for step in failure.calls if step.op.operation in LOCKS - {"unlock"}]
    if run.hung and (waiting := [step for step in locks if step.op.blocked]):
        explanation = "Each copy holds a lock that another one waits for, so none of them can ever go on."
        fix = Fix("the copies take the locks in different orders", "take them in one fixed order, or use a single lock")
        return Hypothesis("deadlock", "major", explanation, fix, tuple(s.op.path for s in waiting), waiting[-1].invoked)
    for step in reversed(locks):
        others = (other for other in locks if other.invoked < step.invoked and other.actor.copy != step.actor.copy)
        if step.op.waits or all(other.op.path != step.op.path for other in others):  # Then it got the lock.
            continue
        own = [e.op for e in failure.calls if e.invoked >= step.invoked and e.actor.copy == step.actor.copy]
        if (
            _has_failed(failure, step.actor.copy)
            and not run.hung
            and all(call.operation not in ON_CONTENT for call in own)
        ):
            explanation = (
                f"Copy {step.actor.copy} finds {shown(step.op.path)} locked and gives up, so its work is never done."
            )
            fix = Fix("a taken lock is an error", "wait for the lock, so that the copies queue up behind each other")
            return Hypothesis("gives-up-at-lock", "major", explanation, fix, (step.op.path,), step.invoked)
    return None
