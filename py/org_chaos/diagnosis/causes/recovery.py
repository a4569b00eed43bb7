"""Why a `recover` that mends the state when it is left alone does not when a second fault strikes it."""

from org_chaos.core.fix import Fix
from org_chaos.core.history import Start
from org_chaos.core.state import Entry, has_content, shown
from org_chaos.diagnosis.failure import Failure, Hypothesis, Intervention, explains


@explains()
def source_dropped_early(failure: Failure) -> list[Hypothesis]:
    if not (start := _struck_recovery(failure)):
        return []
    found = []
    for index, call in failure.done.items():
        if index > start and call.operation in ("remove", "empty") and not has_content(failure.now(call.path)):
            source, name = _as_at(failure, call.path, start), shown(call.path)
            if has_content(source) and not has_content(failure.after(call.path)):
                explanation = f"`recover` gives up {name} before it has finished the work that only {name} describes."
                fix = Fix(
                    f"read {name}, drop it, then do what it says",
                    f"do what {name} says in steps that can be repeated, sync them, and drop {name} last",
                )
                proofs = ((Intervention({call.path: source}),),)
                found.append(Hypothesis("journal-dropped-early", "critical", explanation, fix, (), index, proofs))
    return found


@explains()
def not_restartable(failure: Failure) -> Hypothesis | None:
    """It needs no proof: the trial that is the same but for the last fault has passed."""
    if not _struck_recovery(failure):
        return None
    return Hypothesis(
        "recovery-not-restartable",
        "critical",
        "`recover` mends the state if it runs once, to its end. It cannot go on from what a stopped `recover` leaves.",
        Fix(
            "`recover` takes the files for those that `run` leaves",
            "make each step of `recover` one that can be repeated, so that it starts from any state that it passes",
        ),
        culprit=failure.moment,
    )


def _struck_recovery(failure: Failure) -> int | None:
    """Where the `recover` began that the last fault struck."""
    starts = [event.invoked for event in failure.trial.history.of(Start, "recover")]
    return max((start for start in starts if start < failure.trial.left_at), default=None)


def _as_at(failure: Failure, path: str, place: int) -> Entry | None:
    earlier = (event.changes for event in reversed(failure.trial.history.between(0, place + 1)))
    return next((changes[path] for changes in earlier if changes and path in changes), failure.before(path))
