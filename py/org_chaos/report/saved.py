"""The results that a report carries inside it, so that a later run can keep those that it does not repeat."""

import base64
import json
import re
import zlib
from pathlib import Path

from org_chaos.errors import NoteError, Problem
from org_chaos.org.text import Text
from org_chaos.report.format import (
    ProjectJson,
)
from org_chaos.report.results import FORMAT

SIGNATURE = f"# Written by org-chaos, report format {FORMAT}. The next run replaces this file."

_SIGNED = re.compile(r"# Written by org-chaos, report format (\d+)\.")
_DRAWER = re.compile(r"^[ \t]*:CHAOS_RESULTS:\s*^(.*?)^[ \t]*:END:", re.MULTILINE | re.DOTALL)


def pack(parts: list[ProjectJson]) -> str:
    """Compressed, because the text of programs must stay inert, and a search should find it only once."""
    return base64.encodebytes(zlib.compress(json.dumps(parts).encode())).decode().strip()


def saved_parts(report: Path) -> list[ProjectJson]:
    """Raises `NoteError` if the file is not ours to replace."""
    if not report.exists():
        return []
    lines = Text.read(report).lines
    signature = next(filter(None, map(_SIGNED.match, lines[:20])), None)
    if not signature:
        raise NoteError(Problem("org-chaos did not write this file, and will not overwrite it; move it away", report))
    if int(signature[1]) > FORMAT:
        raise NoteError(Problem("a newer org-chaos wrote this report; upgrade, or move the file away", report))
    drawer = _DRAWER.search("\n".join(lines))
    try:
        return list(json.loads(zlib.decompress(base64.b64decode(drawer[1])))) if drawer else []
    except (ValueError, zlib.error):
        return []  # A merge has damaged them. They come back as each criterion is run again.
