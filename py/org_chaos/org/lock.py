"""Telling whether Emacs holds unsaved changes to a file."""

import os
import re
from pathlib import Path

_OWNER = r".*@(.*)\.(\d+)(?::-?\d+)?"


def unsaved_in_emacs(path: Path) -> bool:
    """Emacs keeps a link `.#NAME` beside a modified file. It outlives a killed Emacs, so the owner is tested too."""
    return any(_held(name.with_name(f".#{name.name}")) for name in {path, Path(os.path.realpath(path))})


def _held(lock: Path) -> bool:
    try:
        owner = re.fullmatch(_OWNER, os.readlink(lock) if lock.is_symlink() else lock.read_text(errors="replace"))
    except OSError:
        return False
    if not owner:
        return False
    if owner[1].partition(".")[0] not in (os.uname().nodename.partition(".")[0], "localhost", ""):
        return True  # A process on another machine cannot be asked.
    try:
        os.kill(int(owner[2]), 0)
    except PermissionError:
        return True
    except (ProcessLookupError, OverflowError):
        return False
    return True
