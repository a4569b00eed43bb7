"""What the project's links lead to outside it, kept from a `TEST` that must change no real file.

Under bubblewrap a small target is covered with a copy, and any other is read-only. Under Landlock all are read-only.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from itertools import islice

from org_chaos.core.errors import NoEvidence
from org_chaos.core.state import is_within
from org_chaos.fs.folders import copy_tree
from org_chaos.sandbox.layout import Layout

_MOST_COPIED, _LARGEST_COPY = 1000, 2**26  # Files, and bytes.
_MOST_SEARCHED = 100_000  # Files of one target, for further links.


def shield(layout: Layout) -> Layout:
    """The layout with the `shielded` paths, whose copies are made."""
    targets = _targets(layout) if layout.confinement != "none" else []
    return layout._replace(shielded=tuple((path, _stand_in(layout, path, n)) for n, path in enumerate(targets)))


def all_but(paths: list[str], folder: str = "/") -> Iterator[str]:
    """Landlock can only allow, so these are the neighbours of those paths at each level."""
    if not any(is_within(path, folder) for path in paths):
        yield folder
    elif folder not in paths:
        for item in _listing(folder):
            yield from () if item.is_symlink() else all_but(paths, item.path)


def _targets(layout: Layout) -> list[str]:
    """None lies within another. A link that is found in a target counts too."""
    copy, targets = f"{layout.pristine}/project", list[str]()
    links = [layout.project + item.path[len(copy) :] for item in _below(copy) if item.is_symlink()]
    own = len(links)
    for number, link in enumerate(links):
        path = os.path.realpath(link)
        is_redirected = is_within(path, layout.project) and (layout.same_paths or number < own)
        path = path if os.path.lexists(path) else os.path.dirname(path)  # Writing would make it there.
        if not is_redirected and _can_be_changed(path) and not any(is_within(path, known) for known in targets):
            targets = [*(known for known in targets if not is_within(known, path)), path]
            links += (item.path for item in islice(_below(path), _MOST_SEARCHED) if item.is_symlink())
    return targets


def _can_be_changed(path: str) -> bool:
    if any(is_within(path, folder) for folder in ("/proc", "/sys", "/dev")) and not is_within(path, "/dev/shm"):
        return False
    if os.path.isfile(path):
        return os.access(path, os.W_OK) or os.stat(path).st_uid == os.getuid()
    return os.path.isdir(path)


def _stand_in(layout: Layout, path: str, number: int) -> str:
    """Nothing for a target that must stay what it is: a program, or a folder that holds the project or its copy."""
    if layout.confinement != "bubblewrap" or any(is_within(own, path) for own in (layout.project, layout.scratch)):
        return ""
    copy = f"{layout.scratch}/linked-{layout.number}-{number}"
    with contextlib.suppress(OSError, NoEvidence):
        if os.path.isdir(path):
            held = [item.stat(follow_symlinks=False) for item in islice(_below(path), _MOST_COPIED + 1)]
            is_small = len(held) <= _MOST_COPIED and sum(info.st_size for info in held) <= _LARGEST_COPY
            if is_small and not any(stat.S_ISSOCK(info.st_mode) for info in held):
                copy_tree(path, copy)
                return copy
        elif os.path.getsize(path) <= _LARGEST_COPY and not os.access(path, os.X_OK):
            return shutil.copy2(path, copy)
    return ""


def _below(folder: str) -> Iterator[os.DirEntry[str]]:
    folders = [folder]
    while folders:
        for item in _listing(folders.pop()):
            folders += [item.path] * item.is_dir(follow_symlinks=False)
            yield item


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
