"""Writing tangled files, without destroying anybody's edits."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.files import write_atomically
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import read
from org_chaos.org.tangle import Tangled
from org_chaos.org.tangle import tangle as tangled_files
from org_chaos.pipeline import ownership
from org_chaos.pipeline.notes import Place, default_folder, notes_in


@dataclass
class TangleResult:
    changed: list[Path] = field(default_factory=list)  # Under `check`, those that would change.
    unchanged: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def tangle(*paths: Place, check: bool = False, force: bool = False) -> TangleResult:
    """Write the code blocks of notes, or of folders of notes, to their files as Org would.

    `check` only finds the files that differ. Without `force`, a file that was edited since it was last tangled is a
    problem. With any problem, `NoteError` is raised and nothing is written.
    """
    files: list[Tangled] = []
    problems: list[Problem] = []
    for note in dict.fromkeys(note for path in paths or [default_folder(None)] for note in notes_in(path)):
        try:
            files += tangled_files(read(note))
        except NoteError as error:
            problems += error.problems
    problems += [] if check else objections(files, force)
    if problems:
        raise NoteError(*problems)
    if not check:
        return write(files)
    result = TangleResult()
    for file in files:
        (result.unchanged if _is_current(file) else result.changed).append(file.path)
    return result


def objections(files: list[Tangled], force: bool) -> list[Problem]:
    """Why these files must not be written."""
    problems, owners = [], dict[Path, Tangled]()
    for file in files:
        name, owner = short_path(file.path), owners.setdefault(file.path, file)
        if owner.content != file.content:
            message = f"{name} is also tangled from {short_path(owner.note)}; give one of them another name"
        elif force or (present := _present(file)) in (None, file.content):
            continue
        elif unsaved_in_emacs(file.path):
            message = f"{name} has unsaved changes in Emacs; deal with them there, or overwrite it with --force"
        elif _was_edited(file, present or b""):
            message = f"{name} was edited since it was last tangled; move the edit into the note, or pass --force"
        else:
            continue
        problems.append(Problem(message, file.note, file.blocks[0].line))
    return problems


def write(files: list[Tangled]) -> TangleResult:
    result = TangleResult()
    for file in files:
        try:
            present, is_current = _present(file), _is_current(file)
            if present is None:
                ownership.forget(file.path)
            elif present != file.content and ownership.digest(present) not in ownership.tangled_versions(file.path):
                copy = ownership.keep_copy(file.path, present)
                result.notices.append(f"{short_path(file.path)} was replaced; what it held is now in {copy}")
            # First, so that a crash cannot leave our own output looking like somebody's edit.
            ownership.remember(file.path, file.content)
            if not is_current:
                file.path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file.path, file.content, file.mode)
        except OSError as error:
            message = f"cannot write {short_path(file.path)}: {error.strerror}"
            raise NoteError(Problem(message, file.note, file.blocks[0].line)) from None
        (result.unchanged if is_current else result.changed).append(file.path)
    return result


def _present(file: Tangled) -> bytes | None:
    try:
        return file.path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        message = f"cannot read {short_path(file.path)}: {error.strerror}"
        raise NoteError(Problem(message, file.note, file.blocks[0].line)) from None


def _is_current(file: Tangled) -> bool:
    return _present(file) == file.content and file.mode in (None, stat.S_IMODE(file.path.stat().st_mode))


def _was_edited(file: Tangled, present: bytes) -> bool:
    if versions := ownership.tangled_versions(file.path):
        return ownership.digest(present) not in versions
    return os.stat(file.path).st_mtime_ns > os.stat(file.note).st_mtime_ns
