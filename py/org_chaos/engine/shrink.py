"""The one shrinker. It works on plans, and knows nothing of what they mean."""

from collections.abc import Callable, Iterator

from org_chaos.core.plan import Plan


def shrink(plan: Plan, still_breaks: Callable[[Plan], bool], is_valid: Callable[[Plan], bool], budget: int) -> Plan:
    """Greedy delta debugging: take the first simpler plan that still breaks, and start over from that one.

    Invariant: the plan in hand breaks. Within `budget` trials it ends 1-minimal: no one fault, switch, parameter or
    letter of a value can be taken from it. The empty plan is the control, which is known to pass.
    """
    tried = {plan, Plan()}
    candidates = _simpler(plan)
    while budget and (simpler := next((c for c in candidates if c not in tried and is_valid(c)), None)):
        tried.add(simpler)
        budget -= 1
        if still_breaks(simpler):
            plan, candidates = simpler, _simpler(simpler)
    return plan


def _simpler(plan: Plan) -> Iterator[Plan]:
    """The boldest first."""
    params, schedule = plan.params, plan.schedule or ()
    yield from (_without_fault(plan, place) for place in range(len(plan.injections)))
    yield from (plan._replace(schedule=schedule[:place] + schedule[place + 1 :]) for place in range(len(schedule)))
    yield from (plan._replace(params=params[:place] + params[place + 1 :]) for place in range(len(params)))
    for place, (name, value) in enumerate(params):
        piece = len(value) // 2
        while piece:
            for start in range(0, len(value), piece):
                shorter = name, value[:start] + value[start + piece :]
                yield plan._replace(params=(*params[:place], shorter, *params[place + 1 :]))
            piece //= 2


def _without_fault(plan: Plan, place: int) -> Plan:
    """If it alone made its command start again, the later faults there come one attempt sooner."""
    dropped, rest = plan.injections[place].trigger, plan.injections[:place] + plan.injections[place + 1 :]
    if any(other.trigger[:2] == dropped[:2] for other in rest):
        return plan._replace(injections=rest)
    sooner = (
        other._replace(trigger=trigger._replace(attempt=trigger.attempt - 1))
        if (trigger := other.trigger).phase == dropped.phase and trigger.attempt > dropped.attempt
        else other
        for other in rest
    )
    return plan._replace(injections=tuple(sooner))
