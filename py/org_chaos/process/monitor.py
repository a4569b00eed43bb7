"""Looking now and then whether a trial has passed a stated limit."""

import contextlib
import os
import stat
import time

from org_chaos.core.errors import Overrun
from org_chaos.core.limits import MAX_NEW_FILES, MAX_PROCESSES, check_nesting, check_written
from org_chaos.syscalls import proc

_LEAST_INTERVAL, _IDLE_TO_LOOKING = 0.5, 20


class LimitMonitor:
    """A command that ends within half a second is never looked at, and a longer one for a twentieth of its time."""

    def __init__(self, root: str, pristine: str) -> None:
        self._root, self._pristine = root, pristine
        self._usual: tuple[int, int] | None = None
        self.interval = _LEAST_INTERVAL

    def look(self) -> None:
        self._usual = self._usual or _extent(self._pristine)
        began = time.monotonic()
        files, size = _extent(self._root)
        processes = proc.descendants()
        size += _unnamed_size(processes)
        self.interval = max(_LEAST_INTERVAL, min((time.monotonic() - began) * _IDLE_TO_LOOKING, 5))
        check_written(size - self._usual[1])
        if files - self._usual[0] > MAX_NEW_FILES:
            raise Overrun(f"a trial passed the limit of {MAX_NEW_FILES:,} new files")
        if len(processes) > MAX_PROCESSES:
            raise Overrun(f"a trial passed the limit of {MAX_PROCESSES:,} processes")


def _extent(root: str) -> tuple[int, int]:
    """The number of files, and the bytes that they take."""
    files, size, waiting = 0, 0, [(root, 0)]
    while waiting:
        folder, depth = waiting.pop()
        check_nesting(depth)
        with contextlib.suppress(OSError), os.scandir(folder) as items:
            for item in items:
                files, size = files + 1, size + item.stat(follow_symlinks=False).st_blocks * 512
                waiting += [(item.path, depth + 1)] if item.is_dir(follow_symlinks=False) else []
    return files, size


def _unnamed_size(processes: list[int]) -> int:
    """The bytes of files that have been removed, but are still open."""
    sizes: dict[tuple[int, int], int] = {}
    for process in processes:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{process}/fd") as descriptors:
            for info in (descriptor.stat() for descriptor in descriptors):
                if stat.S_ISREG(info.st_mode) and not info.st_nlink:
                    sizes[info.st_dev, info.st_ino] = info.st_blocks * 512
    return sum(sizes.values())
