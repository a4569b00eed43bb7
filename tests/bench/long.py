"""Long runs: ten times the writes under the default faults, every I/O error beside a loop around strace, and memory."""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from sweep import CHECK, PROGRAM, SAVES, SETUP, by_strace, strace_points
from timing import JOBS, actuated, compile_package, median, project

ROUNDS, FEW, MANY = 3, 50, 500
SLOW_CLIENT = """\
import os, shutil, time, urllib.request

time.sleep(2)
with urllib.request.urlopen(f"http://127.0.0.1:{os.environ['WEB_PORT']}/source") as reply, open("part", "wb") as file:
    shutil.copyfileobj(reply, file, 8192)
os.replace("part", "copy")
"""


def saver(parent, saves, **keys):
    work = {"setup": SETUP, "run": f"{sys.executable} save.py {saves}", "check": CHECK}
    return project(parent, work | keys, {"save.py": PROGRAM})


def gauntlets(parent):
    rounds = [[actuated(saver(parent, saves)) for saves in (FEW, MANY)] for _ in range(ROUNDS)]
    few, many = (median([timing for timing, _ in side]).seconds for side in zip(*rounds, strict=True))
    for saves, seconds, (_, criterion) in zip((FEW, MANY), (few, many), rounds[0], strict=True):
        print(f"default faults, {saves:3} saves {seconds:6.2f} s  {criterion['trials']} trials")
    print(f"ten times the writes cost {many / few:.1f} times as much (target: at most 5)")


def io_errors(parent):
    timing, criterion = actuated(saver(parent, SAVES, fault={"kind": "io-error", "errors": "EIO"}))
    points = strace_points(parent)
    assert criterion["points"] == len(points)
    # Once, and from then on. strace cannot cut a write short, so there it repeats the first.
    ways = [(call, f"{number}{more}") for call, number in points for more in ("", "+", *[""] * (call == "write"))]
    assert criterion["trials"] == len(ways)
    theirs = by_strace(parent, ways, "error=EIO")
    print(f"io-error, {len(ways):,} trials    {timing.seconds:6.2f} s")
    print(f"strace loop               {theirs:6.2f} s  {theirs / timing.seconds:.1f} times slower (target: at least 3)")
    least = floor(parent, len(ways))
    print(f"the floor                 {least:6.2f} s  ours is {timing.seconds / least:.2f} times that (or: 1.15)")


def floor(parent, trials):
    """An error ends the program, so the average trial makes half the saves. Then it is checked."""

    def work(folder):
        for _ in range(trials // JOBS):
            subprocess.run(f"{sys.executable} save.py {SAVES // 2}; {CHECK}", shell=True, cwd=folder, check=True)

    folders, began = [saver(parent, SAVES) for _ in range(JOBS)], time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(work, folders))
    return time.perf_counter() - began


def download(parent):
    web = {"start": f"{sys.executable} -m http.server --bind 127.0.0.1 $PORT"}
    keys = {"setup": "echo old > copy", "run": f"{sys.executable} get.py", "fault": "crash", "atomic": "copy"}
    folder = project(parent, keys | {"service": {"web": web}}, {"get.py": SLOW_CLIENT, "source": "x" * 27 * 8192})
    timing, criterion = actuated(folder)
    plain = criterion["trials"] * 2 / JOBS
    print(f"a download, {criterion['points']} crash points {timing.seconds:6.2f} s  a run each takes over {plain} s")


def main():
    if not shutil.which("strace"):
        sys.exit("The benchmark compares with strace; install it first.")
    compile_package()
    with tempfile.TemporaryDirectory() as parent:
        for name in sys.argv[1:] or ("gauntlets", "io_errors", "download"):
            globals()[name](parent)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"the largest process had {peak:.0f} MB (target: under 150)")


if __name__ == "__main__":
    main()
