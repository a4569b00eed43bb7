"""Reading the files of a project that may be in any state. What cannot be read counts as empty."""

import json
import os
import tomllib
from pathlib import Path

_MAX_BYTES = 2**22


def text_of(path: Path) -> str:
    try:
        if not path.is_file():  # A pipe would never end.
            return ""
        with path.open("rb") as file:
            return file.read(_MAX_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    except OSError:
        return ""


def setting(path: Path, *keys: str) -> str:
    """The text under these keys in a JSON or TOML file."""
    try:
        value: object = (json.loads if path.suffix == ".json" else tomllib.loads)(text_of(path))
    except (ValueError, RecursionError):
        return ""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value.strip() if isinstance(value, str) else ""


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def has_any(folder: Path, *names: str) -> bool:
    return any(os.path.isfile(folder / name) for name in names)
