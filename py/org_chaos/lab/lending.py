"""Large folders of dependencies are lent to a trial read-only, not copied, until a command wants to change one."""

import os
import re
from itertools import islice

from org_chaos.lab.calls import CHANGES, Call
from org_chaos.lab.errors import NeedsCopy
from org_chaos.lab.site import Site
from org_chaos.lab.state import is_within

LARGE = 1000  # Files.

_REFUSED = re.compile(rb"Read-only file system|Permission denied|resource busy|EROFS|EACCES", re.IGNORECASE)


def is_worth_lending(folder: str) -> bool:
    if os.path.basename(folder) != "node_modules" and not os.path.exists(f"{folder}/pyvenv.cfg"):
        return False
    files = (name for _, _, names in os.walk(folder) for name in names)
    return next(islice(files, LARGE, None), None) is not None


def link_into(site: Site, name: str) -> None:
    """Bubblewrap mounts the real folder on the empty one. Landlock has only links, and refuses writes through them."""
    for entry in () if site.same_paths else os.listdir(f"{site.project}/{name}"):
        os.symlink(f"{site.project}/{name}/{entry}", f"{site.pristine}/project/{name}/{entry}")


class Loans:
    def __init__(self, site: Site) -> None:
        self._folders = tuple(f"project/{name}" for name in site.lent)

    def check_call(self, call: Call) -> None:
        if self._folders and call.operation in CHANGES:
            for path, folder in ((path, folder) for path in call.paths for folder in self._folders):
                if is_within(path, folder) or is_within(folder, path):
                    raise NeedsCopy

    def check_output(self, *outputs: bytes) -> None:
        """Where calls are not seen, a refusal shows in what is printed."""
        if self._folders and any(map(_REFUSED.search, outputs)):
            raise NeedsCopy
