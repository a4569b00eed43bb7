"""Which calls a full disk can refuse."""

from org_chaos.core.calls import READS, FileCall
from org_chaos.core.history import Event, History

_NEEDS_NONE = READS | {"remove", "rmdir", "empty", "chmod", "touch"}


class Reservations:
    """A cursor on a history. It only goes forward, and knows the bytes that `fallocate` has reserved in each file."""

    def __init__(self, history: History) -> None:
        self._history, self._now = history, 0
        self._reserved: dict[str, list[range]] = {}

    def is_needed_by(self, event: Event[FileCall]) -> bool:
        """Whether that call needs space. An overwrite does, on a file system that copies on write."""
        for earlier in self._history.between(self._now, event.invoked):
            if isinstance(earlier.op, FileCall) and earlier.completed is not None:
                self._follow(earlier.op)
        self._now, call = event.invoked, event.op
        if call.operation == "write" and call.offset is not None and call.size:
            reached = call.offset
            for span in sorted(self._reserved.get(call.path, ()), key=lambda span: span.start):
                reached = span.stop if reached in span else reached
            return reached < call.offset + call.size
        return call.needs_space and call.operation not in _NEEDS_NONE

    def _follow(self, call: FileCall) -> None:
        spans = self._reserved.get(call.path, [])
        if call.reserves:
            self._reserved[call.path] = [*spans, call.reserves]
        elif call.to:
            self._reserved[call.to] = spans
        elif call.operation in ("create", "empty", "resize"):
            self._reserved[call.path] = [range(span.start, min(span.stop, call.size or 0)) for span in spans]
