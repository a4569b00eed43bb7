"""What works on this system. Each answer comes from trying it."""

import json
import os
import platform
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import org_chaos
from org_chaos.core.errors import Unsupported
from org_chaos.core.verdict import Fractured, Held, Inconclusive
from org_chaos.pipeline.settings import Settings
from org_chaos.pipeline.single import try_keys
from org_chaos.report.results import FINE, UNDECIDED
from org_chaos.sandbox import confinement, landlock
from org_chaos.spec.keys import Toml

_UNSAFE_SAVE = {"setup": "echo old > file", "run": "echo new > file", "atomic": ["file"]}
_TRUSTED_CLOCK = {"run": "date +%Y", "check": 'test "$(cat "$CHAOS_STDOUT")" -ge "$(date +%Y)"'}


class _Finding(NamedTuple):
    name: str
    works: bool
    detail: str


def examine() -> tuple[list[str], int]:
    """The lines to show, and the exit status."""
    needed = [_confinement(), _commands(), _tap()]
    findings = [_bubblewrap(), _landlock(), *needed, _clock(), _emacs()]
    system = f"{platform.system()} {platform.release()}"
    lines = [f"org-chaos {org_chaos.__version__}, Python {sys.version.split()[0]}, {system}"]
    lines += [f"{'ok' if works else 'no':<3} {name:<12} {detail}" for name, works, detail in findings]
    lines += ["", "For Emacs, install its package epc, and put this in your init file:", *_init_lines()]
    return lines, FINE if all(finding.works for finding in needed) else UNDECIDED


def _bubblewrap() -> _Finding:
    if problem := confinement.bubblewrap_problem():
        return _Finding("bubblewrap", False, f"{problem}; with it, trials get a private network")
    return _Finding("bubblewrap", True, "works")


def _landlock() -> _Finding:
    works = landlock.is_usable()
    return _Finding("Landlock", works, f"version {landlock.version()}" if works else "needs Linux 6.2 or later")


def _confinement() -> _Finding:
    try:
        return _Finding("confinement", True, confinement.choose(unconfined=False))
    except Unsupported:
        return _Finding("confinement", False, "none; install bubblewrap, or pass --unconfined at your own risk")


def _commands() -> _Finding:
    if problem := _trial_problem(_UNSAFE_SAVE | {"fault": "none"}, Held):
        return _Finding("commands", False, problem)
    return _Finding("commands", True, "a trial ran in a throwaway copy")


def _tap() -> _Finding:
    if problem := _trial_problem(_UNSAFE_SAVE | {"fault": "crash"}, Fractured):
        return _Finding("seccomp", False, f"{problem}; file faults are inconclusive")
    return _Finding("seccomp", True, "it finds the flaw in a small test program")


def _clock() -> _Finding:
    if problem := _trial_problem(_TRUSTED_CLOCK | {"fault": {"kind": "clock", "by": -1e8}}, Fractured):
        return _Finding("clock", False, f"{problem}; that fault needs seccomp, x86-64 and bubblewrap")
    return _Finding("clock", True, "the wall clock of a command was moved")


def _emacs() -> _Finding:
    emacs = shutil.which("emacs")
    return _Finding("Emacs", bool(emacs), emacs or "not on PATH; the command line works without it")


def _trial_problem(keys: Toml, expected: type[Held | Fractured]) -> str | None:
    """Why an experiment does not get its known verdict."""
    with tempfile.TemporaryDirectory() as folder:
        verdict = try_keys(dict(keys), Path(folder), Settings(jobs=1, unconfined=True))
    if isinstance(verdict, expected):
        return None
    return verdict.reason if isinstance(verdict, Inconclusive) else "a known answer is wrong"


def _init_lines() -> list[str]:
    """They name the program in full, because an Emacs that a desktop starts has another PATH."""
    package = Path(org_chaos.__file__).parent
    lisp = package / "elisp" if (package / "elisp").is_dir() else package.parent.parent / "elisp"  # Wheel, or clone.
    scripts = sysconfig.get_path("scripts")
    program = sys.argv[0] if Path(sys.argv[0]).name == "org-chaos" else shutil.which("org-chaos", path=scripts)
    return [
        f"(add-to-list 'load-path {_lisp_string(lisp)})",
        *([f"(setq org-chaos-program {_lisp_string(program)})"] if program else []),
        "(require 'org-chaos)",
    ]


def _lisp_string(path: str | Path) -> str:
    return json.dumps(os.path.abspath(path), ensure_ascii=False)
