"""Writing tangled files, without destroying anybody's edits."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem, Remedy, short_path
from org_chaos.files import exclusive, write_atomically
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import read
from org_chaos.org.tangle import Tangled
from org_chaos.org.tangle import tangle as tangled_files
from org_chaos.pipeline import ownership
from org_chaos.pipeline.notes import Place, default_folder, notes_in


class TangleResult(NamedTuple):
    changed: list[Path]  # Under `check`, those that would change.
    unchanged: list[Path]
    notices: list[str]
    diffs: dict[Path, str]  # Under `check`, from each file to what its note says.


class TangleError(NoteError):
    """Some notes have problems, and nothing of them was written. `result` is what became of the others."""

    def __init__(self, result: TangleResult, *problems: Problem) -> None:
        super().__init__(*problems)
        self.result = result


def tangle(*paths: Place, check: bool = False, force: bool = False, evaluate: bool = False) -> TangleResult:
    """Write the code blocks of notes, or of folders of notes, to their files as Org would.

    `check` only finds the files that differ. Without `force`, a file that was edited since it was last tangled is a
    problem. With `evaluate`, Emacs tangles the notes that need Lisp or a block's result, and runs that code.
    Nothing is written for a note with a problem; the others go ahead, and then `NoteError` is raised.
    """
    files: list[Tangled] = []
    problems: list[Problem] = []
    for note in dict.fromkeys(note for path in paths or [default_folder(None)] for note in notes_in(path)):
        try:
            files += tangled_files(read(Path(note)), evaluate=evaluate)
        except NoteError as error:
            problems += error.problems
    problems += _rivalries(files) if check else objections(files, force)
    wrong_notes = {problem.file for problem in problems}
    result = TangleResult([], [], [], {})
    for file in (file for file in files if file.note not in wrong_notes):
        try:
            (_compare if check else _write)(file, result)
        except NoteError as error:
            problems += error.problems
    if problems:
        raise TangleError(result, *problems)
    return result


def objections(files: list[Tangled], force: bool) -> list[Problem]:
    """Why these files must not be written."""
    problems = _rivalries(files)
    for file in files:
        try:
            if objection := _objection(file, force):
                message, remedy = objection
                problems.append(Problem(f"{short_path(file.path)} {message}", file.note, file.line, remedy))
        except NoteError as error:
            problems += error.problems
    return problems


def write(files: list[Tangled]) -> TangleResult:
    result = TangleResult([], [], [], {})
    for file in files:
        _write(file, result)
    return result


def _rivalries(files: list[Tangled]) -> list[Problem]:
    """A file has one owner, whatever links lead to it."""
    problems, owners = [], dict[str, Tangled]()
    for file in files:
        owner = owners.setdefault(os.path.realpath(file.path), file)
        for one, other in ((file, owner), (owner, file)) if owner.content != file.content else ():
            message = f"{short_path(one.path)} is also tangled from {short_path(other.note)}:{other.line}"
            problems.append(Problem(f"{message}; give one of them another name", one.note, one.line))
    return problems


def _objection(file: Tangled, force: bool) -> tuple[str, Remedy | None] | None:
    if (present := _present(file)) == file.content:
        return None
    folder = next(folder for folder in Path(os.path.realpath(file.path)).parents if os.path.lexists(folder))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
        return f"cannot be written, because {short_path(folder)} is not a folder that you may write to", None
    if force or present is None:
        return None
    if unsaved_in_emacs(file.path):
        return "has unsaved changes in Emacs; deal with them there, or", Remedy.OVERWRITE
    if _was_edited(file, present):
        return "was edited since it was last tangled; move the edit into the note, or", Remedy.FORCE
    return None


def _write(file: Tangled, result: TangleResult) -> None:
    try:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(file.path):
            present = _present(file)
            is_current = present == file.content and _has_its_mode(file)
            if present is None:
                ownership.forget(file.path)
            elif present != file.content and ownership.digest(present) not in ownership.tangled_versions(file.path):
                copy = ownership.keep_copy(file.path, present)
                result.notices.append(f"{short_path(file.path)} was replaced; what it held is now in {copy}")
            # First, so that a crash cannot leave our own output looking like somebody's edit.
            ownership.remember(file.path, file.content)
            if present != file.content:
                write_atomically(file.path, file.content, file.mode)
            elif file.mode is not None and not is_current:
                file.path.chmod(file.mode)
    except OSError as error:
        message = f"cannot write {short_path(file.path)}: {error.strerror}"
        raise NoteError(Problem(message, file.note, file.line)) from None
    (result.unchanged if is_current else result.changed).append(file.path)


def _compare(file: Tangled, result: TangleResult) -> None:
    from org_chaos.pipeline.drift import drift  # Only a check needs `difflib`.

    present = _present(file)
    if present == file.content and _has_its_mode(file):
        result.unchanged.append(file.path)
    else:
        result.changed.append(file.path)
        result.diffs[file.path] = drift(file, present)


def _present(file: Tangled) -> bytes | None:
    try:
        return file.path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        message = f"cannot read {short_path(file.path)}: {error.strerror}"
        raise NoteError(Problem(message, file.note, file.line)) from None


def _has_its_mode(file: Tangled) -> bool:
    return file.mode in (None, stat.S_IMODE(file.path.stat().st_mode))


def _was_edited(file: Tangled, present: bytes) -> bool:
    if versions := ownership.tangled_versions(file.path):
        return ownership.digest(present) not in versions
    return os.stat(file.path).st_mtime_ns > os.stat(file.note).st_mtime_ns
