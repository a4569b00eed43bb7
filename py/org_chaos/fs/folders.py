"""Copying and removing folders."""

import contextlib
import os
import shutil
import stat
import subprocess
from collections.abc import Callable

from org_chaos.core.errors import NoEvidence
from org_chaos.core.state import is_within, matches
from org_chaos.fs.attributes import read_attributes, write_attributes


def remove(path: str) -> None:
    """Remove whatever is at a path."""
    (remove_tree if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)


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
    """Copy with modes, times, attributes and hard links. Sockets, devices and dangling editor locks stay behind.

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
                # The user goes on working meanwhile, and a mount may have taken the name of a link.
                with contextlib.suppress(FileNotFoundError, FileExistsError):
                    if item.is_symlink():
                        os.symlink(relink(name, os.readlink(item.path)), f"{target}/{name}")
                    elif item.is_dir():
                        os.makedirs(f"{target}/{name}", exist_ok=True)
                        folders += [] if spares(name) else [f"{name}/"]
                    elif item.is_file():
                        copy_file(item, f"{target}/{name}", linked)
                    elif stat.S_ISFIFO(item.stat().st_mode):
                        os.mkfifo(f"{target}/{name}")
        for folder in reversed(folders):
            _copy_metadata(f"{source}/{folder}", os.stat(f"{source}/{folder}"), f"{target}/{folder}", 0o700)
    except OSError as error:
        where = error.filename or source
        raise NoEvidence(
            f"cannot copy {where}: {error.strerror}; if it is not needed, add it to CHAOS_EXCLUDE"
        ) from None


def copy_file(item: os.DirEntry[str], target: str, linked: dict[tuple[int, int], str]) -> None:
    info = item.stat()
    if info.st_nlink > 1 and (first := linked.setdefault((info.st_dev, info.st_ino), target)) != target:
        os.link(first, target)
        return
    shutil.copyfile(item.path, target)
    _copy_metadata(item.path, info, target, stat.S_IRUSR)


def _copy_metadata(source: str, info: os.stat_result, target: str, rights: int) -> None:
    if attributes := read_attributes(source):
        write_attributes(target, attributes)
    os.chmod(target, stat.S_IMODE(info.st_mode) | rights)
    os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))


def portable_link(project: str, name: str, destination: str) -> str:
    """Where a link must point so that, in a copy at another path, it means what it meant."""
    folder = os.path.dirname(f"{project}/{name}")
    path = os.path.join(folder, destination)
    inside = name_inside(project, path)
    if inside is None:
        return destination if os.path.isabs(destination) else _resolved_but_last(path)
    parts = destination.split("/")
    stops = (os.path.realpath(os.path.join(folder, *parts[:end])) for end in range(1, len(parts)))
    if not os.path.isabs(destination) and all(is_within(stop, project) for stop in stops):
        return destination
    return os.path.relpath(f"{project}/{inside}", folder)


def name_inside(project: str, path: str) -> str | None:
    """The project's own name for an absolute path that leads into it, by whatever links."""
    for place in (_resolved_but_last(path), os.path.realpath(path)):
        if is_within(place, project):
            return os.path.relpath(place, project)
    return None


def _resolved_but_last(path: str) -> str:
    folder, last = os.path.split(path)
    return os.path.normpath(os.path.join(os.path.realpath(folder), last))
