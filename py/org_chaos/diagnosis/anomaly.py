"""A history that is not linearizable, as the few operations that show it and the faults among them.

Values are told as A, B, C in the order of their writes, so one flaw reads the same in every run.
"""

from itertools import pairwise
from typing import NamedTuple, cast

from org_chaos.core.effects import Healed, Injected, Killed, Lost
from org_chaos.core.history import Event, Start
from org_chaos.core.register import Operation, Witness
from org_chaos.core.trial import Trial
from org_chaos.words import clip

_QUOTED = 50


class Spell(NamedTuple):
    """A fault, from its beginning to its end."""

    begin: Event[Injected]
    end: Event[Injected] | None  # None for one that is over at once.


class Anomaly:
    def __init__(self, trial: Trial) -> None:
        places = (trial.history.last(Witness) or Witness(())).places
        self.calls = [cast("Event[Operation]", trial.history[place]) for place in places]
        self.last = max((call for call in self.calls if call.op.is_sure), key=lambda call: call.completed or 0)
        self._written = {event.op.value for event in trial.history.of(Operation) if event.op.may_write}
        values = (value for call in self.calls for value in (call.op.old, call.op.value))
        own = dict.fromkeys(value for value in values if value in self._written)
        own |= dict.fromkeys(call.op.value for call in self.calls if call.op.kind != "read")
        self._names = {value: chr(ord("A") + n) if n < 26 else f"V{n}" for n, value in enumerate(own)}
        self.spells = self._spells(trial)

    def _spells(self, trial: Trial) -> list[Spell]:
        """Those of the last bout before the last answer."""
        ends = [event for event in trial.history.of(Injected) if isinstance(event.op.effect, Healed | Lost)]
        if not (strikes := [strike for strike in trial.strikes if strike.invoked < (self.last.completed or 0)]):
            return []
        starts = [*(start.invoked for start in trial.history.of(Start, "run")), len(trial.history)]
        bout = next(range(*pair) for pair in pairwise(starts) if pair[1] > strikes[-1].invoked)
        later = [end for end in ends if end.invoked in bout]
        spells = []
        for begin in (strike for strike in strikes if strike.invoked in bout):
            kind = Lost if isinstance(begin.op.effect, Killed) else Healed
            spells.append(Spell(begin, end := next((end for end in later if isinstance(end.op.effect, kind)), None)))
            later = [other for other in later if other is not end]
        return spells

    @property
    def is_made_up(self) -> bool:
        """Whether the last read gives what nobody wrote."""
        op = self.last.op
        return op.kind == "read" and bool(op.value) and op.value not in self._written

    def label(self, op: Operation) -> str:
        if op.kind == "read":
            return f"read → {self._name(op.value)}"
        what = (
            f"write {self._name(op.value)}"
            if op.kind == "write"
            else f"cas {self._name(op.old)} to {self._name(op.value)}"
        )
        return what + {"ok": "", "refused": " → refused", "unknown": " → ?"}[op.outcome]

    def lines(self) -> list[str]:
        """Calls, returns and faults, in their order. An operation that nothing else falls into is one line."""
        moments = [
            (event.invoked, line) for spell in self.spells for event in spell if event for line in event.op.lines
        ]
        moments = [moment for moment in moments if moment[0] < (self.last.completed or 0)]
        others = [at for at, _ in moments] + [at for c in self.calls for at in (c.invoked, c.completed) if at]
        for call in self.calls:
            op, end = call.op, call.completed or 0
            what = self.label(op).partition(" → ")[0] + (op.node and f" at {op.node}")
            if not op.is_sure:
                moments.append((call.invoked, f"{what} begins, and is never confirmed"))
                continue
            answer = (
                f"gives {self._name(op.value)}" if op.kind == "read" else "succeeds" if op.may_write else "is refused"
            )
            moments += [(call.invoked, f"{what} begins")] * any(call.invoked < at < end for at in others)
            moments.append((end, f"{what} {answer}"))
        return [line for _, line in sorted(moments, key=lambda moment: moment[0])]

    def _name(self, value: str) -> str:
        if len(value) > _QUOTED:  # Cut short, a secret in it would not be found and hidden.
            return f"a text of {len(value):,} characters"
        return self._names.get(value) or (f'"{clip(value)}"' if value else "nothing")
