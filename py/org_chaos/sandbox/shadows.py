"""A trial has its own /tmp and /dev/shm, in which what the real ones hold can still be read.

Each name of the real folder is a link to a read-only view of it, until a command wants to change what is behind it.
A link would change the real paths of the project and of programs, so the folders with those in them are mounted.
"""

import contextlib
import glob
import os
import sys
from collections.abc import Iterable

from org_chaos.core.errors import NoEvidence
from org_chaos.core.state import is_within
from org_chaos.fs.folders import copy_file, copy_tree, remove_tree
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.scratch import is_scratch

MAX_COPIED = 256 << 20  # Bytes, of one name.


def fill(layout: Layout) -> Layout:
    """Make their pristine states. The answer also says what must be mounted."""
    programs = (sys.executable, __file__, *sys.path, *os.environ.get("PATH", "").split(":"))
    named = (layout.project, layout.scratch, *filter(os.path.isabs, programs))
    layout = layout._replace(anchors=_tops(layout, (*named, *map(os.path.realpath, named))))
    for area, folder in layout.shadows.items():
        remove_tree(pristine := f"{layout.pristine}/{area}")
        os.mkdir(pristine)
        for item in _items(folder):
            if item.path in layout.copied:
                _copy(item, f"{pristine}/{item.name}")
            elif item.is_symlink():
                with contextlib.suppress(OSError):  # It has gone.
                    os.symlink(os.readlink(item.path), f"{pristine}/{item.name}")
            elif item.path not in layout.anchors:
                os.symlink(f"{layout.shadowed(area)}/{item.name}", f"{pristine}/{item.name}")
    return layout


def anchors(layout: Layout) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_tops(layout, (*layout.anchors, *layout.writable))))


def borrowed(layout: Layout) -> tuple[str, ...]:
    """Globs for the names in a trial's tree that only stand for the machine's."""
    paths = (item.path for folder in layout.shadows.values() for item in _items(folder))
    own = {*paths, *anchors(layout)} - set(layout.copied)
    return tuple(
        glob.escape(area + path[len(at) :])
        for area, at in layout.shadows.items()
        for path in own
        if is_within(path, at)
    )


def mounts(layout: Layout) -> list[str]:
    """For bubblewrap."""
    binds = [("--bind", f"{layout.own_folder}/tree/{area}", folder) for area, folder in layout.shadows.items()]
    return [word for bind in (*binds, *(("--ro-bind", path, path) for path in anchors(layout))) for word in bind]


def places_of(layout: Layout, path: str) -> list[str]:
    """Where a trial can reach a path of the machine."""
    for area, folder in layout.shadows.items():
        if is_within(path, folder):
            is_anchored = any(is_within(path, top) for top in anchors(layout))
            return [layout.shadowed(area) + path[len(folder) :], *[path] * is_anchored]
    return [path]


def _tops(layout: Layout, paths: Iterable[str]) -> tuple[str, ...]:
    """What lies directly in one of the folders, on the way to those paths."""
    folders = layout.shadows.values()
    below = ((folder, path[len(folder) + 1 :]) for path in paths for folder in folders if is_within(path, folder))
    tops = {f"{folder}/{rest.partition('/')[0]}" for folder, rest in below if rest}
    return tuple(sorted(top for top in tops if os.path.exists(top) and not os.path.islink(top)))


def _items(folder: str) -> list[os.DirEntry[str]]:
    try:
        return [item for item in os.scandir(folder) if not is_scratch(item.path)]
    except OSError:  # Some systems forbid listing it.
        return []


def _copy(item: os.DirEntry[str], target: str) -> None:
    below = (f"{folder}/{name}" for folder, _, names in os.walk(item.path) for name in names)
    refusal = f"a command changes the real {item.path}, which trials get only a copy of"
    try:
        if sum(os.lstat(path).st_size for path in (item.path, *below)) > MAX_COPIED:
            raise NoEvidence(f"{refusal}; it passes the limit of {MAX_COPIED >> 20} MB, so name it in `writable`")
        if item.is_dir():
            copy_tree(item.path, target)
        elif item.is_file():
            copy_file(item, target, {})
    except OSError as error:
        raise NoEvidence(f"{refusal}, and it cannot be copied: {error.strerror}") from None
