"""Whether a file is well-formed, by the parsers that a program would use."""

import ast
import contextlib
import json
import os
import sqlite3
import tempfile
import tomllib
import warnings
from collections.abc import Callable, Mapping
from xml.parsers import expat

SQLITE = b"SQLite format 3\0"


def _yaml(data: bytes) -> None:
    import yaml

    list(yaml.compose_all(data, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(data)


_PARSERS: dict[str, Callable[[bytes], object]] = {
    "JSON": json.loads,
    "XML": lambda data: expat.ParserCreate().Parse(data, True),
    "TOML": lambda data: tomllib.loads(data.decode()),
    "YAML": _yaml,
    "Python": _python,
}
_BY_ENDING = {".toml": "TOML", ".yaml": "YAML", ".yml": "YAML", ".py": "Python", ".pyi": "Python"}


def format_of(path: str, ends: list[bytes]) -> str | None:
    """One that both ends of a change have. Much plain text passes for TOML, YAML or Python, so these need the name."""
    by_start = {b"{": "JSON", b"[": "JSON", b"<": "XML"}.get(ends[0].removeprefix(b"\xef\xbb\xbf").lstrip()[:1])
    name = _BY_ENDING.get(os.path.splitext(path)[1], by_start)
    return name if name and all(is_well_formed(name, end) for end in ends) else None


def is_well_formed(name: str, data: bytes) -> bool:
    try:
        _PARSERS[name](data)
    except Exception:  # Each parser has its own, and deep nesting gives yet others.
        return False
    return True


def is_sound_database(files: Mapping[str, bytes], scratch: str) -> bool:
    """By the endings of their names: a database, and the journals from which SQLite recovers it."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        for ending, data in files.items():
            with open(f"{folder}/db{ending}", "wb") as file:
                file.write(data)
        try:
            with contextlib.closing(sqlite3.connect(f"{folder}/db")) as database:
                database.execute("PRAGMA synchronous = OFF")
                return bool(database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
        except sqlite3.Error:
            return False
