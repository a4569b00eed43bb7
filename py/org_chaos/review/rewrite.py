"""Writing to a file that people edit too."""

import os
from collections.abc import Callable
from pathlib import Path

from org_chaos.errors import NoteError, Problem
from org_chaos.files import exclusive, write_atomically
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.text import Text


def rewrite(path: Path, edit: Callable[[Text], None]) -> None:
    """Change or create a text file in one step, keeping its encoding and its line ends."""
    try:
        with exclusive(path):
            if unsaved_in_emacs(path):
                raise NoteError(Problem("this file has unsaved changes in Emacs; save it first", path))
            if path.exists() and not os.access(path, os.W_OK):
                raise NoteError(Problem("this file is read-only", path))
            text = Text.read(path) if path.exists() else Text.of("")
            if any("\0" in line for line in text.lines):
                raise NoteError(Problem("this file is not text", path))
            edit(text)
            write_atomically(path, text.encode())
    except OSError as error:
        raise NoteError(Problem(f"cannot write this file: {error.strerror}", path)) from None
    except UnicodeError:
        raise NoteError(Problem("this file's encoding cannot hold the review; save it as UTF-8", path)) from None
