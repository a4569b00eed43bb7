"""The `/dev/shm` that bubblewrap gives a worker, in which no trial may leave anything for the next."""

import os

from org_chaos.core.state import is_within
from org_chaos.fs.folders import remove
from org_chaos.sandbox.layout import Layout

_FOLDER = "/dev/shm"


class SharedMemory:
    def __init__(self, layout: Layout) -> None:
        self._is_private = not any(is_within(_FOLDER, path) for path in layout.writable)
        # What is there before any trial was mounted there: a `writable` path, the project or the scratch folder.
        self._mounted = set(os.listdir(_FOLDER)) if self._is_private else set()

    def clear(self) -> None:
        for name in os.listdir(_FOLDER) if self._is_private else ():
            if name not in self._mounted:
                remove(f"{_FOLDER}/{name}")

    def size(self) -> int:
        if not self._is_private:
            return 0
        usage = os.statvfs(_FOLDER)
        return (usage.f_blocks - usage.f_bfree) * usage.f_frsize
