"""What a trial's files look like, as plain data.

A path here is relative to the trial: it begins with an area, as `project/…` or `home/…` do.
"""

import os
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from typing import Literal, NamedTuple

from org_chaos.core.content import Content

SHADOWS = {"machine-tmp": "/tmp", "shm": "/dev/shm"}
"""The areas that a trial sees in place of folders of the machine."""

_SHOWN_AS = {"project": "", "home": "~/", "tmp": "$TMPDIR/"} | {area: f"{path}/" for area, path in SHADOWS.items()}
AREAS = tuple(_SHOWN_AS)
"""Each counts as a file system of its own."""

Attributes = tuple[tuple[str, bytes], ...]
"""Extended attributes, sorted by name."""
_MOST_DOUBLE_STARS = 8


class Entry(NamedTuple):
    kind: Literal["file", "folder", "link", "special"]
    mode: int  # With the type bits.
    content: Content = Content()  # Of a link, its target.
    names: tuple[str, ...] = ()  # All paths of a file that has more than one.
    attributes: Attributes = ()
    modified: int = 0

    @property
    def essence(self) -> tuple[object, ...]:
        """What makes two states distinct. The time of a change does not."""
        return self[:5]


State = dict[str, Entry | None]
"""The paths that differ from some earlier state; None for one that is gone."""


def has_content(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "file" and entry.content.size > 0


def same(one: Entry | None, other: Entry | None) -> bool:
    return (one and (one.kind, one.content)) == (other and (other.kind, other.content))


def moves(old: State, new: State) -> dict[str, str]:
    """For the files of `new` that `old` has under another name, that name. Equal ones are paired first."""
    found: dict[str, str] = {}
    for is_exact in (True, False):
        olds, news = _single_files(old, set(found.values()), is_exact), _single_files(new, set(found), is_exact)
        free = {entry: path for path, entry in olds.items() if news.get(path) != entry}
        found |= {path: free.pop(entry) for path, entry in news.items() if entry in free and olds.get(path) != entry}
    return found


def _single_files(state: State, taken: set[str], with_content: bool) -> dict[str, Entry]:
    files = {path: e for path, e in state.items() if e and e.kind == "file" and not e.names and path not in taken}
    return files if with_content else {path: entry._replace(content=Content()) for path, entry in files.items()}


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def area_of(path: str) -> str:
    return path.partition("/")[0]


def is_in_memory(path: str) -> bool:
    return area_of(path) == "shm"


def is_noise(path: str) -> bool:
    """Python's byte code is a cache, and a semaphore a lock. Neither is the program's state."""
    return "/__pycache__" in path or path.startswith("shm/sem.")


def shown(path: str) -> str:
    """A path as the user would write it."""
    area, _, rest = path.partition("/")
    return (_SHOWN_AS[area] + rest).rstrip("/") or "."


def unshown(name: str) -> str:
    """The trial's path for what a user has written."""
    name = os.path.normpath(name.replace("$HOME", "~", 1))
    areas = (area for area, start in _SHOWN_AS.items() if start and is_within(name, start))
    return os.path.normpath(f"{(area := next(areas, 'project'))}/{name[len(_SHOWN_AS[area]) :]}")


@lru_cache(maxsize=256)
def _with_and_without_folders(glob: str) -> set[str]:
    """Each `**/` may stand for no folder at all."""
    first, *rest = glob.split("**/", _MOST_DOUBLE_STARS)
    return {first + "".join(parts) for parts in product(*((part, f"**/{part}") for part in rest))}


def matches(name: str, glob: str) -> bool:
    """Whether a glob names this `shown` path, a folder above it or, if it has no slash, any part of it."""
    glob = os.path.normpath(glob).replace("$HOME", "~", 1)
    forms = _with_and_without_folders(glob)
    if name == glob or any(fnmatchcase(name, form) or fnmatchcase(name, form + "/*") for form in forms):
        return True
    return "/" not in glob and any(fnmatchcase(part, glob) for part in name.split("/"))
