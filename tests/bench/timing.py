"""Timing a whole process, for the benchmarks."""

import compileall
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import org_chaos
from org_chaos.spec import toml

ORG_CHAOS = Path(sys.executable).with_name("org-chaos")
JOBS = 2


class Timing(NamedTuple):
    seconds: float
    cpu: float

    def __str__(self):
        return f"{self.seconds:7.3f} s (CPU {self.cpu:.3f})"


def compile_package():
    compileall.compile_dir(Path(org_chaos.__file__).parent, quiet=1)  # As any installer does.


def timed(command, **options):
    """How long a command took, and what it printed."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    cpu_before, began = cpu(), time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, **options)
    return Timing(time.perf_counter() - began, cpu() - cpu_before), done.stdout


def median(timings):
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def ratio(theirs, ours, target):
    return f"{theirs.seconds / ours.seconds:5.1f} times (CPU {theirs.cpu / ours.cpu:.1f}; target: at least {target})"


def project(parent, keys, files=()):
    """A new folder with these files, and a note with one experiment."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    head = "* Bench :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: .\n:END:\n** TODO It holds\n"
    for name, text in {"note.org": f"{head}#+begin_src chaos\n{toml.dumps(keys)}\n#+end_src\n", **dict(files)}.items():
        (folder / name).write_text(text)
    return folder


def actuated(folder):
    """The time of the whole process, and the criterion, which must hold."""
    timing, output = timed([ORG_CHAOS, "actuate", "note.org", "--json", "--jobs", str(JOBS)], cwd=folder)
    return timing, json.loads(output)["projects"][0]["criteria"][0]
