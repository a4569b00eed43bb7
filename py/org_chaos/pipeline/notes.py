"""Which files are notes."""

import os
from collections.abc import Iterator
from pathlib import Path

from org_chaos.errors import NoteError, Problem

Place = str | os.PathLike[str]


def default_folder(stated: Place | None) -> Path:
    """Where notes are looked for when none is named."""
    place = stated or os.environ.get("ORG_CHAOS_NOTES") or ("notes" if os.path.isdir("notes") else ".")
    folder = Path(os.path.abspath(os.path.expanduser(place)))
    if not folder.exists():
        raise NoteError(Problem("this folder of notes does not exist; correct --notes or ORG_CHAOS_NOTES", folder))
    return folder


def notes_in(place: Place) -> Iterator[Path]:
    """A file itself, or the notes below a folder, without hidden ones and Emacs's lock files."""
    if not os.path.isdir(place):
        yield Path(os.path.abspath(place))
    for folder, below, names in os.walk(os.path.abspath(place)):
        below[:] = sorted(name for name in below if not name.startswith(".") and name != "node_modules")
        for name in sorted(names):
            if name.lower().endswith(".org") and not name.startswith(".") and os.path.isfile(f"{folder}/{name}"):
                yield Path(folder, name)
