"""Choosing a confinement, and the command line that starts a worker inside it."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Literal

from org_chaos.core.errors import Unsupported
from org_chaos.core.state import is_within
from org_chaos.sandbox import landlock, shadows
from org_chaos.sandbox.layout import Confinement, Layout
from org_chaos.sandbox.scratch import is_scratch
from org_chaos.syscalls.kernel import NAME_SERVICES, read_proc

_ISOLATION = ("--die-with-parent", "--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_READ_ONLY = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_PROBE_PATIENCE = 30.0

Role = Literal["trials", "tests"]


def bubblewrap_problem() -> str | None:
    """Why bubblewrap cannot be used, if it cannot."""
    program = shutil.which("bwrap")
    return _try_bubblewrap(program) if program else "it is not installed"


def probe_ahead() -> None:
    """Start finding out whether bubblewrap works, so that `choose` need not wait for it."""
    if program := shutil.which("bwrap"):
        with contextlib.suppress(OSError):  # `choose` will say so.
            _probe(program)


@cache
def _probe(program: str) -> subprocess.Popen[str]:
    command = [program, *_ISOLATION, "--unshare-net", *_READ_ONLY, "/bin/sh", "-c", ":"]
    nothing = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=subprocess.PIPE, text=True)


@cache
def _try_bubblewrap(program: str) -> str | None:
    try:
        probe = _probe(program)
        complaint = probe.communicate(timeout=_PROBE_PATIENCE)[1].strip()
    except OSError as error:
        return str(error)
    except subprocess.TimeoutExpired as error:
        probe.kill()
        return str(error)
    return complaint or f"it exits with {probe.returncode}" if probe.returncode else None


def choose(unconfined: bool) -> Confinement:
    """The best confinement that works here. `unconfined` accepts having none."""
    wish = os.environ.get("ORG_CHAOS_SANDBOX", "")
    if wish in ("", "bubblewrap") and not bubblewrap_problem():
        return "bubblewrap"
    if wish in ("", "landlock") and landlock.is_usable():
        return "landlock"
    if unconfined:
        return "none"
    cause = (
        f"ORG_CHAOS_SANDBOX={wish} gives no confinement here" if wish else "neither bubblewrap nor Landlock works here"
    )
    raise Unsupported(f"{cause}, so commands could write anywhere; see `org-chaos doctor`, or pass --unconfined")


def python_command(module: str, function: str, place: Callable[[str], str] = str) -> list[str]:
    """It calls that function of ours. `place` says where it will see each real path."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    python, *paths = (place(os.path.realpath(path)) for path in (sys.executable, *filter(None, sys.path), package))
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import {function}; {function}()"
    return [python, "-I", "-S", "-c", code, *dict.fromkeys(paths)]


def worker_command(layout: Layout, role: Role) -> list[str]:
    return [*walls(layout, role), *python_command("org_chaos.runner.serve", "serve", layout.uncovered)]


def walls(layout: Layout, role: Role) -> list[str]:
    """The command line of bubblewrap, without a program."""
    if role == "tests":
        options = ["--die-with-parent", "--dev-bind", "/", "/"]
        for path, copy in layout.shielded:
            options += ("--bind", copy, path) if copy else ("--ro-bind", path, path)
            options += ("--dev-bind", "/dev", "/dev") * (path == "/")
    else:
        options = [*_ISOLATION, *_READ_ONLY, *shadows.mounts(layout), *(() if layout.network else ("--unshare-net",))]
    binds = [
        *(("--bind", path, path) for path in layout.writable),
        ("--ro-bind", layout.scratch, layout.scratch),
        *(("--ro-bind", folder, layout.shadowed(area)) for area, folder in layout.shadows.items()),
        ("--bind", layout.store, layout.store),
        ("--bind", layout.own_folder, layout.folder),
        ("--bind", f"{layout.own_folder}/tree/tmp", f"{layout.tree}/tmp"),
    ]
    if layout.same_paths:
        binds += [
            ("--ro-bind", layout.project, layout.real),
            ("--bind", f"{layout.own_folder}/tree/project", layout.project),
        ]
        binds += [("--ro-bind", f"{layout.project}/{name}", f"{layout.project}/{name}") for name in layout.lent]
    mounts = [word for bind in binds for word in bind] + ([] if layout.network or role == "tests" else _masks(layout))
    return ["bwrap", *options, *mounts]


def _masks(layout: Layout) -> list[str]:
    """A read-only mount does not keep a program from the sockets on it, such as Docker's or a database's."""
    rows = (line.split(None, 7) for line in read_proc("net/unix").splitlines()[1:])
    sockets = {os.path.realpath(row[7]) for row in rows if len(row) == 8 and row[7].startswith("/")}
    # Those of other runs go too quickly to be mounted on.
    users = (path for path in sorted(sockets) if not any(is_scratch(str(folder)) for folder in PurePath(path).parents))
    lasting = filter(os.path.exists, users)
    places = (place for path in lasting for place in shadows.places_of(layout, path))
    spared = (layout.project, *layout.writable, *NAME_SERVICES)
    hidden = (place for place in places if not any(is_within(place, folder) for folder in spared))
    shown = (place for place in hidden if not is_within(place, "/dev") or is_within(place, "/dev/shm"))
    return [word for path in shown for word in ("--ro-bind", os.devnull, path)]
