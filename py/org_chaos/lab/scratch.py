"""The scratch folder of one run, and the copy of the project in it."""

import contextlib
import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable

from org_chaos.lab.errors import NoEvidence, Unsupported
from org_chaos.lab.state import is_within, matches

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
        remove_tree(self.path)
        os.close(self._lock)


def _clear_abandoned(parent: str) -> None:
    for path in (f"{parent}/{name}" for name in os.listdir(parent) if name.startswith(_PREFIX)):
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(descriptor).st_uid == os.geteuid() and os.path.isdir(f"{path}/{_MARKER}"):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(path)
            finally:
                os.close(descriptor)


def remove_tree(path: str) -> None:
    """Remove a folder, even one that a program has locked or nested beyond reason."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path) and not os.path.islink(path):
        for command in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
            subprocess.run(command, env={"PATH": os.defpath}, stderr=subprocess.DEVNULL, check=False)


def copy_tree(
    source: str,
    target: str,
    exclude: tuple[str, ...] = (),
    relink: Callable[[str, str], str] = lambda name, destination: destination,
    spares: Callable[[str], bool] = lambda name: False,
) -> None:
    """Copy with modes, times and hard links. Sockets, devices and dangling editor locks stay behind.

    A folder that it `spares` is left empty.
    """
    folders = [""]
    linked: dict[tuple[int, int], str] = {}
    os.makedirs(target, exist_ok=True)
    try:
        for folder in folders:
            for item in os.scandir(f"{source}/{folder}"):
                name = folder + item.name
                if item.name.startswith(".#") or any(matches(name, glob) for glob in exclude):
                    continue
                with contextlib.suppress(FileNotFoundError):  # The user goes on working meanwhile.
                    if item.is_symlink():
                        os.symlink(relink(name, os.readlink(item.path)), f"{target}/{name}")
                    elif item.is_dir():
                        os.makedirs(f"{target}/{name}", exist_ok=True)
                        folders += [] if spares(name) else [f"{name}/"]
                    elif item.is_file():
                        _copy_file(item, f"{target}/{name}", linked)
                    elif stat.S_ISFIFO(item.stat().st_mode):
                        os.mkfifo(f"{target}/{name}")
        for folder in reversed(folders):
            os.chmod(f"{target}/{folder}", stat.S_IMODE(os.stat(f"{source}/{folder}").st_mode) | 0o700)
    except OSError as error:
        where = error.filename or source
        raise NoEvidence(
            f"cannot copy {where}: {error.strerror}; if it is not needed, add it to CHAOS_EXCLUDE"
        ) from None


def _copy_file(item: os.DirEntry[str], target: str, linked: dict[tuple[int, int], str]) -> None:
    info = item.stat()
    if info.st_nlink > 1 and (first := linked.setdefault((info.st_dev, info.st_ino), target)) != target:
        os.link(first, target)
        return
    shutil.copyfile(item.path, target)
    os.chmod(target, stat.S_IMODE(info.st_mode) | stat.S_IRUSR)
    os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))


def portable_link(project: str, name: str, destination: str) -> str:
    """Where a link must point so that, in a copy at another path, it means what it meant."""
    folder = os.path.dirname(f"{project}/{name}")
    place = os.path.normpath(os.path.join(folder, destination))
    if not is_within(place, project):
        return place
    return os.path.relpath(place, folder) if os.path.isabs(destination) else destination
