"""The suite benchmark: the whole gauntlet of published projects, beside their plain tests."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import JOBS, ORG_CHAOS, compile_package, median, timed

ROUNDS, TARGET, LEAST_SECONDS = 3, 5, 10
NEEDS = ("pytest==8.3.4", "pyyaml", "pyflakes==3.2.0", "click==8.1.7", "sh")
PROJECTS = {
    "tinydb==4.8.2": "tests",
    "autoflake==2.3.1": "test_autoflake.py",
    "python-dotenv==1.0.1": "tests/test_main.py -k 'not permission and not unauthorized and (set_key or unset)'",
    "diskcache==5.6.3": "tests/test_deque.py",
}
NOTE = "* Project\n:PROPERTIES:\n:BUILD: t\n:PROJECT_PATH: .\n:TEST: {}\n:END:\n"


def fetched(pip, wanted, folder):
    subprocess.run(
        [*pip, "download", "--no-deps", "--no-binary", wanted.split("=")[0], "-d", folder, wanted], check=True
    )
    subprocess.run(["tar", "xf", next(folder.glob("*.tar.gz"))], cwd=folder, check=True)
    return next(path for path in folder.iterdir() if path.is_dir())


def both(source, test):
    plain, attacked = (shutil.copytree(source, Path(tempfile.mkdtemp(dir=source.parent), "copy")) for _ in range(2))
    (attacked / "note.org").write_text(NOTE.format(test))
    command = f"{ORG_CHAOS} actuate note.org --json --jobs {JOBS} || test $? = 1"
    ours, output = timed(["sh", "-c", command], cwd=attacked)
    verdict = json.loads(output)["projects"][0]["criteria"][0]["verdict"]
    return timed(["sh", "-c", test], cwd=plain)[0], ours, verdict


def main():
    compile_package()
    print(f"{JOBS} jobs; medians of {ROUNDS}; target: {TARGET} times the tests, or {LEAST_SECONDS} s")
    with tempfile.TemporaryDirectory() as parent:
        subprocess.run([sys.executable, "-m", "venv", f"{parent}/venv"], check=True)
        pip = [f"{parent}/venv/bin/pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", *NEEDS], check=True)
        for wanted, tests in PROJECTS.items():
            source = fetched(pip, wanted, Path(parent, wanted))
            test = f"PYTHONPATH=.:src {parent}/venv/bin/python -m pytest -q -o addopts= -p no:cacheprovider {tests}"
            plains, gauntlets, verdicts = zip(*(both(source, test) for _ in range(ROUNDS)), strict=True)
            plain, ours = median(plains).seconds, median(gauntlets).seconds
            print(f"{wanted:22} tests {plain:5.2f} s  gauntlet {ours:5.2f} s  {ours / plain:4.1f} times  {verdicts[0]}")


if __name__ == "__main__":
    main()
