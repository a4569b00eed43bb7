"""Where a project's folder is."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from org_chaos.errors import NoteError, Problem, short_path, suggest
from org_chaos.org.document import Document, Property
from org_chaos.org.tangle import tangle

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\$)")


def expand_variables(text: str) -> str:
    """Put in the user's own variables; `$$` is a dollar sign. Raises `KeyError` with the name of an unset one."""
    return _VARIABLE.sub(lambda found: os.environ[name] if (name := found[1] or found[2]) else "$", text)


def expand_path(text: str, base: Path) -> Path:
    return Path(os.path.abspath(base / os.path.expanduser(expand_variables(text))))


def project_folder(document: Document, name: str, stated: Property | None, line: int) -> Path:
    """The folder that a project names or implies, whether or not it exists."""
    if stated:
        try:
            return expand_path(stated.value, document.path.parent)
        except KeyError as unset:
            message = f"PROJECT_PATH uses ${unset.args[0]}, which is not set; set it, or write the path out"
            raise NoteError(Problem(message, document.path, stated.line)) from None
    home = next(_project_homes(document.path), None)
    if home is None:
        message = f'the project "{name}" has no folder; give it a :PROJECT_PATH: property, or set PROJECTS_DIR'
        raise NoteError(Problem(message, document.path, line))
    alike = (folder for folder in _subfolders(home) if folder.lower() == name.lower())
    return Path(os.path.abspath(home / (name if (home / name).is_dir() else next(alike, name))))


def folder_problem(document: Document, folder: Path, line: int) -> Problem | None:
    """What keeps a folder from being a project's. One that the note tangles into with `:mkdirp` need not exist."""
    if os.path.realpath(folder) == "/":
        return Problem("the root folder cannot be a project; correct PROJECT_PATH", document.path, line)
    if os.path.isdir(folder):
        return None
    try:
        if not os.path.lexists(folder) and tangle(document, lambda path: path.is_relative_to(folder)):
            return None
    except NoteError:
        pass
    remedy = suggest(folder.name, _subfolders(folder.parent), "create it, or correct PROJECT_PATH")
    return Problem(f"the project folder {short_path(folder)} does not exist; {remedy}", document.path, line)


def _project_homes(note: Path) -> Iterator[Path]:
    if stated := os.environ.get("PROJECTS_DIR"):
        yield Path(os.path.abspath(os.path.expanduser(stated)))
    for folder in note.parents:
        if os.path.isdir(folder / "projects"):
            yield folder / "projects"


def _subfolders(folder: Path) -> list[str]:
    try:
        return sorted(item.name for item in os.scandir(folder) if item.is_dir())
    except OSError:
        return []
