"""Where the copy is at a scratch path, what names the real project must name the copy instead.

That is the variables of commands, and the files in which a Python environment keeps absolute paths.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from org_chaos.fs.folders import name_inside
from org_chaos.sandbox.layout import Layout

if TYPE_CHECKING:
    from org_chaos.fs.disk import Disk

_INSTALL_RECORDS = ("*.pth", "*.egg-link", "*editable*.py")
_LARGEST_SCRIPT = 2**20
_FINDER_ENTRY = r"""['"](\w+)['"]: ['"](/[^'"]*)/\1['"]"""  # In the MAPPING of setuptools.


def is_python_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.exists(f"{folder}/conda-meta")


def files_naming_project(project: str, environment: str) -> list[str]:
    """The scripts and records of editable installs that do, in the environment of that name."""
    folder = f"{project}/{environment}"
    paths = (f"{folder}/pyvenv.cfg", *_entries(f"{folder}/bin", "*"), *_install_records(folder))
    own = (path for path in paths if os.path.realpath(path) == path)
    return [os.path.relpath(path, project) for path in own if _redirected(text := _text(path), project, "") != text]


def redirect_files(layout: Layout, disk: "Disk") -> None:
    """Rewrite those files in a worker's copy."""
    for path in (f"{layout.working_folder}/{name}" for name in layout.redirected):
        if os.path.realpath(path) == path and (text := _text(path)):  # Never through a link, to a real file.
            mode = os.stat(path).st_mode
            os.unlink(path)
            with open(path, "wb") as file:
                file.write(os.fsencode(_redirected(text, layout.project, layout.working_folder)))
            os.chmod(path, mode)
    if layout.redirected:
        disk.adopt()


def redirect_variables(layout: Layout, env: dict[str, str]) -> dict[str, str]:
    if layout.same_paths:
        return env

    def in_copy(path: str) -> str:
        name = name_inside(layout.project, path) if path.startswith("/") and os.path.exists(path) else None
        return path if name is None else os.path.normpath(f"{layout.working_folder}/{name}")

    if sources := [copy for path in _editable_outside(layout.project, env) if (copy := in_copy(path)) != path]:
        env = env | {"PYTHONPATH": ":".join(filter(None, (env.get("PYTHONPATH"), *sources)))}
    return {name: ":".join(map(in_copy, value.split(":"))) for name, value in env.items()}


def _editable_outside(project: str, env: dict[str, str]) -> Iterator[str]:
    """What the environment on PATH imports from, if it is outside the project and so cannot be rewritten."""
    prefixes = (os.path.dirname(folder.rstrip("/")) for folder in env.get("PATH", "").split(":") if folder[:1] == "/")
    environment = next(filter(is_python_environment, prefixes), None)
    if environment and name_inside(project, environment) is None:
        for path in _install_records(environment):
            if path.endswith(".pth"):
                yield from _text(path).splitlines()
            else:
                yield from (folder for _, folder in re.findall(_FINDER_ENTRY, _text(path)))


def _redirected(text: str, project: str, copy: str) -> str:
    def in_copy(found: re.Match[str]) -> str:
        parts = found[0].split("/")
        for end in range(2, len(parts) + 1):
            if not os.path.exists(start := "/".join(parts[:end])):
                break
            if (name := name_inside(project, start)) is not None:
                return "/".join((os.path.normpath(f"{copy}/{name}"), *parts[end:]))
        return found[0]

    # The project's own path may have spaces in it. Any other path may be a link to it.
    return re.sub(rf"""(?<![\w./}})-])(?:{re.escape(project)}|/\w)[^\s'":]*""", in_copy, text)


def _install_records(environment: str) -> Iterator[str]:
    for library in _entries(f"{environment}/lib", "py*"):
        yield from _entries(f"{library}/site-packages", *_INSTALL_RECORDS)


def _entries(folder: str, *globs: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    return [f"{folder}/{name}" for name in names if any(fnmatchcase(name, glob) for glob in globs)]


def _text(path: str) -> str:
    """Nothing for what is not a small text file."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_SCRIPT:
            with open(path, "rb") as file:
                return "" if b"\0" in (data := file.read()) else os.fsdecode(data)
    return ""
