"""Letting Emacs tangle a note that needs Lisp or a block's result. It writes to a scratch folder."""

import json
import os
import stat
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Document
from org_chaos.org.tangle.tangled import Tangled
from org_chaos.words import clip

_SCRIPT = Path(__file__).with_name("tangle.el")


def tangled_by_emacs(document: Document, line: int) -> list[Tangled]:
    """`line` is the first that needs Emacs, and takes the blame for a failure that has no line of its own."""
    note, program = document.path, os.environ.get("ORG_CHAOS_EMACS") or "emacs"
    with tempfile.TemporaryDirectory(prefix="org-chaos-") as folder:
        command = [program, "--batch", "--load", str(_SCRIPT), os.path.abspath(note), folder]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as error:
            message = f"--eval cannot start {program} ({error.strerror}); install it, or name it in ORG_CHAOS_EMACS"
            raise NoteError(Problem(message, note, line)) from None
        try:
            answer = json.loads(Path(folder, "answer.json").read_text("utf-8", "surrogateescape"))
        except (OSError, ValueError):
            last_words = done.stderr[-200:].decode(errors="replace")
            answer = {"failure": f"it ended with status {done.returncode}: {last_words}"}
        if answer["failure"]:
            message = f"Emacs could not tangle this note: {clip(answer['failure'], 300)}"
            raise NoteError(Problem(message, note, answer.get("line") or line))
        return [_file(entry, document) for entry in answer["files"]]


def _file(entry: dict[str, Any], document: Document) -> Tangled:
    draft = Path(entry["draft"])
    file = Tangled(Path(entry["path"]), document.path, entry["line"])
    file.mode = stat.S_IMODE(draft.stat().st_mode) if entry["mode"] else None
    draft.chmod(0o600)
    file.content, file.makes_folder, file.blocks = draft.read_bytes(), bool(entry["mkdirp"]), document.blocks
    return file
