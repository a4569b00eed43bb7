"""The command that runs the tests of a Python project."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from org_chaos.cli.first_note.project_files import has_any, names_in, text_of

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini")

_TEST_FILE = re.compile(r"(?:test_[\w-]*|tests?|[\w-]+_test)\.py")
_NEEDS_PYTEST = re.compile(r"^(?:(?:import|from) pytest\b|(?:async )?def test|class Test\w*(?:\(\))?:)", re.MULTILINE)
_NAMES_PYTEST = re.compile(r"^[^#\n]*\bpytest\b(?!_cache)", re.MULTILINE)
_NOT_OWN = ("node_modules", "build", "dist", "target", "vendor", "site-packages", "__pycache__")
_MAX_FOLDERS = 2000  # `init` may be called in a home folder.
_WITH_SRC = "PYTHONPATH=src${PYTHONPATH:+:$PYTHONPATH} "


def python_test(folder: Path) -> str | None:
    if not (tests := _test_files(folder)):
        return None
    own = (path for path in (".venv/bin/python", "venv/bin/python") if os.access(folder / path, os.X_OK))
    has_src = any(name.endswith(".py") for _, names in _walk(folder / "src") for name in names)
    python = _WITH_SRC * has_src + next(own, "python3")
    if _uses_pytest(folder, tests):
        return f"{python} -m pytest -q"
    if "django" in text_of(folder / "manage.py"):
        return f"{python} manage.py test"
    searches = sorted({_discovery(folder, test) for test in tests})
    return " && ".join(f"{python} -m unittest discover{options}" for options in searches)


def _test_files(folder: Path) -> list[Path]:
    """Without a manifest, what lies deep in a folder may be another project's."""
    for place in (folder / "tests", folder / "test", *[folder] * has_any(folder, *MANIFESTS, "manage.py")):
        if tests := [own / name for own, names in _walk(place) for name in names if _TEST_FILE.fullmatch(name)]:
            return tests
    return [folder / name for name in names_in(folder) if _TEST_FILE.fullmatch(name)]


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    for folder, below, names in islice(os.walk(top), _MAX_FOLDERS):
        below[:] = sorted(name for name in below if _is_own(Path(folder, name)))
        yield Path(folder), names


def _is_own(folder: Path) -> bool:
    is_environment = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
    return folder.name.isprintable() and folder.name[0] != "." and folder.name not in _NOT_OWN and not is_environment


def _uses_pytest(folder: Path, tests: list[Path]) -> bool:
    lists = (name for name in names_in(folder) if re.fullmatch(r".*requirements.*\.(?:txt|in)|Pipfile", name))
    return (
        has_any(folder, "pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
        or any(_NAMES_PYTEST.search(text_of(folder / name)) for name in (*MANIFESTS, *lists))
        or any(_NEEDS_PYTEST.search(text_of(test)) for test in tests)
    )


def _discovery(folder: Path, test: Path) -> str:
    """The options with which `unittest` finds a file. It descends only into packages."""
    top = test.parent
    while top != folder and has_any(top, "__init__.py"):
        top = top.parent
    start = f" -s {shlex.quote(str(top.relative_to(folder)))}" if top != folder else ""
    return start + ("" if test.name.startswith("test") else " -p '*_test.py'")
