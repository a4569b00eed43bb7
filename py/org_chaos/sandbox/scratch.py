"""The scratch folder of one run."""

import contextlib
import fcntl
import os
import tempfile

from org_chaos.core.errors import Unsupported
from org_chaos.core.state import is_within
from org_chaos.fs.folders import remove, remove_tree

_PREFIX = "org-chaos-"
_MARKER = ".org-chaos-scratch"


class Scratch:
    """A folder that is locked while it is in use, so that a later run can clear what a killed one left."""

    def __init__(self, project: str) -> None:
        places = (os.path.realpath(place) for place in (tempfile.gettempdir(), "/var/tmp", "/dev/shm"))
        parent = next((p for p in places if not is_within(p, project) and os.access(p, os.W_OK)), None)
        if parent is None:
            raise Unsupported("there is no temporary folder outside the project; point TMPDIR at one")
        _clear_abandoned(parent)
        self.path = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        os.mkdir(f"{self.path}/{_MARKER}")

    def remove(self) -> None:
        _remove(self.path)
        os.close(self._lock)


def is_scratch(path: str) -> bool:
    """The name alone does not tell, as a folder of the user's may begin alike."""
    return os.path.basename(path).startswith(_PREFIX) and os.path.isdir(f"{path}/{_MARKER}")


def _clear_abandoned(parent: str) -> None:
    for path in (f"{parent}/{name}" for name in os.listdir(parent) if name.startswith(_PREFIX)):
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(descriptor).st_uid == os.geteuid() and is_scratch(path):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(path)
            finally:
                os.close(descriptor)


def _remove(path: str) -> None:
    """The marker goes last, so that a later run finishes the work if this one is killed."""
    with contextlib.suppress(OSError):
        for name in os.listdir(path):
            if name != _MARKER:
                remove(f"{path}/{name}")
    remove_tree(path)
