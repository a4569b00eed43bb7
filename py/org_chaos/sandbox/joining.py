"""Moving a running process inside bubblewrap's walls, which it builds only around a program that it starts."""

import os
import subprocess
import sys
from collections.abc import Callable

from org_chaos.syscalls import kernel, proc

_NAMESPACES = {"user": 0x10000000, "mnt": 0x20000, "pid": 0x20000000, "ipc": 0x8000000, "net": 0x40000000}
# From inside, process 1 gets only the signals that it catches, and a shell catches SIGINT.
_KEEPER = ("--as-pid-1", "/bin/sh", "-c", "trap '' INT; echo; exec > /dev/null; while read _; do :; done")


def join(walls: list[str]) -> subprocess.Popen[bytes] | None:
    """Have bubblewrap build them around a shell, and enter all its namespaces in one call.

    Invariant: this process is then either wholly inside and without privileges, or unchanged, and the answer is None.
    Only its children get the shell's process ids. Closing the input of the answer ends them all.
    """
    keeper = subprocess.Popen([*walls, *_KEEPER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert keeper.stdout
    if not keeper.stdout.readline() or not _enter(proc.descendants(keeper.pid)[0]):
        keeper.communicate()
        return None
    keeper.stdout.close()
    kernel.drop_privileges()
    kernel.forbid_inspection()  # Its /proc/PID/exe still leads to the real, writable Python.
    return keeper


def _enter(process: int) -> bool:
    """It takes Linux 5.8, and a bubblewrap that is not setuid."""
    flags = (flag for name, flag in _NAMESPACES.items() if not _is_shared(process, name))
    try:
        kernel.enter_namespaces(process, sum(flags))
    except OSError:
        return False
    return True


def _is_shared(process: int, namespace: str) -> bool:
    own = f"/proc/self/ns/{namespace}"
    return not os.path.exists(own) or os.path.samefile(own, f"/proc/{process}/ns/{namespace}")


def move_imports(place: Callable[[str], str]) -> None:
    """Inside, the code that is loaded may lie at another `place`, and later imports must look there."""
    sys.path[:] = map(place, sys.path)
    for names in map(vars, list(sys.modules.values())):
        if isinstance(folders := names.get("__path__"), list):
            folders[:] = map(place, folders)
        if isinstance(file := names.get("__file__"), str):
            names["__file__"] = place(file)
