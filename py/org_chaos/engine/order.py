"""Programs that take their steps in another order, or under other names, each time."""

import os
import re
from collections.abc import Collection, Iterable

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.plan import ANY, Trigger, fits, triggers
from org_chaos.core.state import is_folder
from org_chaos.core.trial import Trial

Order = tuple[tuple[str, str, str | None], ...]
"""Who, what and to which subject. A subject that the control does not have is None."""


def order_of(trial: Trial, known: Collection[str | None]) -> Order:
    """Of `run`, as far as the first fault."""
    end = next((event.invoked for event in trial.strikes), len(trial.history))
    steps = (step for place, step in triggers(trial.history).items() if place < end and step.phase == "run")
    steps = (step for step in steps if step.operation != "end")
    return tuple((step.service, step.operation, step.subject if step.subject in known else None) for step in steps)


def departs(order: Order, usual: Order) -> bool:
    """A made-up name is no departure, and nor is an early end."""
    pairs = zip(order, usual, strict=False)
    return any(own[:2] != other[:2] or own[2] not in (None, other[2]) for own, other in pairs)


def may_reorder(control: Trial) -> bool:
    """Whether another order could leave other states: it takes two files that last."""
    changes = (event.op for event in control.history.of(FileCall, "run") if event.op.operation in CHANGES)
    lasting = {path for call in changes for path in call.paths if path in control.left}
    return sum(not is_folder(control.left[path]) for path in lasting) > 1


def shape_of(name: str, others: Iterable[str]) -> str:
    """What a made-up name has in common with the most like one of another run, in whole words: `g.\\0.tmp`."""

    def shared(other: str) -> str:
        start = re.sub(r"[^\W_]*\Z", "", os.path.commonprefix([name, other]))
        end = os.path.commonprefix([name[len(start) :][::-1], other[len(start) :][::-1]])[::-1]
        return start + ANY + re.sub(r"\A[^\W_]*", "", end)

    return max(map(shared, sorted(others)), key=len, default=ANY)


def by_shape(trigger: Trigger, shape: str, steps: Iterable[Trigger]) -> Trigger:
    """The same step of `steps`, counted among those whose subjects have that shape."""
    earlier = (step for step in steps if step[:4] == trigger[:4] and step.place <= trigger.place)
    return trigger._replace(subject=shape, nth=sum(fits(step.subject, shape) for step in earlier))
