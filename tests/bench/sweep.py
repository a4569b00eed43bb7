"""The sweep benchmark: every crash point of 100 atomic saves, by org-chaos and by a loop around strace."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from timing import JOBS, Timing, actuated, compile_package, median, project, timed

SAVES, ROUNDS, TARGET, TARGET_OVER_FLOOR = 100, 15, 20, 1.25

PROGRAM = """\
import json, os, sys

for number in range(1, int(sys.argv[1]) + 1):
    with open("state.tmp", "w") as file:
        file.write(json.dumps({"count": number}))
        file.flush()
        os.fsync(file.fileno())
    os.replace("state.tmp", "state.json")
"""
SETUP = """echo '{"count": 0}' > state.json"""
CHECK = """grep -q '^{"count": [0-9]*}$' state.json"""
SAVE = [sys.executable, "save.py", str(SAVES)]


def saver(parent, saves=SAVES):
    keys = {"setup": SETUP, "run": f"{sys.executable} save.py {saves}", "fault": "crash", "check": CHECK}
    return project(parent, keys, {"save.py": PROGRAM})


def by_org_chaos(parent):
    timing, criterion = actuated(saver(parent))
    assert (criterion["points"], criterion["trials"]) == (4 * SAVES + 1, 3 * SAVES + 1), criterion
    return timing


def floor(parent):
    """One plain run, and the check once for each distinct state. No state is made, and nothing is reported."""
    folder = saver(parent)
    run, _ = timed(SAVE, cwd=folder)
    began = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda _: subprocess.run(CHECK, shell=True, cwd=folder, check=True), range(3 * SAVES + 1)))
    return Timing(run.seconds + time.perf_counter() - began, 0)


def strace_points(parent):
    """Each call on the state's files, as strace counts it: its name, and which call of that name it is."""
    folder, counts, points = saver(parent), {}, []
    calls = "openat,write,fsync,?rename,?renameat"
    subprocess.run(["strace", "-y", "-e", calls, "-o", "log", *SAVE], cwd=folder, check=True)
    for line in (folder / "log").read_text().splitlines():
        name = line.partition("(")[0]
        counts[name] = counts.get(name, 0) + 1
        points += [(name, counts[name])] if "state.tmp" in line else []
    return points


def by_strace(parent, points, action):
    def trial(point):
        folder, (call, number) = saver(parent), point
        subprocess.run(SETUP, shell=True, cwd=folder, check=True)
        strace = ["strace", "-f", "-o", os.devnull, "-e", call, "-e", f"inject={call}:{action}:when={number}"]
        assert subprocess.run([*strace, *SAVE], cwd=folder, stderr=subprocess.DEVNULL).returncode, "it was not struck"
        subprocess.run(CHECK, shell=True, cwd=folder, check=True)
        shutil.rmtree(folder)

    began = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(trial, points))
    return time.perf_counter() - began


def main():
    if not shutil.which("strace"):
        sys.exit("The benchmark compares with strace; install it first.")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    compile_package()
    with tempfile.TemporaryDirectory() as parent:
        rounds = [(by_org_chaos(parent), floor(parent)) for _ in range(ROUNDS)]
        theirs = by_strace(parent, strace_points(parent), "signal=KILL")
    ours, least = (median(side).seconds for side in zip(*rounds, strict=True))
    print(f"{4 * SAVES + 1} points, {3 * SAVES + 1} distinct states, {JOBS} jobs; medians of {ROUNDS}")
    print(f"org-chaos actuate {ours:6.2f} s")
    print(f"strace loop       {theirs:6.2f} s  {theirs / ours:5.1f} times slower (target: at least {TARGET})")
    print(f"the floor         {least:6.2f} s  ours is {ours / least:.2f} times that (target: {TARGET_OVER_FLOOR})")


if __name__ == "__main__":
    main()
