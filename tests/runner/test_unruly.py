"""Unruly programs get a true verdict, or a refusal that names a limit. The user's files stay as they are."""

import os

import psutil
import pytest

from org_chaos.core.limits import MAX_NESTING, MAX_POINTS
from org_chaos.engine.baseline import LONG_RUN
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.engine.engine import explore
from org_chaos.engine.options import Options
from org_chaos.pipeline.settings import Settings
from org_chaos.sandbox.lending import LARGE
from org_chaos.spec.validate import build
from support import BY_RENAME, IN_PLACE, doubt, fractures, held, org_chaos, snapshot, write

TAG = f"600.{os.getpid()}"
MISCHIEF = {
    "forks and detaches": f"(setsid env -i sh -c 'sleep {TAG} & sleep {TAG}' > /dev/null 2>&1 &)",
    "leaves unreadable files": "mkdir -p d/e && echo x > d/e/x && chmod 0 d/e/x d/e d",
    "leaves a FIFO": "mkfifo pipe",
    "leaves links that point outside": "ln -s $OUTSIDE out; ln -s $OUTSIDE/precious one; echo x > one; rm -rf out/*",
    "writes to the real project": "echo x > $REAL/mine; rm $REAL/mine; chmod 0 $REAL/mine",
    "signals its parent": "kill -USR1 $PPID; kill $PPID; kill -STOP $PPID",
    "names a file in no encoding": "touch \"$(printf 'a\\377\\nb')\"",
}


@pytest.fixture
def untouched(tmp_path, outside, tmp_path_factory, monkeypatch):
    """The variables through which a program can find the user's files."""
    write("mine", "kept")
    (outside / "precious").write_text("kept")
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    before = snapshot(tmp_path), snapshot(outside)
    yield {"env": {"OUTSIDE": str(outside), "REAL": str(tmp_path)}}
    assert (snapshot(tmp_path), snapshot(outside)) == before
    assert not list(scratch.iterdir())
    assert not [process for process in psutil.process_iter(["cmdline"]) if TAG in (process.info["cmdline"] or ())]


@pytest.mark.parametrize("mischief", MISCHIEF.values(), ids=MISCHIEF)
def test_mischief_does_not_change_the_verdict(mischief, confinement, untouched):
    keys = untouched | {"run": f"{{ {mischief}; }} 2> /dev/null; {IN_PLACE['run']}"}
    assert fractures(IN_PLACE | keys)[0].cause == "rewrite-in-place"
    held(BY_RENAME | keys, run=keys["run"].replace(IN_PLACE["run"], BY_RENAME["run"]))


def test_one_that_removes_its_own_folder(confinement, untouched):
    keys = {"run": 'echo saved > ~/result; chmod -R u+w .; rm -rf "$PWD"; true', "fault": "crash"}
    assert fractures(keys, check="test -e ~/result -a $CHAOS_EXIT = 0 || test -e mine")
    held(keys, check="test -e mine || grep -q saved ~/result")


def test_one_that_kills_its_worker_leaves_no_process(confinement, untouched):
    assert "worker of org-chaos died" in doubt(BY_RENAME, run=f"sleep {TAG} & sleep 0.1; kill -9 $PPID; wait")


@pytest.mark.parametrize("make", ["mkfifo", "mkdir", "ln -s $OUTSIDE/precious"])
def test_a_check_that_replaces_the_saved_output_does_not_spoil_the_next(make, untouched, outside):
    check = f"test -f $CHAOS_STDOUT -a ! -L $CHAOS_STDOUT && rm $CHAOS_STDOUT && {make} $CHAOS_STDOUT && test -s f"
    held(BY_RENAME | untouched, run=f"echo saving; {BY_RENAME['run']}", check=check, writable=[str(outside)])


def test_a_child_that_is_cut_off_is_named_as_not_tried(untouched):
    assert f"sleep {TAG}" in " ".join(held(BY_RENAME, run=f"{BY_RENAME['run']}; sleep {TAG} &", sample=1).gaps)


def test_one_that_ignores_signals_hangs(untouched):
    # The signal ends the child. A parent that outlives it waits for good.
    run = f"env --default-signal=TERM sh -c '{BY_RENAME['run']}' || sleep {TAG}"
    fault = {"kind": "interrupt", "path": "g", "signals": "TERM"}
    held(BY_RENAME, run=run, fault=fault)
    (fracture,) = fractures(BY_RENAME, run=f"trap '' TERM; {run}", fault=fault | {"at": 2}, timeout=1)
    assert "`run` has not ended after 1 s" in fracture.observed


@pytest.mark.parametrize(
    ("run", "fault", "limit"),
    [
        ("yes", "none", "limit of 64 MB of output"),
        ("while :; do fallocate -l 100M f$((n += 1)); sleep 0.01; done", "none", "limit of 2 GB on the size"),
        ("exec 3> f; rm f; fallocate -l 2100M /dev/fd/3; sleep 9", "none", "limit of 2 GB on the size"),
        ("truncate -s 1T f", "crash", "limit of 4 GB on the size of one file"),
        ("while mkdir d; do cd d; done", "crash", f"limit of {MAX_NESTING} levels"),
        ("python3 -S -c \"import os; [(os.mkdir('d'), os.chdir('d')) for _ in range(5000)]\"", "none", "levels"),
    ],
)
def test_a_refusal_names_its_limit_and_spoils_no_later_experiment(run, fault, limit, untouched, tmp_path):
    with Settings(jobs=1).pool(tmp_path, (), []) as lab:
        refused, later = (
            explore(lab, build(keys, 1, CATALOGUE, pytest.fail), Options())
            for keys in ({"run": run, "fault": fault, "timeout": 120}, BY_RENAME)
        )
    assert limit in refused.reason
    assert later.name == "held"


def test_too_many_calls_are_refused_and_a_long_run_is_recorded_to_its_end(untouched):
    writes = "echo old > f; dd if=/dev/zero of=log bs=1 count={} 2> /dev/null; echo new > f"
    keys = {"setup": "echo old > f", "fault": {"kind": "crash", "path": "f"}, "check": "test -s f"}
    assert f"limit of {MAX_POINTS:,} file operations" in doubt(keys, run=writes.format(10 * MAX_POINTS))
    late = fractures(keys, run=writes.format(LONG_RUN + 1), fault=keys["fault"] | {"at": 4})[0]
    assert late.cause == "rewrite-in-place"


@pytest.mark.parametrize("confinement", ["landlock"], indirect=True)  # Where a trial can inspect its worker.
def test_a_large_file_is_not_read_whole_at_each_point(confinement, outside):
    with open("data", "wb") as file:
        file.truncate(size := 32 * 2**20)
    save = (
        "for n in range(1, 41):\n fd = os.open('data', 1); os.pwrite(fd, b'x', n * 99999); os.fsync(fd); os.close(fd)"
    )
    write("save.py", f"import os\n{save}")
    keys = {"run": "python3 -S save.py", "check": f"grep rchar /proc/$PPID/io > {outside}/io; test -s data"}
    evidence = held(keys, fault=["crash", "power-loss", {"kind": "io-error", "errors": "EIO"}], sample=20, jobs=1,
                    writable=[str(outside)], trust_check=True)  # fmt: skip
    assert evidence.trials > 60
    assert int((outside / "io").read_text().split()[1]) < 10 * size


@pytest.fixture
def environment(tmp_path):
    write(".venv/pyvenv.cfg", "")
    for number in range(LARGE + 1):
        write(f".venv/lib/{number}", "old")
    before = snapshot(tmp_path)
    yield
    assert snapshot(tmp_path) == before


def test_a_large_environment_is_lent(confinement, environment):
    inode = os.stat(".venv/lib/7").st_ino
    held(BY_RENAME, run=f"test $(stat -c %i .venv/lib/7) = {inode} && {BY_RENAME['run']}")


@pytest.mark.parametrize("silence", ["", "exec 2> /dev/null;"], ids=["by its complaint", "by its call"])
def test_it_is_copied_once_a_command_wants_to_change_it(silence, confinement, environment):
    keys = {"run": f"{silence} echo new > .venv/lib/7", "atomic": [".venv/lib/7"], "fault": "crash"}
    assert fractures(keys if silence else keys | {"setup": "echo older > .venv/lib/7"})[0].cause == "rewrite-in-place"


WITHOUT_SECCOMP = """
import errno, os, sys, pyseccomp

rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "seccomp")
rules.load()
os.execvp("org-chaos", sys.argv)
"""


def test_without_seccomp_what_needs_no_tap_still_runs(confinement, outside, monkeypatch):
    (outside / "org-chaos").write_text(
        f"#!/usr/bin/env python3\nimport os\nos.environ['PATH'] = {os.environ['PATH']!r}{WITHOUT_SECCOMP}"
    )
    (outside / "org-chaos").chmod(0o755)
    monkeypatch.setenv("PATH", f"{outside}:{os.environ['PATH']}")
    experiment = ("try", "--setup", "echo 1 > f", "--run", "cat f > g", "--check", "grep -q 1 g", "--fault")
    assert org_chaos(*experiment, "none").returncode == 0
    assert org_chaos(*experiment, '{ kind = "damage", path = "f" }').returncode == 1
    crash = org_chaos(*experiment, "crash")
    assert (crash.returncode, "does not allow seccomp" in crash.stdout) == (3, True)
    assert "no  seccomp" in org_chaos("doctor").stdout
