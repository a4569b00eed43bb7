"""What works on this system. Each answer comes from trying it."""

import json
import os
import platform
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import org_chaos
from org_chaos.judge.verdict import Fractured, Held, Inconclusive
from org_chaos.lab import landlock, sandbox
from org_chaos.lab.errors import Unsupported
from org_chaos.pipeline.settings import Settings
from org_chaos.pipeline.single import try_keys
from org_chaos.report.results import FINE, UNDECIDED

_UNSAFE_SAVE = {"setup": "echo old > file", "run": "echo new > file", "atomic": ["file"]}


def examine() -> tuple[list[str], int]:
    """The lines to show, and the exit status."""
    bubblewrap, version = sandbox.bubblewrap_problem(), landlock.version()
    try:
        confinement: str | None = sandbox.choose(unconfined=False)
    except Unsupported:
        confinement = None
    with tempfile.TemporaryDirectory() as folder:
        plain, crash = (
            try_keys(_UNSAFE_SAVE | {"fault": fault}, Path(folder), Settings(jobs=1, unconfined=True))
            for fault in ("none", "crash")
        )
    runs, taps = isinstance(plain, Held), isinstance(crash, Fractured)
    why_not = [
        verdict.reason if isinstance(verdict, Inconclusive) else "a known answer is wrong" for verdict in (plain, crash)
    ]
    emacs = shutil.which("emacs")
    findings = [
        (
            "bubblewrap",
            not bubblewrap,
            f"{bubblewrap}; with it, trials get a private network" if bubblewrap else "works",
        ),
        (
            "Landlock",
            landlock.is_usable(),
            f"version {version}" if landlock.is_usable() else "needs Linux 6.2 or later",
        ),
        (
            "confinement",
            bool(confinement),
            confinement or "none; install bubblewrap, or pass --unconfined at your own risk",
        ),
        ("commands", runs, "a trial ran in a throwaway copy" if runs else why_not[0]),
        ("seccomp tap", taps, "a known fracture was found" if taps else f"{why_not[1]}; file faults are inconclusive"),
        ("Emacs", bool(emacs), emacs or "not on PATH; the command line works without it"),
    ]
    system = f"{platform.system()} {platform.release()}"
    lines = [f"org-chaos {org_chaos.__version__}, Python {sys.version.split()[0]}, {system}"]
    lines += [f"{'ok' if works else 'no':<3} {name:<12} {detail}" for name, works, detail in findings]
    lines += ["", "For Emacs, install its package epc, and put this in your init file:", *_init_lines()]
    return lines, FINE if confinement and runs and taps else UNDECIDED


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
