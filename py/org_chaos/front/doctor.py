"""What works on this system. Each answer comes from trying it."""

import platform
import shutil
import sys
import tempfile
from pathlib import Path

from org_chaos import __version__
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
    lines = [f"org-chaos {__version__}, Python {sys.version.split()[0]}, {platform.system()} {platform.release()}"]
    lines += [f"{'ok' if works else 'no':<3} {name:<12} {detail}" for name, works, detail in findings]
    return lines, FINE if confinement and runs and taps else UNDECIDED
