"""The idle proxy beside socat: bulk transfer, Redis round trips, and the memory that it takes."""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from org_chaos.core.verdict import Held
from org_chaos.pipeline.settings import Settings
from org_chaos.pipeline.single import try_keys

ROUNDS, TARGET = 5, 0.7

SOURCE = """
import os, socket

with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as listener:
    while True:
        with listener.accept()[0] as link:
            for _ in range(int(link.recv(99) or 0)):
                link.sendall(bytes(2**20))
"""

# It runs inside a trial, so both relays have the same servers, and the proxy is the one that any trial has.
CLIENT = f"""
import json, os, socket, subprocess, sys, time

def bulk(port, megabytes=1000):
    with socket.create_connection(("127.0.0.1", port)) as link:
        began, buffer, total = time.perf_counter(), bytearray(2**20), 0
        link.sendall(b"%d" % megabytes)
        while size := link.recv_into(buffer):
            total += size
    assert total == megabytes * 2**20
    return megabytes / (time.perf_counter() - began)

def round_trips(port):
    table = subprocess.check_output(f"redis-benchmark -p {{port}} -c 1 -n 30000 -t get --csv".split(), text=True)
    return float(table.splitlines()[-1].split('"')[3])

def peak():
    status = open(f"/proc/{{sys.argv[2]}}/status").read()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024

results = {{}}
bulk(int(os.environ["SOURCE_PORT"]), 10)
results["memory"] = [peak()]
for measure, name in ((bulk, "source"), (round_trips, "redis")):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    near, far = f"TCP-LISTEN:{{port}},bind=127.0.0.1,fork,reuseaddr", f"TCP:127.0.0.1:{{open(name).read().strip()}}"
    with subprocess.Popen(["socat", f"{{near}},nodelay", f"{{far}},nodelay"]) as socat:
        time.sleep(0.3)
        results[name] = [[measure(int(os.environ[name.upper() + "_PORT"])), measure(port)] for _ in range({ROUNDS})]
        socat.terminate()
    results["memory"].append(peak())
json.dump(results, open(sys.argv[1], "w"))
"""


def main():
    if missing := [name for name in ("socat", "redis-server", "redis-benchmark") if not shutil.which(name)]:
        sys.exit(f"The benchmark needs {missing[0]}; install it first.")
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as outside:
        Path(project, "source.py").write_text(SOURCE)
        Path(project, "client.py").write_text(CLIENT)
        services = {
            "source": {"start": f"echo $PORT > source; exec {sys.executable} source.py"},
            "redis": {"start": "echo $PORT > redis; exec redis-server --bind 127.0.0.1 --port $PORT --save ''"},
        }
        keys = {"run": f"{sys.executable} client.py {outside}/out $PPID", "fault": "none", "service": services}
        verdict = try_keys(keys | {"writable": [outside]}, Path(project), Settings(jobs=1))
        assert isinstance(verdict, Held), verdict
        results = json.loads(Path(outside, "out").read_text())
    print(f"{'':<24} {'org-chaos':>10} {'socat':>10}  ratio  (median of {ROUNDS}; target: at least {TARGET})")
    for name, label in (("source", "bulk transfer, MB/s"), ("redis", "Redis round trips a second")):
        ours, theirs = (statistics.median(side) for side in zip(*results[name], strict=True))
        print(f"{label:<27}{ours:8,.0f} {theirs:10,.0f} {ours / theirs:6.2f}")
    small, large, _ = results["memory"]
    print(f"peak memory of the worker: {small:.1f} MB after 10 MB carried, {large:.1f} MB after {ROUNDS * 1000:,} MB")


if __name__ == "__main__":
    main()
