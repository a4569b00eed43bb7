"""Trials leave no `__pycache__`, so Python would compile a project afresh in each. This lends it the byte code.

The call that opens a cached module is answered with a file of ours, which no command can see. That file carries the
hash of its source, so Python itself turns it down if a trial has changed the source.
"""

import contextlib
import hashlib
import os
import subprocess
from collections import Counter

from org_chaos.sandbox.layout import Layout
from org_chaos.syscalls.decode import open_flags
from org_chaos.syscalls.seccomp import Stop

_WORTH_IT = 20_000  # Bytes of source that were compiled twice. Less takes no longer than starting a Python.
_PATIENCE = 120.0
_COMPILE = """import py_compile, sys
for source, cached in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        py_compile.compile(source, cached, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
    except OSError:
        pass
"""


def source_of(cached: str) -> str:
    folder, _, name = cached.rpartition("/__pycache__/")
    return f"{folder}/{name.partition('.')[0]}.py"


class Bytecode:
    def __init__(self, layout: Layout) -> None:
        self._layout, self.is_on = layout, False
        self._sought: dict[int, str] = {}  # By thread, in vain so far.
        self._compiled = Counter[tuple[str, str]]()  # By which Python, and where it looked first.
        self._places: dict[str, str] = {}

    def takes(self, stop: Stop, path: str) -> bool:
        """For an `open` of a module. Whether it has been answered. One that is optimised or rewritten never is."""
        if not self.is_on or open_flags(stop) & os.O_ACCMODE:
            return False
        if not path.endswith(".pyc"):
            if (sought := self._sought.pop(stop.thread, None)) and source_of(sought) == path:
                self._compiled[os.readlink(f"/proc/{stop.thread}/exe"), sought] += 1
        elif os.path.basename(path).count(".") == 2 and "/__pycache__/" in path and not os.path.lexists(path):
            with contextlib.suppress(OSError), open(self._place(path), "rb") as file:
                stop.answer_with(file.fileno())
                return True
            self._sought[stop.thread] = path
        return False

    def compile(self) -> None:
        """Between trials."""
        self._sought.clear()
        repeated = [each for each, times in self._compiled.items() if times > 1 and os.path.isfile(source_of(each[1]))]
        if sum(os.path.getsize(source_of(cached)) for _, cached in repeated) < _WORTH_IT:
            return
        for python in {python for python, _ in repeated}:
            pairs = ((source_of(cached), self._place(cached)) for own, cached in repeated if own == python)
            command = [python, "-I", "-S", "-B", "-c", _COMPILE, *(path for pair in pairs for path in pair)]
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, check=False)
        for each in repeated:
            self._compiled[each] = -(2**62)  # One that could not be compiled is not tried again.

    def _place(self, cached: str) -> str:
        if cached not in self._places:
            name = os.fsencode(cached.removeprefix(self._layout.working_folder))
            self._places[cached] = f"{self._layout.store}/{hashlib.sha256(name).hexdigest()}.pyc"
        return self._places[cached]
