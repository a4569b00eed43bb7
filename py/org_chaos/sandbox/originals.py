"""From the paths that commands read in a trial to the user's own files behind them."""

import os
import re

from org_chaos.core.reads import UNSEEN, Read, Reads, Way
from org_chaos.core.state import is_within
from org_chaos.fs import fingerprints
from org_chaos.sandbox.bytecode import source_of
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.shadows import anchors

_NEVER_FILES = ("/proc", "/sys", "/dev")


class Originals:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._reads = layout, Reads()
        self._mounted = (*anchors(layout), *layout.writable)
        self._views = tuple(map(layout.shadowed, layout.shadows))

    def take(self) -> Reads:
        """Those since the last time."""
        reads, self._reads = self._reads, {}
        return reads

    def keep(self, read: Read, fingerprint: str | None) -> None:
        self._reads.setdefault(read, fingerprint)

    def note(self, way: Way, path: str | None) -> None:
        """Before the call is made, so that a file that changes afterwards does not pass for the one that was read."""
        if path is None:
            self.keep(UNSEEN, "")
            return
        if "/__pycache__" in path:  # Python does not open a source whose byte code is up to date.
            if path.endswith(".pyc") and "/__pycache__" not in source_of(path):
                self.note("open", source_of(path))
            return
        if fingerprints.is_debris(path) or path.startswith(("/proc/", "/sys/", "/dev/fd/", "/dev/std")):
            return
        real, written = os.path.realpath(path), os.path.normpath(path)
        layout, way = self._layout, "list" if way == "open" and os.path.isdir(real) else way
        written = written if os.path.realpath(written) == real else path  # After a link, `..` leads elsewhere.
        names = [self._own_name(each) for each in (real, written)]
        for name in filter(None, names):
            self.keep(Read("open" if way == "write" else way, name), None)
        if not names[0] and way != "write":
            if is_within(written, layout.working_folder):
                path = real if names[1] else layout.project + written[len(layout.working_folder) :]
            self._note_outside(way, path, real)
        if way == "run" and (interpreter := _interpreter(real)) and interpreter != path:
            self.note("open", interpreter)

    def _own_name(self, path: str) -> str | None:
        """Of a file that a trial has a copy of."""
        layout = self._layout
        if not is_within(path, layout.working_folder):
            return None
        name = path[len(layout.working_folder) + 1 :] or "."
        return None if any(is_within(name, folder) for folder in layout.lent) else name

    def _note_outside(self, way: Way, path: str, real: str) -> None:
        layout = self._layout
        if view := next((area for area in layout.shadows if is_within(path, layout.shadowed(area))), None):
            path = layout.shadows[view] + path[len(layout.shadowed(view)) :]
        is_viewed = any(is_within(real, place) for place in self._views)
        if is_within(real, layout.scratch) and not is_viewed:
            return
        is_shadowed = any(is_within(real, folder) for folder in layout.shadows.values())
        if is_shadowed and not is_viewed and not any(is_within(real, place) for place in self._mounted):
            if real not in layout.shadows.values():
                self.keep(Read(way, real), None)
        elif is_viewed or is_shadowed or not any(is_within(real, place) for place in _NEVER_FILES):
            self.keep(Read(way, path), fingerprints.outside(way, real))


def _interpreter(program: str) -> str:
    """The kernel opens that of a script itself."""
    if not os.path.isfile(program) or not os.access(program, os.R_OK):
        return ""
    with open(program, "rb") as file:
        found = re.match(rb"#!\s*(/[^\s\0]+)", file.read(256))
    return os.fsdecode(found[1]) if found else ""
