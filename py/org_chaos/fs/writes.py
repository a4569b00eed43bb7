"""Which bytes a command's calls can have changed. Knowing that spares a large file from being read again."""

from org_chaos.core.calls import ON_CONTENT, FileCall
from org_chaos.core.limits import MAX_FILE_SIZE
from org_chaos.fs.disk import Written
from org_chaos.syscalls.seccomp import Stop


class Writes:
    def __init__(self) -> None:
        self.recent: Written = {}  # Since the last snapshot.
        self.paths: set[str] = set()
        self._threads: set[int] = set()

    def add(self, stop: Stop, call: FileCall) -> None:
        if call.operation in ON_CONTENT and (spans := self.recent.setdefault(call.path, [])) is not None:
            if call.offset is not None and call.size:
                spans.append(range(call.offset, call.offset + call.size))
            elif stop.name in ("truncate", "ftruncate") and call.size is not None:
                spans.append(range(call.size, MAX_FILE_SIZE))
            else:
                self.recent[call.path] = None
        self._threads.add(stop.thread)
        self.paths.update(call.paths)

    @property
    def may_overlap(self) -> bool:
        """Then a change may have come after the snapshot that was meant to see it."""
        return len(self._threads) > 1
