"""What clients do to one shared value, and what they are told."""

from typing import Literal, NamedTuple

from org_chaos.core.effects import Injected
from org_chaos.core.history import History


class Operation(NamedTuple):
    """In a history, its event is invoked before its command starts, and completed after that has exited."""

    kind: Literal["read", "write", "cas"]
    value: str = ""  # Written or read. Empty if there was none to read.
    old: str = ""  # That a `cas` replaces.
    outcome: Literal["ok", "refused", "unknown"] = "unknown"
    node: str = ""  # The service that it was told to talk to, where that says something.
    printed: str = ""  # By one that has failed.

    @property
    def is_sure(self) -> bool:
        return self.outcome != "unknown"

    @property
    def may_write(self) -> bool:
        return self.kind != "read" and self.outcome != "refused"


class Witness(NamedTuple):
    """In a history: the places of the few operations that no single copy of the value could have given."""

    places: tuple[int, ...]


def reads_back(history: History) -> bool:
    """Whether any written value is read."""
    calls = [event.op for event in history.of(Operation)]
    written = {op.value for op in calls if op.may_write}
    return any(op.kind == "read" and op.is_sure and op.value in written for op in calls)


def last_reads(history: History) -> list[Operation]:
    """Those that begin after the last fault has struck."""
    struck = max((event.invoked for event in history.of(Injected) if event.op.title), default=-1)
    return [event.op for event in history.of(Operation) if event.op.kind == "read" and event.invoked > struck]
