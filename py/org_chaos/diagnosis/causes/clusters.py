"""Why a program does harm when its machines disagree: about the time, or about a value."""

from org_chaos.core.effects import Jumped, Killed, Partitioned, Unanswered
from org_chaos.core.fix import Fix
from org_chaos.diagnosis.failure import Failure, Hypothesis, explains


@explains(Jumped, harms=["state", "files", "recover", "hang", "stuck", "failure"])
def wall_clock_trusted(failure: Failure) -> Hypothesis | None:
    jump = failure.trial.strikes[-1].op.effect
    return _by_the_clock(jump, bool(failure.lost)) if isinstance(jump, Jumped) else None


def _by_the_clock(jump: Jumped, has_lost_data: bool) -> Hypothesis:
    return Hypothesis(
        "wall-clock-trusted",
        "critical" if has_lost_data else "major",
        f"{jump.service or 'The program'} takes the wall clock for a measure of order or of time gone by. "
        "That clock can be set, and then it is neither.",
        Fix(
            "order and durations come from the time of day",
            "measure durations on the monotonic clock, and take order from a counter that is stored with the data",
        ),
    )


@explains(Partitioned, harms=["state", "files", "recover"])
def no_quorum(failure: Failure) -> Hypothesis:
    return Hypothesis(
        "no-quorum",
        "major",
        f"With {failure.effect(Partitioned).service} cut off, each side goes on as if it had heard all that the other "
        "has said, so the two come to disagree.",
        Fix(
            "a service answers from its own copy, and takes what it has sent for received",
            "answer only once a majority has confirmed, and keep each change until its receiver has acknowledged it",
        ),
    )


@explains(harms=["history"])
def not_linearizable(failure: Failure) -> Hypothesis:
    anomaly = failure.anomaly
    last, effects = anomaly.last.op, [spell.begin.op.effect for spell in anomaly.spells]
    if jump := next((effect for effect in effects if isinstance(effect, Jumped)), None):
        return _by_the_clock(jump, has_lost_data=False)
    if any(isinstance(each, Killed) or (isinstance(each, Unanswered) and each.was_killed) for each in effects):
        return Hypothesis(
            "write-lost",
            "critical",
            "A write was acknowledged, or was seen, and after the kill the value is an older one or none of them.",
            Fix(
                "the value is changed in memory or in place, and is then served",
                "make the new value safe beside the old one, switch to it in one step, and only then answer",
            ),
        )
    if last.kind == "cas":
        return Hypothesis(
            "cas-not-atomic",
            "major",
            "A `cas` decides on a value that is no longer the latest, so it undoes or denies another client's write.",
            Fix("read, compare, write, with others in between", "compare and write in one step, on the one true copy"),
        )
    if anomaly.is_made_up or not (last.value or effects):
        return Hypothesis(
            "value-not-written",
            "major",
            "After a write has succeeded, `read` prints what no client wrote. It has seen a write that was half done, "
            "or a copy that never got one, or else it does not print the bare value.",
            Fix("a reader can meet a value that is not whole yet", "publish a value in one step, once it is whole"),
        )
    return Hypothesis(
        "stale-read",
        "major",
        "A read that begins after a write has taken effect still gets the value before it, from a copy that lags.",
        Fix(
            "any copy answers by itself",
            "answer only from a copy that has just confirmed, with a majority or the writer, that it is current",
        ),
    )
