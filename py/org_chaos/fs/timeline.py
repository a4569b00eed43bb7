"""The files and the output at any moment of a history."""

from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

from org_chaos.core.calls import FileCall
from org_chaos.core.history import KILLED, Exit, History, Output, Result, Start
from org_chaos.core.state import Entry, State, is_noise


class Timeline:
    """A cursor. Going forward costs only the events on the way.

    Its digest is a sum over the paths (Zobrist hashing), so a change updates it without a look at the other files.
    Invariant: two moments of any two histories on one floor have the same digest if a check cannot tell them apart.
    """

    def __init__(self, history: History, before: Callable[[str], Entry | None]) -> None:
        self._history, self._before = history, before
        self._rewind()

    def _rewind(self) -> None:
        self.files: State = {}
        self.stdout, self.stderr = bytearray(), bytearray()  # Of the latest command.
        self.status: int | None = None  # And that, once it has exited.
        self._now, self._sum, self._touches, self._is_touching = -1, 0, 0, False
        self._run_output, self._run_status = (blake2b(), blake2b()), KILLED

    def go_to(self, place: int) -> "Timeline":
        """Just before the call there is made, or just after any other event."""
        if place < self._now:
            self._rewind()
        for event in self._history.between(self._now + 1, place + 1):
            op, is_run = event.op, event.phase == "run"
            if event.changes:
                self._sum += self._difference(event.changes)
                self.files.update(event.changes)
                self._touches += self._is_touching  # Times count only where the program sets them on purpose.
            if isinstance(op, FileCall):
                self._is_touching = op.operation == "touch"
            elif isinstance(op, Output):
                self.stdout += op.stdout
                self.stderr += op.stderr
                for digest, data in zip(self._run_output, op, strict=True) if is_run else ():
                    digest.update(data)
            elif isinstance(op, Start):
                self.stdout, self.stderr, self.status = bytearray(), bytearray(), None
                self._run_status = KILLED if is_run else self._run_status
            elif isinstance(op, Exit | Result):
                self.status = op.status
                self._run_status = op.status if is_run else self._run_status
        self._now = place
        return self

    def digest(self, on_top: State) -> bytes:
        """Of the files with these on top, and of all that `recover` and `check` are told about `run`."""
        told = [digest.digest() for digest in self._run_output]
        return _digest((self._sum + self._difference(on_top), self._touches, self._run_status, told))

    def _difference(self, changes: State) -> int:
        total = 0
        for path, entry in changes.items():
            old = self.files[path] if path in self.files else self._before(path)
            if entry is not old and entry != old and not is_noise(path):
                total += _number(path, entry) - _number(path, old)
        return total


def _number(path: str, entry: Entry | None) -> int:
    if entry is None:
        return 0
    groups = list(map(_group_digest, entry.content.groups))
    return int.from_bytes(_digest((path, entry.mode, entry.names, entry.attributes, entry.content.size, groups)))


@lru_cache(maxsize=4096)
def _group_digest(chunks: tuple[bytes, ...]) -> bytes:
    """Versions of a large file share most of their groups."""
    return blake2b(b"".join(chunks), digest_size=16).digest()


def _digest(value: object) -> bytes:
    return blake2b(ascii(value).encode(), digest_size=16).digest()
