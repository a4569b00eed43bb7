"""Snapshots between the calls of one command.

Knowing which bytes those calls can have changed spares a large file from being read again.
"""

from org_chaos.core.calls import ON_CONTENT, FileCall
from org_chaos.core.limits import MAX_FILE_SIZE, check_written
from org_chaos.core.state import State
from org_chaos.fs.disk import Disk, Written
from org_chaos.syscalls.seccomp import Stop


class Snapshots:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._written: Written = {}  # Since the last snapshot.
        self._named: set[str] = set()
        self._changed: set[str] = set()
        self._stored = 0  # Bytes of later versions of those.
        self._threads: set[int] = set()
        self._thread = 0  # Of the latest call.

    def expect(self, stop: Stop, call: FileCall) -> None:
        """Before each call is made."""
        may_change = call.operation in ON_CONTENT or call.operation == "close"  # One that fails takes data along.
        if may_change and (spans := self._written.setdefault(call.path, [])) is not None:
            if call.offset is not None and call.size:
                spans.append(range(call.offset, call.offset + call.size))
            elif stop.name in ("truncate", "ftruncate") and call.size is not None:
                spans.append(range(call.size, MAX_FILE_SIZE))
            else:
                self._written[call.path] = None
        self._thread = stop.thread
        self._threads.add(stop.thread)
        self._named.update(call.paths)

    def first(self, recorded: State) -> State:
        """What differs from the files as the history has them."""
        disk = self._disk
        now = {path: disk.entry(path) for path in (*disk.delta(), *recorded)}
        return {path: entry for path, entry in now.items() if path not in recorded or recorded[path] != entry}

    def before(self, stop: Stop) -> State:
        disk = self._disk
        stored, changes = disk.store.added, disk.scan(self._written)
        if self._changed.issuperset(changes):  # The first version of a file is the project's size, not the run's.
            self._stored += disk.store.added - stored
            check_written(self._stored)
        self._changed.update(changes)
        if self._thread == stop.thread:  # A slow call of another thread may not have made its change yet.
            self._written = {}
        return changes

    def last(self, has_other_writers: bool) -> State:
        """With services or several threads, a change may have come after the snapshot that was meant to see it."""
        if not has_other_writers and len(self._threads) <= 1:
            return self._disk.scan(self._written)
        return self._disk.scan(also=self._named | self._changed if self._changed else ())
