"""Finding whether any process opens or executes certain files. It needs no tap, so it covers services too."""

import os
import select
from collections.abc import Iterable

from org_chaos.syscalls.kernel import IS_LINUX, libc

_OPENED_OR_CHANGED = 0x20 | 0x2 | 0x4 | 0x400 | 0x800


class Openings:
    """Watches the files that are at these paths now. One that cannot be watched, such as a link, counts as opened."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._files = [f"{root}/{path}" for path in paths]
        self._descriptor: int | None = None
        self.seen = True  # Final once the `with` block has ended.

    def __enter__(self) -> "Openings":
        if IS_LINUX and not any(map(os.path.islink, self._files)):
            try:
                self._descriptor = libc("inotify_init1", os.O_CLOEXEC)
                for file in self._files:
                    libc("inotify_add_watch", self._descriptor, os.fsencode(file), _OPENED_OR_CHANGED)
                self.seen = False
            except OSError:
                pass  # Out of watches, which only costs the knowledge.
        return self

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            events = select.poll()
            events.register(self._descriptor, select.POLLIN)
            self.seen |= bool(events.poll(0))
            os.close(self._descriptor)
