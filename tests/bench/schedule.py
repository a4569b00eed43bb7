"""The scheduler beside luck, and a trial with PostgreSQL beside the same steps by hand."""

import glob
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from timing import ORG_CHAOS, compile_package, project, timed

ROUNDS, TRIES, TARGET = 5, 300, 1.3

# Like a web request, it does other work first, and that takes its own time in each copy.
COUNTER = """\
import os, random, socket, time
link = socket.create_connection(("127.0.0.1", int(os.environ["REDIS_PORT"]))).makefile("rwb")
def ask(*words):
    link.write(b"*%d\\r\\n" % len(words) + b"".join(b"$%d\\r\\n%s\\r\\n" % (len(word), word) for word in words))
    link.flush()
    return link.readline() if link.readline().startswith(b"$") else b""
time.sleep(random.random() * float(os.environ["SPREAD"]))
ask(b"SET", b"hits", b"%d" % (int(ask(b"GET", b"hits")) + 1))
"""
HITS = {
    "setup": "redis-cli -p $REDIS_PORT set hits 0",
    "run": f"{sys.executable} -S counter.py",
    "check": 'test "$(redis-cli -p $REDIS_PORT get hits)" = 2',
    "fault": "race",
    "service": {"redis": {"start": "exec redis-server --bind 127.0.0.1 --port $PORT --save ''"}},
}

NOT_ROOT = "unshare --user " * (os.geteuid() == 0)
SQL = "psql -XAtq -v ON_ERROR_STOP=1 -h 127.0.0.1 -p $DB_PORT -U app postgres"
DATABASE = {
    "init": f"{NOT_ROOT}initdb -D data -U app -A trust --no-sync --wal-segsize=1 && "
    f"echo 'CREATE TABLE t (n int)' | {NOT_ROOT}postgres --single -F -D data postgres",
    "start": f"exec {NOT_ROOT}postgres -F -D data -p $PORT -h 127.0.0.1 -k '' -c shared_buffers=4MB",
    "ready": "pg_isready -h 127.0.0.1 -p $PORT",
}
CHECK = f"test $({SQL} -c 'SELECT count(*) % 2 FROM t') = 0"


def inserts(count):
    return SQL + " -c 'INSERT INTO t VALUES (1), (2)'" * count


def sh(command, env, **options):
    return subprocess.run(command, shell=True, env=env, capture_output=True, **options).returncode


def attacked(folder):
    command = f"{ORG_CHAOS} actuate note.org --json --no-write --jobs 1 || test $? = 1"
    timing, output = timed(["sh", "-c", command], cwd=folder)
    return timing.seconds, json.loads(output)["projects"][0]["criteria"][0]


@contextmanager
def served(start, ready, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    env = os.environ | dict.fromkeys(("PORT", "REDIS_PORT", "DB_PORT"), port)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(start, shell=True, cwd=folder, env=env, **quiet) as server:
        try:
            while sh(ready, env):
                assert server.poll() is None, "the server has died"
                time.sleep(0.005)
            yield env
        finally:
            server.send_signal(signal.SIGQUIT)  # PostgreSQL's immediate stop.


def lost_update(parent, spread):
    folder = project(parent, HITS | {"env": {"SPREAD": str(spread)}}, {"counter.py": COUNTER})
    runs = [attacked(folder) for _ in range(ROUNDS)]
    assert {criterion["verdict"] for _, criterion in runs} == {"fractured"}
    with served(HITS["service"]["redis"]["start"], "redis-cli -p $PORT ping", folder) as env:
        began, script = time.perf_counter(), "{setup}; {run} & {run}; wait; {check}".format(**HITS)
        lost = sum(bool(sh(script, env | {"SPREAD": str(spread)}, cwd=folder)) for _ in range(TRIES))
        spent = time.perf_counter() - began
    seconds, trials = statistics.median(run[0] for run in runs), max(run[1]["trials"] for run in runs)
    luck = f"one run in {TRIES / lost:.1f}, or {spent / lost:.2f} s" if lost else f"never in {TRIES} runs"
    print(f"copies up to {spread * 1000:3.0f} ms apart: race {trials} trials, {seconds:.2f} s; unscheduled {luck}")


def trial_cost(parent):
    """The cost of one more trial, so that `init` and start-up drop out."""

    def sweep(count):
        keys = {"run": inserts(count), "check": CHECK, "trust_check": True, "service": {"db": DATABASE}}
        seconds, criterion = attacked(project(parent, keys | {"fault": {"kind": "reset", "request": "INSERT"}}))
        assert (criterion["verdict"], criterion["trials"]) == ("held", count), criterion
        return seconds

    def by_hand():
        copy = shutil.copytree(initialised, f"{tempfile.mkdtemp(dir=parent)}/copy")
        began = time.perf_counter()
        with served(DATABASE["start"], DATABASE["ready"], copy) as env:
            assert not sh(inserts(count // 2), env)
            assert not sh(CHECK, env)
        return time.perf_counter() - began

    count, initialised = 30, tempfile.mkdtemp(dir=parent)
    assert not sh(DATABASE["init"], os.environ, cwd=initialised)
    rounds = [
        ((sweep(count + 2) - sweep(2)) / count, statistics.median(by_hand() for _ in range(5))) for _ in range(ROUNDS)
    ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"a trial with PostgreSQL {ours:.3f} s, by hand {theirs:.3f} s: {ours / theirs:.2f} times (target: {TARGET})")


def main():
    compile_package()
    os.environ["PATH"] = os.pathsep.join([*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
    print(f"1 job; medians of {ROUNDS}")
    with tempfile.TemporaryDirectory() as parent:
        for spread in (0, 0.1):
            lost_update(parent, spread)
        trial_cost(parent)


if __name__ == "__main__":
    main()
