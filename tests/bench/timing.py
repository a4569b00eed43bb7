"""Timing a whole process, for the benchmarks."""

import compileall
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import org_chaos

ORG_CHAOS = Path(sys.executable).with_name("org-chaos")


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
