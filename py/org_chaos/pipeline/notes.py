"""Which files are notes."""

import os
from collections.abc import Iterator
from pathlib import Path

from org_chaos.errors import NoteError, Problem, Remedy

Place = str | os.PathLike[str]


def default_folder(stated: Place | None) -> Path:
    """Where notes are looked for when none is named."""
    place = stated or os.environ.get("ORG_CHAOS_NOTES") or ("notes" if os.path.isdir("notes") else ".")
    folder = Path(os.path.abspath(os.path.expanduser(place)))
    if not folder.exists():
        raise NoteError(Problem("this folder of notes does not exist;", folder, remedy=Remedy.CORRECT_NOTES))
    return folder


def notes_in(place: Place) -> Iterator[str]:
    """A file itself, or the notes below a folder, without hidden ones and Emacs's lock, backup and auto-save files."""
    folder = os.path.abspath(place)
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry) for entry in listing if entry.name[0] != ".")
    except OSError:
        yield folder  # If it is no file, reading it will say what is wrong.
        return
    below = []
    for name, entry in entries:
        if entry.is_dir(follow_symlinks=False):
            below += [entry.path] if name != "node_modules" else []
        elif name[-4:].lower() == ".org" and (os.path.isfile(entry) if entry.is_symlink() else entry.is_file()):
            yield entry.path
    for subfolder in below:
        if os.access(subfolder, os.R_OK):
            yield from notes_in(subfolder)
