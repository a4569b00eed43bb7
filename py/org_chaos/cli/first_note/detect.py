"""Finding a project's folder, name and test command from its files. Nothing is run."""

import os
import re
from pathlib import Path

from org_chaos.cli.first_note import python_tests
from org_chaos.cli.first_note.project_files import has_any, names_in, setting, text_of
from org_chaos.cli.first_note.python_tests import python_test

_MANIFESTS = (*python_tests.MANIFESTS, "package.json", "Cargo.toml", "go.mod")
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
_NPM_PLACEHOLDER = "no test specified"
_MAKE_RULE = re.compile(r"^([^\s#:=][^\n#:=]*):(?!:?=)", re.MULTILINE)


def project_for(note: Path, is_folder_named: bool) -> Path:
    """The current folder, unless the note's own is plainly the one that is meant."""
    beside, here = Path(os.path.abspath(note.parent)), Path.cwd()
    return beside if has_any(beside, *_MANIFESTS) or (is_folder_named and not find_test(here)) else here


def is_empty(folder: Path) -> bool:
    """A fresh `git init` does not make it a project."""
    return all(name.startswith(".") for name in names_in(folder))


def find_test(folder: Path) -> str | None:
    """Python files without a manifest may be only the helpers of a project in another language, so they come last."""
    first = [python_test] if has_any(folder, *python_tests.MANIFESTS) else []
    finders = (*first, _node_test, _cargo_test, _go_test, _make_test, python_test)
    return next(filter(None, (finder(folder) for finder in finders)), None)


def find_name(folder: Path) -> str:
    module = re.search(r'^module\s+"?([^\s"]+?)(?:/v\d+)?"?(?:\s|$)', text_of(folder / "go.mod"), re.MULTILINE)
    stated = (
        setting(folder / "pyproject.toml", "project", "name")
        or setting(folder / "pyproject.toml", "tool", "poetry", "name")
        or setting(folder / "package.json", "name")
        or setting(folder / "Cargo.toml", "package", "name")
        or (module[1] if module else "")
    )
    return stated.rpartition("/")[2] or folder.name


def _node_test(folder: Path) -> str | None:
    script = setting(folder / "package.json", "scripts", "test")
    if not script or _NPM_PLACEHOLDER in script:
        return None
    stated = setting(folder / "package.json", "packageManager").partition("@")[0]
    locked = (tool for lock, tool in _LOCKS.items() if has_any(folder, lock))
    return f"{stated if stated in _LOCKS.values() else next(locked, 'npm')} test"


def _cargo_test(folder: Path) -> str | None:
    return "cargo test" if has_any(folder, "Cargo.toml") else None


def _go_test(folder: Path) -> str | None:
    return "go test ./..." if has_any(folder, "go.mod") else None


def _make_test(folder: Path) -> str | None:
    texts = (text_of(folder / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    targets = " ".join(_MAKE_RULE.findall(next(filter(None, texts), ""))).split()
    return next((f"make {target}" for target in ("test", "check") if target in targets), None)
