"""Large folders of dependencies are lent to a trial read-only, not copied, until a command wants to change one."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from itertools import islice

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.errors import NeedsCopy
from org_chaos.core.state import is_within
from org_chaos.fs.folders import portable_link
from org_chaos.sandbox.layout import Layout

LARGE = 1000  # Files.

_REFUSED = re.compile(rb"Read-only file system|Permission denied|resource busy|EROFS|EACCES", re.IGNORECASE)


def lend(layout: Layout, name: str, redirected: list[str]) -> bool:
    """Whether the folder is lent. The `redirected` files in it are copied all the same."""
    if not _is_worth_lending(f"{layout.project}/{name}"):
        return False
    if layout.same_paths:  # Bubblewrap mounts the real folder on the empty one.
        return True
    links = list(_links_back(layout.project, name))
    if links and os.path.basename(name) == "node_modules":
        return False  # Node looks for a package from the real path of the one that needs it, so it would find these.
    _link_into(layout, name, {*links, *redirected})
    return True


def _is_worth_lending(folder: str) -> bool:
    if os.path.basename(folder) != "node_modules" and not os.path.exists(f"{folder}/pyvenv.cfg"):
        return False
    files = (name for _, _, names in os.walk(folder) for name in names)
    return next(islice(files, LARGE, None), None) is not None


def _links_back(project: str, name: str) -> Iterator[str]:
    """The links, at any depth, that lead out of a folder into the rest of the project."""
    folders = [top := f"{project}/{name}"]
    for folder in folders:
        with contextlib.suppress(OSError):
            for item in os.scandir(folder):
                if item.is_symlink():
                    if is_within(place := os.path.realpath(item.path), project) and not is_within(place, top):
                        yield os.path.relpath(item.path, project)
                elif item.is_dir():
                    folders.append(item.path)


def _link_into(layout: Layout, folder: str, own: set[str]) -> None:
    """Landlock has only links, and refuses writes through them. The copy gets its `own` paths, and the way to them."""
    for item in os.scandir(f"{layout.project}/{folder}"):
        name = f"{folder}/{item.name}"
        copy = f"{layout.pristine}/project/{name}"
        if item.is_symlink():
            os.symlink(portable_link(layout.project, name, os.readlink(item.path)), copy)
        elif name in own:
            shutil.copy2(item.path, copy)
        elif below := {path for path in own if path.startswith(f"{name}/")}:
            os.mkdir(copy)
            _link_into(layout, name, below)
        else:
            os.symlink(item.path, copy)


class Loans:
    def __init__(self, layout: Layout) -> None:
        self._folders = tuple(f"project/{name}" for name in layout.lent)

    def check_call(self, call: FileCall) -> None:
        if self._folders and call.operation in CHANGES:
            for path, folder in ((path, folder) for path in call.paths for folder in self._folders):
                if is_within(path, folder) or is_within(folder, path):
                    raise NeedsCopy

    def check_output(self, *outputs: bytes) -> None:
        """Where calls are not seen, a refusal shows in what is printed."""
        if self._folders and any(map(_REFUSED.search, outputs)):
            raise NeedsCopy
