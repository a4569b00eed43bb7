"""Which cases differ most: to try them first, and to let a few stand for a long loop of like ones."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from org_chaos.core.calls import FileCall
from org_chaos.core.cases import Case, Likeness
from org_chaos.core.history import Event
from org_chaos.core.message import Message
from org_chaos.core.plan import Injection
from org_chaos.faults.recording import Recording

LONG_LOOP, FEW = 8, 4  # Of more like cases than the first, the second number stand for all.
MANY = 100  # In place of both, where a case needs no run of its own.

_NUMBERED = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*")


class Likenesses:
    """A call site is told by the steps before and after it, since the stack of an interpreter cannot be read."""

    def __init__(self, recording: Recording) -> None:
        steps = [event for event in recording.history if isinstance(event.op, FileCall | Message)]
        self._trial, self._passing = recording.trial, recording
        self._names: dict[str, str] = {}
        shapes = ["", *map(self._shape, steps), ""]
        self._sites = {event.invoked: " ".join(shapes[place : place + 3]) for place, event in enumerate(steps)}

    def of(self, event: Event[object], injection: Injection, parent: Case | None) -> Likeness:
        trigger, earlier = injection.trigger, parent.likeness.site if parent else ""
        kind = f"{trigger.phase} {trigger.service} {trigger.operation}"
        way = _NUMBERED.sub("#", f"{injection.moment} {injection.action}")
        return Likeness(kind, way, f"{earlier} {self._sites.get(event.invoked, event.invoked)}")

    def _shape(self, event: Event[object]) -> str:
        op = event.op
        if isinstance(op, Message):
            return f"{event.actor.service}>{op.service}:{op.verbs}:{op.answer[:1] * op.is_http}"
        assert isinstance(op, FileCall)
        magnitude = (op.size or 0).bit_length() // 4
        return f"{event.actor.service}>{op.operation}:{[*map(self._name, op.paths)]}:{magnitude}"

    def _name(self, path: str) -> str:
        """Without its numbers. Of a file that comes and goes, which may have any name, only its place and its type."""
        if path not in self._names:
            folder, _, name = path.rpartition("/")
            if not self._trial.left.get(path) and not self._passing.before(path):
                name = "".join(re.findall(r"\.[a-z]{1,5}$", name))
            self._names[path] = _NUMBERED.sub("#", f"{folder}/{name}")
        return self._names[path]


def thinned(cases: Sequence[Case], most: int, kept: int) -> list[Case]:
    """Of each group of more than `most` like cases, the `kept` that lie farthest apart."""
    groups = _groups(cases)
    dropped = {
        places[rank]
        for likeness, places in groups.items()
        if likeness.kind and len(places) > most
        for rank in list(_spread_out(len(places)))[kept:]
    }
    return [case for place, case in enumerate(cases) if place not in dropped]


def by_novelty(cases: Sequence[Case], is_fine: bool) -> tuple[list[Case], int]:
    """Farthest-first order, and how many it takes to strike each kind of call in each way.

    First each kind of call, then each way to strike it, then each site, then the rest of each loop by bisection, or in
    its own order unless `is_fine`. Invariant: within a tier the run's order is kept, so that a rebuilt state follows
    from the one before.
    """
    tiers, kinds, ways = [3] * len(cases), set[str](), set[tuple[str, str]]()
    for likeness, places in _groups(cases).items():
        for turn, rank in enumerate(_spread_out(len(places)) if is_fine and likeness.kind else ()):
            tiers[places[rank]] += turn.bit_length()
        tiers[places[0]] = (likeness.kind in kinds) + (likeness[:2] in ways)
        kinds.add(likeness.kind)
        ways.add(likeness[:2])
    return [cases[place] for place in sorted(range(len(cases)), key=tiers.__getitem__)], len(ways)


def _groups(cases: Iterable[Case]) -> dict[Likeness, list[int]]:
    groups = defaultdict[Likeness, list[int]](list)
    for place, case in enumerate(cases):
        groups[case.likeness].append(place)
    return groups


def _spread_out(number: int) -> Iterator[int]:
    """Each of `range(number)`: both ends, then the middles of what lies between."""
    yield from dict.fromkeys((0, number - 1))
    spans = [(0, number - 1)]
    for low, high in spans:
        if high - low > 1:
            yield (middle := (low + high) // 2)
            spans += (low, middle), (middle, high)
