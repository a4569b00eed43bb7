"""What a trial may read under Landlock: all but the real project, whose files no fault reaches."""

import os
import sys

from org_chaos.core.state import is_within
from org_chaos.sandbox.layout import Layout


def readable_paths(layout: Layout) -> list[str]:
    """Landlock can only allow, so these are the project's neighbours at each level, and a few parts of it."""
    paths, folder = [], layout.project
    try:
        while folder != "/":
            folder, way = os.path.split(folder)
            paths += [item.path for item in os.scandir(folder) if item.name != way and not item.is_symlink()]
    except OSError:  # The neighbours cannot be named, and must stay readable.
        return ["/"]
    parts = (f"{layout.project}/{name}" for name in (*layout.lent, ".git"))  # `upgrade` reads the repository.
    needed = map(os.path.realpath, (*parts, *_own_code()))
    return paths + [path for path in needed if not is_within(layout.project, path)]


def _own_code() -> list[str]:
    """A worker imports as it goes. The rest of its `sys.path` may be the project's source, installed as editable."""
    homes = [path for path in sys.path if os.path.isfile(f"{path}/pyseccomp.py") or path.endswith("-packages")]
    return [os.path.dirname(os.path.dirname(__file__)), f"{sys.base_prefix}/{sys.platlibdir}", *homes]
