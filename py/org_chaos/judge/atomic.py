"""The `atomic` invariant: files are all as before, or all as after."""

import glob
import os
from collections.abc import Iterator

from org_chaos.faults.stage import Stage
from org_chaos.words import listing

Versions = dict[str, bytes]
"""Digests by the name under which the user knows a file. One that does not exist has no entry."""

_EMPTY = b"empty"


def read_versions(stage: Stage) -> Versions:
    stage.sandbox.disk.scan()
    return {name: _digest(stage, file) for pattern in stage.experiment.atomic for name, file in _files(stage, pattern)}


def unmatched(stage: Stage) -> list[str]:
    """The patterns that name no file now."""
    return [pattern for pattern in stage.experiment.atomic if not any(_files(stage, pattern))]


def _files(stage: Stage, pattern: str) -> Iterator[tuple[str, str]]:
    """Names and real paths. Files are opened as a program would open them, through any links."""
    folders = {"~": "HOME", "$HOME": "HOME", "$TMPDIR": "TMPDIR"}
    first, _, rest = pattern.partition("/")
    base, label = (stage.env[folders[first]], first) if first in folders else (stage.sandbox.layout.working_folder, "")
    wanted = os.path.normpath(rest if label else pattern)
    literal = os.path.lexists(os.path.join(base, wanted))
    for name in [wanted] if literal else glob.glob(wanted, root_dir=base, recursive=True):
        path = os.path.join(base, name)
        below = [f"{folder}/{file}" for folder, _, files in os.walk(path) for file in files]
        for file in filter(os.path.isfile, below or [path]):
            yield os.path.normpath(os.path.join(label, name + file[len(path) :])), file


def _digest(stage: Stage, path: str) -> bytes:
    """From the snapshot, which has read only what has changed of a large file."""
    import hashlib

    name = stage.sandbox.rig.decoder.inside(os.path.realpath(path))
    if not os.access(path, os.R_OK):
        return b"unreadable"
    if not os.path.getsize(path):
        return _EMPTY
    if entry := name and stage.sandbox.disk.entry(name):
        return hashlib.sha256(b"".join(map(b"".join, entry.content.groups))).digest()
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").digest()


def differing(one: Versions, other: Versions) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def violation(now: Versions, before: Versions, after: Versions, succeeded: bool) -> tuple[str, list[str]] | None:
    """What is wrong and with which files, if anything is."""
    not_old, not_new = differing(now, before), differing(now, after)
    if not not_new or (not not_old and not succeeded):
        return None
    if broken := [name for name in not_old if name in not_new]:
        state = {None: "missing", _EMPTY: "empty"}.get(now.get(broken[0]), "neither as before nor as after")
        return f"{broken[0]} is {state}", broken
    stale = f"{listing(not_new)} {_is(not_new)} still as before"
    return (
        f"{listing(not_old)} {_is(not_old)} new, but {stale}" if not_old else f"`run` succeeded, but {stale}"
    ), not_new


def _is(names: list[str]) -> str:
    return "is" if len(names) == 1 else "are"
