"""The sweep benchmark: every crash point of 100 atomic saves, by org-chaos and by a loop around strace."""

import compileall
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import org_chaos

JOBS, SAVES, ROUNDS, TARGET = 2, 100, 5, 15

PROGRAM = f"""\
import json, os

for number in range(1, {SAVES + 1}):
    with open("state.tmp", "w") as file:
        file.write(json.dumps({{"count": number}}))
        file.flush()
        os.fsync(file.fileno())
    os.replace("state.tmp", "state.json")
"""
SETUP = """echo '{"count": 0}' > state.json"""
CHECK = """grep -q '^{"count": [0-9]*}$' state.json"""
NOTE = f"""\
* Sweep :BUILD:
:PROPERTIES:
:PROJECT_PATH: .
:END:
** TODO The state is always whole
#+begin_src chaos
setup = {json.dumps(SETUP)}
run   = {json.dumps(f"{sys.executable} save.py")}
fault = "crash"
check = {json.dumps(CHECK)}
#+end_src
"""


def project(parent):
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / "save.py").write_text(PROGRAM)
    return folder


def by_org_chaos(parent):
    folder = project(parent)
    (folder / "note.org").write_text(NOTE)
    command = [Path(sys.executable).with_name("org-chaos"), "actuate", "note.org", "--json", "--jobs", str(JOBS)]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    seconds = time.perf_counter() - began
    criterion = json.loads(done.stdout)["projects"][0]["criteria"][0]
    assert (criterion["verdict"], criterion["trials"]) == ("held", 3 * SAVES + 1), criterion
    return seconds, criterion


def strace_points(parent):
    """Each call on the state's files, as strace counts it: its name, and which call of that name it is."""
    folder, counts, points = project(parent), {}, []
    calls = "openat,write,fsync,?rename,?renameat"
    subprocess.run(["strace", "-y", "-e", calls, "-o", "log", sys.executable, "save.py"], cwd=folder, check=True)
    for line in (folder / "log").read_text().splitlines():
        name = line.partition("(")[0]
        counts[name] = counts.get(name, 0) + 1
        points += [(name, counts[name])] if "state.tmp" in line else []
    return points


def by_strace(parent):
    def trial(point):
        folder, (call, number) = project(parent), point
        subprocess.run(SETUP, shell=True, cwd=folder, check=True)
        strace = ["strace", "-f", "-o", os.devnull, "-e", call, "-e", f"inject={call}:signal=KILL:when={number}"]
        assert subprocess.run([*strace, sys.executable, "save.py"], cwd=folder).returncode != 0, "it was not killed"
        subprocess.run(CHECK, shell=True, cwd=folder, check=True)
        shutil.rmtree(folder)

    points = strace_points(parent)
    assert len(points) == 4 * SAVES
    began = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(trial, points))
    return time.perf_counter() - began


def main():
    if not shutil.which("strace"):
        sys.exit("The benchmark compares with strace; install it first.")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    compileall.compile_dir(Path(org_chaos.__file__).parent, quiet=1)  # As any installer does.
    with tempfile.TemporaryDirectory() as parent:
        rounds = [by_org_chaos(parent) for _ in range(ROUNDS)]
        theirs = by_strace(parent)
    times, criterion = sorted(seconds for seconds, _ in rounds), rounds[0][1]
    ours = statistics.median(times)
    print(f"{criterion['points']} points, {criterion['trials']} distinct states, {JOBS} jobs")
    print(f"strace loop        {theirs:6.2f} s")
    print(f"org-chaos actuate  {ours:6.2f} s  (whole process; median of {ROUNDS}, {times[0]:.2f} to {times[-1]:.2f})")
    print(f"ratio              {theirs / ours:6.1f}    (target: at least {TARGET})")


if __name__ == "__main__":
    main()
