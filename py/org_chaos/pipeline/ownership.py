"""Remembering what was tangled to each file, to tell a stale file from one that somebody has edited since.

The record is kept in the user's state folder, so that a project holds nothing but what its note says.
"""

import contextlib
import os
import re
from pathlib import Path

from org_chaos.files import write_atomically

_REMEMBERED = 20  # Version control can bring back an earlier result.


def digest(content: bytes) -> str:
    from hashlib import sha256  # Slow to load, and `tangle --check` needs no digest.

    return sha256(content).hexdigest()


def tangled_versions(path: Path) -> list[str]:
    try:
        return re.findall("[0-9a-f]{64}", _record(path).read_text(errors="replace"))
    except OSError:
        return []


def remember(path: Path, content: bytes) -> None:
    versions = tangled_versions(path)
    if (new := digest(content)) not in versions:
        record = _record(path)
        try:
            record.parent.mkdir(parents=True, exist_ok=True)
            if versions:
                write_atomically(record, "\n".join([*versions[-_REMEMBERED:], new]).encode())
            else:
                record.write_text(new)  # Not synced: a lost first record is no record, while a stale one misleads.
        except OSError:
            forget(path)  # With no record, the files' times decide.


def forget(path: Path) -> None:
    with contextlib.suppress(OSError):
        _record(path).unlink()


def keep_copy(path: Path, content: bytes) -> Path:
    """Save a file that is about to be overwritten although org-chaos did not write it."""
    copy = state_folder() / "replaced" / f"{digest(content)[:12]}-{path.name[-100:]}"
    copy.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(copy, content, 0o600)
    return copy


def _record(path: Path) -> Path:
    return state_folder() / "tangled" / digest(os.fsencode(os.path.realpath(path)))[:32]


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "org-chaos"
