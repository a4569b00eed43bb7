"""What a trial's files look like, as plain data.

A path here is relative to the trial: `project/…`, `home/…` or `tmp/…`.
"""

import os
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from org_chaos.core.content import Content

_SHOWN_AS = {"project": "", "home": "~/", "tmp": "$TMPDIR/"}
AREAS = tuple(_SHOWN_AS)


class Entry(NamedTuple):
    kind: Literal["file", "folder", "link", "special"]
    mode: int  # With the type bits.
    content: Content = Content()  # Of a link, its target.
    names: tuple[str, ...] = ()  # All paths of a file that has more than one.
    modified: int = 0

    @property
    def essence(self) -> tuple[object, ...]:
        """What makes two states distinct. The time of a change does not."""
        return self[:4]


State = dict[str, Entry | None]
"""The paths that differ from some earlier state; None for one that is gone."""


def has_content(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "file" and entry.content.size > 0


def same(one: Entry | None, other: Entry | None) -> bool:
    return (one and (one.kind, one.content)) == (other and (other.kind, other.content))


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_noise(path: str) -> bool:
    """Python's byte code is a cache, not the program's state."""
    return "/__pycache__" in path


def shown(path: str) -> str:
    """A path as the user would write it."""
    area, _, rest = path.partition("/")
    return (_SHOWN_AS[area] + rest).rstrip("/") or "."


def matches(name: str, glob: str) -> bool:
    """Whether a glob names this `shown` path, a folder above it or, if it has no slash, any part of it."""
    glob = os.path.normpath(glob).replace("$HOME", "~", 1)
    forms = {glob, glob.replace("**/", "")}  # `**/` may stand for no folder at all.
    if name == glob or any(fnmatchcase(name, form) or fnmatchcase(name, form + "/*") for form in forms):
        return True
    return "/" not in glob and any(fnmatchcase(part, glob) for part in name.split("/"))
