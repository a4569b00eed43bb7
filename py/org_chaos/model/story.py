"""A breach, told in the words of its table."""

from collections.abc import Iterable

from org_chaos.model.machine import UNSET, Copy, Machine, State
from org_chaos.model.search import Breach, Step
from org_chaos.spec.expression import condition
from org_chaos.spec.values import spell
from org_chaos.words import clip, listing

_MAX_STEPS, _SHOWN = 1000, 20  # A longer trace shows only its two ends.


def trace(machine: Machine, breach: Breach) -> tuple[str, ...]:
    """One line for each step, and one for what is wrong in the end."""
    steps = breach.trace
    if len(steps) <= _MAX_STEPS:
        return (*(_step(machine, step) for step in steps), ending(machine, breach))
    first, last = ([_step(machine, step) for step in part] for part in (steps[:_SHOWN], steps[-_SHOWN:]))
    return (*first, f"… {len(steps) - 2 * _SHOWN:,} more steps", *last, ending(machine, breach))


def title(breach: Breach) -> str:
    faults = [_fault(step) for step in breach.trace if not step.move.row]
    action = listing(faults) or (_deed(breach.trace[-1]) if breach.trace else "the first state")
    return f"{action} → {observed(breach)}"


def observed(breach: Breach) -> str:
    if breach.rule:
        return f'"{breach.rule.name}" is broken'
    return f"{listing(copy.name for copy in breach.stuck)} {'waits' if len(breach.stuck) == 1 else 'wait'} for ever"


def ending(machine: Machine, breach: Breach) -> str:
    if not (rule := breach.rule):
        return "; ".join(_waiting(machine, copy, breach.state) for copy in breach.stuck)
    at_rest = "no row can fire, and " if rule.kind == "finally" else ""
    return f"{at_rest}{observed(breach)}: {_values(machine, None, breach.state, rule.reads) or rule.test}"


def _waiting(machine: Machine, copy: Copy, state: State) -> str:
    row = copy.next_row(state)
    assert row
    values = _values(machine, copy, state, condition(row.wait).reads)
    return f'{copy.name} waits for ever at "{row.name}" for {row.wait}{values and f", with {values}"}'


def _step(machine: Machine, step: Step) -> str:
    kind, copy, row, _ = step.move
    if not row:
        return _fault(step)
    if kind == "skip":
        values = _values(machine, copy, step.before, condition(row.when).reads)
        return f'{copy and copy.name} skips "{row.name}"{values and f", with {values}"}'
    values = _values(machine, copy, step.after, row.writes)
    return _deed(step) + (values and f" ({values})")


def _deed(step: Step) -> str:
    kind, copy, row, _ = step.move
    assert row
    return f"{copy.name}: {'skip ' * (kind == 'skip')}{row.name}" if copy else row.name


def _fault(step: Step) -> str:
    copy = step.move.copy
    assert copy
    row = copy.next_row(step.before)
    where = f'before "{row.name}"' if row else "after its last step"
    return f"{copy.name} {'crashes' if step.move.kind == 'crash' else 'starts over'} {where}"


def _values(machine: Machine, copy: Copy | None, state: State, names: Iterable[str]) -> str:
    places = {name: place for place, name in enumerate(machine.model.state)} | (copy.own if copy else {})
    known = ((name, state[place]) for name, place in places.items() if name in names and state[place] is not UNSET)
    return ", ".join(f"{name} = {clip(spell(value), 60)}" for name, value in known)
