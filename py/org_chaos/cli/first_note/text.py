"""The text of a first note."""

import os
import re
from pathlib import Path

_CRITERIA = """\
** Success Criteria
# Write what must stay true as TODO headings below this one, such as "A crash never loses a saved order".
# A chaos block under such a heading says how to attack it, and the heading becomes DONE if it holds.
# `org-chaos draft`, or M-x org-chaos-draft on the heading, proposes one.
"""


def example() -> bytes:
    return Path(__file__).with_name("example.org").read_bytes()


def project_note(note: Path, folder: Path, name: str, test: str | None) -> bytes:
    drawer = [":BUILD:        t", f":PROJECT_PATH: {_path(note, folder)}", *[f":TEST:         {test}"] * bool(test)]
    lines = ["#+TITLE: What must stay true", "", f"* {_title(name)}", ":PROPERTIES:", *drawer, ":END:", "", _CRITERIA]
    return "\n".join(lines).encode(errors="surrogateescape")


def _title(name: str) -> str:
    """With nothing that Org would take for a keyword, a tag or a cookie."""
    title = re.sub(r"[^\w.+ -]+", "-", name).strip(" -") or "Project"
    return title.capitalize() if title.split()[0] in ("TODO", "DONE", "COMMENT", "BUILD") else title


def _path(note: Path, folder: Path) -> str:
    home = os.path.abspath(note.parent)
    # From behind a symbolic link, `..` has two meanings.
    is_plain = os.path.realpath(home) == home or Path(home) == folder
    path = os.path.relpath(folder, home) if is_plain else str(folder)
    return "./" * path.startswith(("~", " ")) + path.replace("$", "$$") + "/" * path.endswith(" ")
