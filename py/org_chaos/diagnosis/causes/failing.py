"""Why a program does harm when something that it relies on fails."""

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.effects import (
    Absent,
    Damaged,
    Failed,
    HungUp,
    Limited,
    Rerun,
    Signalled,
    Slowed,
    Spoiled,
    Unanswered,
)
from org_chaos.core.fix import Fix
from org_chaos.core.state import shown
from org_chaos.diagnosis.causes.unfinished import REPLACE_WHOLE, half_written
from org_chaos.diagnosis.failure import Failure, Hypothesis, explains, is_lock
from org_chaos.words import listing


@explains(harms=["blame"])
def hidden_cause(failure: Failure) -> Hypothesis:
    return Hypothesis(
        "hidden-cause",
        "minor",
        "The program fails, as it may, but its message does not say what went wrong. Whoever reads it has to guess.",
        Fix(
            "the error is caught, and a general message takes its place",
            "the error carries its cause up to the exit: wrap it with what was being done, and never replace it",
        ),
    )


@explains(Failed, Unanswered, Spoiled, Slowed, Absent, Limited, harms=["state", "files"])
def swallowed_failure(failure: Failure) -> Hypothesis | None:
    if not failure.succeeded:
        return None
    return Hypothesis(
        "swallowed-error",
        "critical" if failure.spoiled else "major",
        "A step fails, but the program goes on as if it had worked and exits with success.",
        Fix(
            "the failure of a step does not reach the exit status",
            "each step's result decides whether the next one runs, and the first failure becomes the exit status",
        ),
        tuple(failure.spoiled),
        next((event.invoked for event in failure.struck(Failed, FileCall)), None),
    )


@explains(Failed)
def ignored_short_write(failure: Failure) -> Hypothesis | None:
    if not (short := _short_write(failure)) or not failure.succeeded:
        return None
    index, path = short
    if any(at > index and call[:2] == ("write", path) for at, call in failure.done.items()):
        return None
    return Hypothesis(
        "ignored-short-write",
        "critical",
        f"The disk takes only a part of a write to {shown(path)}. The program ignores the count, and succeeds.",
        Fix(
            "one write is taken to write everything", "write in a loop until every byte is taken or an error comes back"
        ),
        (path, *failure.lost),
        index,
    )


@explains(Failed)
def cut_in_place(failure: Failure) -> Hypothesis | None:
    short = _short_write(failure)
    return half_written(failure, short[1]) if short and short[1] in failure.results else None


def _short_write(failure: Failure) -> tuple[int, str] | None:
    """Its place and its file."""
    shorts = (event.invoked for event in failure.struck(Failed, FileCall) if event.completed is not None)
    return next(((index, failure.done[index].path) for index in shorts), None)


@explains(Failed, Signalled, HungUp, unless=Rerun)
def destructive_clean_up(failure: Failure) -> Hypothesis | None:
    if (index := _unplanned_destruction(failure)) is None or any(
        left.ends_input for left in failure.trial.effects(HungUp)
    ):
        return None
    path = failure.done[index].path
    name = shown(path)
    explanation = f"On its way out the program destroys {name}, which was good data and not its own unfinished work."
    fix = Fix(f"the clean-up takes {name} too", "work in a temporary file, and let the clean-up know only that name")
    return Hypothesis("destructive-clean-up", "critical", explanation, fix, (path,), index)


@explains(HungUp)
def destroyed_on_leaving(failure: Failure) -> Hypothesis | None:
    if not failure.effect(HungUp).ends_input or (index := _unplanned_destruction(failure)) is None:
        return None
    path = failure.done[index].path
    explanation = f"The end of input is taken for an answer, and on that answer {shown(path)} is destroyed."
    fix = Fix("no answer counts as the default", "only an explicit answer leads to the step that destroys")
    return Hypothesis("silence-as-consent", "critical", explanation, fix, (path,), index)


def _data(failure: Failure) -> list[str]:
    """Of the lost files, those whose loss is likely what broke the invariant."""
    named = [path for path in failure.lost if shown(path) in failure.violation.files]
    return named or [path for path in failure.lost if not is_lock(path)]


def _unplanned_destruction(failure: Failure) -> int | None:
    """The first step after the fault that takes a lost file, and that the control would not have gone on to."""
    planned = {(call.operation, call.path) for call in failure.due}
    for event in (event for event in failure.calls if event.invoked >= (failure.moment or 0)):
        call = event.op
        destroys = call.operation in ("remove", "empty") and call.path in _data(failure) and event.completed is not None
        if destroys and (call.operation, call.path) not in planned:
            return event.invoked
    return None


@explains(Unanswered, Spoiled, Slowed)
def destroyed_in_advance(failure: Failure) -> Hypothesis | None:
    for index, call in failure.done.items():
        if call.operation in ("empty", "remove") and call.path in _data(failure) and not failure.succeeded:
            name = shown(call.path)
            explanation = f"{name} is given up before its new content has come, and that never comes."
            fix = Fix(f"clear {name}, then ask for its content", REPLACE_WHOLE.format(name=name))
            return Hypothesis("rewrite-in-place", "critical", explanation, fix, (call.path,), index)
    return None


@explains(harms=["leak"])
def leaked_child(failure: Failure) -> Hypothesis:
    return Hypothesis(
        "leaked-child",
        "minor",
        "The program stops its child only at its normal end, and the signal does not stop the child for it.",
        Fix(
            "the child is stopped by the last lines of the normal path",
            "tie the child's life to its parent's: keep it in the process group, or end it on every way out",
        ),
    )


@explains(Rerun)
def not_idempotent(failure: Failure) -> Hypothesis | None:
    start = failure.trial.started("run")
    changes = [(at, path) for at, call in failure.done.items() if call.operation in CHANGES for path in call.paths]
    changed = {path: at for at, path in changes if at < start and path in failure.results}
    if not changed:
        return None
    changed = {path: at for path, at in changed.items() if not is_lock(path)} or changed
    again = [(at, path) for at, path in changes if at > start and path in changed]
    if again:
        explanation = f"The second run cannot tell that {shown(again[0][1])} was already changed, and does it again."
    else:
        explanation = f"The second run takes {listing(map(shown, sorted(changed)))} to mean that all the work was done."
    return Hypothesis(
        "not-idempotent",
        "major",
        explanation,
        Fix(
            "the effect and the record that it happened are separate steps, or there is no record",
            "key the effect by the request, and commit both in one step, so that a repeat finds it and changes nothing",
        ),
        tuple(failure.results),
        again[0][0] if again else max(changed.values()),
    )


@explains(Damaged)
def damage_unnoticed(failure: Failure) -> Hypothesis:
    paths = (failure.effect(Damaged).path,)
    name = shown(paths[0])
    if failure.succeeded:
        explanation = f"The program takes what is left of {name} for the truth, and succeeds with a wrong result."
        fix = Fix(
            f"{name} is trusted as it is found", f"store a length and a checksum in {name}, and refuse a mismatch"
        )
        return Hypothesis("damage-trusted", "major", explanation, fix, paths)
    explanation = f"The program cannot go on without {name}, and has nothing to rebuild it from."
    fix = Fix(f"{name} is the only copy", "keep a second copy or the last good version, and turn to it on a mismatch")
    return Hypothesis("only-copy", "major", explanation, fix, paths)


@explains(Limited)
def needs_too_much(failure: Failure) -> Hypothesis | None:
    if failure.succeeded:
        return None
    return Hypothesis(
        "unbounded-need",
        "major",
        f"The program works without the limit, but cannot with {failure.effect(Limited).allowance}.",
        Fix(
            "it holds all that it works on at once", "work in pieces of a fixed size, and release each before the next"
        ),
    )
