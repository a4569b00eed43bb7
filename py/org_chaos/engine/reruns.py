"""Further controls, for a program that may take its steps in another order.

The crash states of one run are those of one order, and so is what a pinned point finds. Each order that is new gets a
sweep of its own. Invariant: a state is tried once, in whichever order it is first reached.
"""

import time
from collections.abc import Callable, Iterator

from org_chaos.core.cases import Case
from org_chaos.core.errors import NoEvidence
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Baseline, Violation
from org_chaos.engine.order import Order, departs, may_reorder
from org_chaos.engine.trials import Trials
from org_chaos.runner.shuffler import Shuffler

# Runs and seconds: to see whether the order varies, and once it has. Ten runs miss one of two orders once in 1,024.
_TO_NOTICE, _TO_EXPLORE = (10, 1.0), (30, 5.0)


def in_other_orders(
    trials: Trials, cases_of: Callable[[Trials], list[Case]], is_pinned: bool
) -> Iterator[tuple[Trials, Case]]:
    """Each case with the trials that it belongs to. `trials.order_varies` says afterwards whether there were any."""
    control, began, runs = trials.baseline.trial, time.monotonic(), 0
    if not may_reorder(control):
        return
    orders: set[Order] = set()
    states = {case.state for case in cases_of(trials)}
    while True:
        most, seconds = _TO_EXPLORE if trials.order_varies or is_pinned else _TO_NOTICE
        if (runs := runs + 1) > most or time.monotonic() - began + control.run.seconds > seconds:
            return
        trial = trials.runner.run(trials.workload, Plan(), control.tap, [Shuffler(runs)])
        is_new = departs(order := trials.order_of(trial), trials.usual_order) and order not in orders
        trials.order_varies |= is_new
        if not is_new and not (is_pinned and trials.order_varies):
            continue
        orders.add(order)
        other = trials.against(Baseline(trial, trials.baseline.expectations))
        if isinstance(found := other.judge()[0], Violation) or not trial.succeeded:
            what = found.summary if isinstance(found, Violation) else f"`run` exits with {trial.run.status}"
            raise NoEvidence(f"the control passes only sometimes: in another order of its steps, {what}")
        for case in cases_of(other):
            if is_pinned or case.state not in states:
                states.add(case.state)
                yield other, case
            if time.monotonic() - began > seconds + _TO_EXPLORE[1]:
                return
