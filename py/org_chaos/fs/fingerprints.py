"""Short texts that differ when a file or a folder does. What is not there has the empty one."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable

from org_chaos.core.reads import Way

FOLDER = "folder"

# Editors and Python leave these everywhere, and no result should go stale over them.
_DEBRIS = re.compile(r"\.#.*|#.*#|.*~|\..*\.sw[a-p]|\..*\.org-chaos|__pycache__|\.(pytest|mypy|ruff)_cache", re.DOTALL)
_CACHE = re.compile(r"/\.(pytest|mypy|ruff)_cache(/|$)")
_MODULE = re.compile(r"\w+(\.pyc?|(\..*)?\.so)?|.*\.(dist|egg)-info")


def stamp(path: str) -> str:
    """From its metadata alone. A change of content always moves the change time, which no program can set back."""
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return ""
    if stat.S_ISREG(info.st_mode):
        return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
    return FOLDER if stat.S_ISDIR(info.st_mode) else ""


def changed_at(stamp: str) -> int:
    """In nanoseconds, from the stamp of a file."""
    return int(stamp.rpartition(" ")[2])


def is_debris(path: str) -> bool:
    return bool(_CACHE.search(path))


def of_content(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def of_file(path: str, with_time: bool = False) -> str:
    """Its first word is that `of_content`, and the same on every machine. A copy for trials has the same one."""
    if (found := stamp(path)) in ("", FOLDER):
        return found
    try:
        with open(path, "rb") as file:
            digest, info = hashlib.file_digest(file, "sha256").hexdigest(), os.fstat(file.fileno())
        return f"{digest[:12]} {stat.S_IMODE(info.st_mode) | stat.S_IRUSR:o}" + f" {info.st_mtime_ns}" * with_time
    except OSError:
        return "unreadable"


def names_in(folder: str) -> set[str]:
    try:
        return {name for name in os.listdir(folder) if not _DEBRIS.fullmatch(name)}
    except (OSError, ValueError):
        return set()


def of_names(names: Iterable[str], way: Way) -> str:
    counted = sorted(name for name in names if way != "import" or _MODULE.fullmatch(name))
    return of_content(os.fsencode("/".join(counted))) if counted else ""


def outside(way: Way, path: str) -> str:
    """Of a path of the machine. Programs and libraries are too large to be read at each `scan`."""
    return of_names(names_in(path), way) if way in ("list", "import") else stamp(path)
