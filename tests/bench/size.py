"""What size costs: a large environment, a large data file, and ten times the points. Each is beside the small case."""

import os
import sys
import tempfile

from sweep import saver
from timing import actuated, compile_package, median, project

ROUNDS, FILES, DATA = 3, 20_000, 200 * 2**20

PATCH = """
import os, sys

for number in range(int(sys.argv[1])):
    data = os.open("data", os.O_WRONLY)
    os.pwrite(data, b"%04d" % number, number * 7919 * 512 % os.fstat(data).st_size)
    os.close(data)
"""
PEAK = "grep VmHWM /proc/$PPID/status >> {}/peak; "


def seconds(folder, rounds=ROUNDS):
    return median(actuated(folder)[0] for _ in range(rounds)).seconds


def environment(parent):
    bare, laden = saver(parent), saver(parent)
    for number in range(FILES):
        path = laden / f".venv/lib/package{number // 20}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"pass\n" * 400)
    (laden / ".venv/pyvenv.cfg").touch()
    without, with_it = seconds(bare), seconds(laden)
    print(f"the sweep with a {FILES:,}-file .venv: {with_it:.2f} s, without {without:.2f} s", end="")
    print(f"  {with_it / without:.2f} times (target: at most 1.5)")


def data_file(parent):
    def each_point(size):
        times = []
        for writes in (100, 1100):
            keys = {"run": f"{sys.executable} patch.py {writes}", "fault": "crash", "check": "test -s data"}
            folder = project(parent, keys, {"patch.py": PATCH})
            (folder / "data").write_bytes(os.urandom(size))
            times.append(seconds(folder))
        return times[1] - times[0], times[0]

    (large, fixed), (small, _) = each_point(DATA), each_point(2**20)
    print(f"a further point in a 200 MB file: {large:.1f} ms, in a 1 MB one {small:.1f} ms; 100 take {fixed:.1f} s")


def points(parent):
    def measured(saves):
        folder = saver(parent, saves)
        time, note = seconds(folder, 1), folder / "note.org"
        with tempfile.TemporaryDirectory() as outside:
            text = note.read_text().replace(
                "fault =", f'writable = "{outside}"\nrecover = "{PEAK.format(outside)}"\nfault ='
            )
            note.write_text(text)
            actuated(folder)
            with open(f"{outside}/peak") as file:
                return time, max(int(line.split()[1]) for line in file) / 1024

    (few, little), (many, much) = measured(250), measured(2500)
    print(f"10,001 points: {many:.1f} s, 1,001 points {few:.1f} s  {many / few:.1f} times (target: about 10)")
    print(f"peak memory of the largest worker: {much:.0f} MB and {little:.0f} MB")


def main():
    compile_package()
    with tempfile.TemporaryDirectory() as parent:
        environment(parent)
        data_file(parent)
        points(parent)


if __name__ == "__main__":
    main()
