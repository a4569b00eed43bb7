"""Remembering what was tangled to each file, to tell a stale file from one that somebody has edited since.

The record is kept in the user's state folder, so that a project holds nothing but what its note says.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from org_chaos.files import write_atomically

_REMEMBERED = 20  # Version control can bring back an earlier result.


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def tangled_versions(path: Path) -> list[str]:
    try:
        return _record(path).read_text(errors="replace").split()
    except OSError:
        return []


def remember(path: Path, content: bytes) -> None:
    versions = tangled_versions(path)
    if (new := digest(content)) not in versions:
        record = _record(path)
        with contextlib.suppress(OSError):  # With no place for a record, the files' times decide.
            record.parent.mkdir(parents=True, exist_ok=True)
            if len(versions) < 2 * _REMEMBERED:
                with record.open("a") as file:  # Not synced: a lost line costs a needless refusal, and no data.
                    file.write(f"\n{new}")
            else:
                write_atomically(record, "\n".join([*versions[-_REMEMBERED:], new]).encode())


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
