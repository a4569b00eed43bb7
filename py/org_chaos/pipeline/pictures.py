"""Keeping the pictures beside a report as it needs them. A file that org-chaos did not draw is left alone."""

from pathlib import Path

from org_chaos.files import write_atomically
from org_chaos.report.format import (
    ProjectJson,
)
from org_chaos.report.pictures import PREFIX, SIGNATURE, pictures


def write_pictures(folder: Path, parts: list[ProjectJson]) -> None:
    wanted = pictures(parts)
    present = {path.name: _is_ours(path) for path in folder.glob(f"{PREFIX}*.svg")}
    for name, picture in wanted.items():
        if present.get(name, True):
            write_atomically(folder / name, picture.encode(errors="replace"))
    for name in present.keys() - wanted.keys():
        if present[name]:
            (folder / name).unlink()


def _is_ours(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and SIGNATURE.encode() in path.read_bytes()[:1000]
