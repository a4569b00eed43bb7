"""Which of the lines on a Python stack is the program's own."""

import contextlib
import csv
import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from org_chaos.core.state import is_within

Frame = tuple[str, int]

_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python3[\d.t]*/(?!site-packages|dist-packages)")
_INSTALLED = re.compile(r"(.*/(?:site|dist)-packages)/([^/]+?)(?:\.py$|/)")
_VENDORED = re.compile(r"-packages/.*/_?(vendor|vendored|extern)/")
_ENTRY_POINT = re.compile(r"^\s*from ([\w.]+) import (\w+)$(?s:.*)sys\.exit\(\2[\w.]*\(\)\)", re.MULTILINE)
_WITH_A_VALUE = ("-W", "-X", "--check-hash-based-pycs")


def own_line(frames: Sequence[Frame], arguments: Sequence[str], cwd: str, project: str) -> Frame | None:
    """The innermost of the project's code, else of the package that Python was started for. Never a library's.

    `frames` begin with the innermost. `arguments` are those of the interpreter, which runs in `cwd`.
    """
    script, module = _started(arguments)
    script = script and os.path.normpath(os.path.join(cwd, script))
    launched = _entry_point(script)
    frames = [(os.path.normpath(os.path.join(cwd, file)), line) for file, line in frames]
    frames = [(f, line) for f, line in frames if not _STANDARD_LIBRARY.search(f) and not (launched and f == script)]
    for file, line in frames:
        if is_within(file, project) and not _INSTALLED.match(file) and not _is_in_environment(file):
            return os.path.relpath(file, project), line
    is_own = _ownership([file for file, _ in frames], (launched or module).partition(".")[0], script)
    return next(((file, line) for file, line in frames if is_own(file) and not _VENDORED.search(file)), None)


def _started(arguments: Sequence[str]) -> tuple[str, str]:
    """The script and the module, of which at most one is there."""
    words = iter(arguments[1:])
    for word in words:
        if word in _WITH_A_VALUE:
            next(words, None)
        elif flag := re.fullmatch(r"-[bBdEiIOPqsSuvx]*([mc])(.*)", word, re.DOTALL):
            return "", (flag[2] or next(words, "")) if flag[1] == "m" else ""
        elif not word.startswith("-"):
            return word, ""
    return "", ""


def _entry_point(script: str) -> str:
    """The module that a script does nothing but call, if an installer has written it."""
    with contextlib.suppress(OSError):
        if os.path.basename(os.path.dirname(script)) == "bin" and os.path.getsize(script) < 4096:
            return found[1] if (found := _ENTRY_POINT.search(Path(script).read_text(errors="replace"))) else ""
    return ""


def _is_in_environment(file: str) -> bool:
    return os.path.exists(os.path.join(os.path.dirname(file), "..", "pyvenv.cfg"))


def _ownership(files: list[str], package: str, script: str) -> Callable[[str], bool]:
    """A command's own code is all that was installed together with its package, or lies where that is developed."""
    places = [found for file in files if (found := _INSTALLED.match(file))]
    if not package and (script in files or not places):
        return lambda file: not _INSTALLED.match(file)
    package = package or places[-1][2]  # With `python -c`, the first that it calls.
    together = {package}.union(*(_installed_with(site, package) for site in {place[1] for place in places}))
    return lambda file: _is_in(file, package, together)


def _is_in(file: str, package: str, together: set[str]) -> bool:
    if place := _INSTALLED.match(file):
        return place[2] in together
    return package in file.removesuffix(".py").split("/")


def _installed_with(site: str, package: str) -> set[str]:
    """The top-level names of its distribution, as `pytest` has `_pytest`."""
    for record in glob.glob(f"{glob.escape(site)}/*.dist-info/RECORD"):
        with contextlib.suppress(OSError, csv.Error), open(record, errors="replace", newline="") as file:
            names = {row[0].partition("/")[0].removesuffix(".py") for row in csv.reader(file) if row}
            if package in names:
                return names
    return set()
