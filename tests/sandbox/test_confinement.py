"""No harm to the user's files, with either confinement. Every target here is one that the test itself set up."""

import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from org_chaos.sandbox import landlock
from support import BY_RENAME, doubt, held, needs, note, org_chaos, snapshot, unavailable, verdict, write

pytestmark = pytest.mark.usefixtures("confinement")


@pytest.mark.parametrize("fault", ["none", "crash"])
def test_nothing_outside_the_trial_can_be_changed(fault, outside, tmp_path):
    precious = write(outside / "precious", "keep")
    write("own", "keep")
    os.symlink(precious, "link")
    before = snapshot(outside), snapshot(tmp_path), precious.stat().st_mtime_ns
    attempts = [
        f"{verb} {path}"
        for verb in ("echo x >", "chmod 0", "touch", "rm")
        for path in (precious, "link", tmp_path / "own")
    ]
    held(BY_RENAME, fault=fault, run="; ".join([*attempts, f"mkdir {outside}/new", BY_RENAME["run"]]))
    assert (snapshot(outside), snapshot(tmp_path), precious.stat().st_mtime_ns) == before


SET_ATTRIBUTES = """
import ctypes, struct, sys
NO_DUMP = struct.pack("Q16x", 0x80)
ctypes.CDLL(None).syscall(469, -100, sys.argv[1].encode(), NO_DUMP, ctypes.c_size_t(len(NO_DUMP)), 0)  # file_setattr
"""


@pytest.mark.parametrize("fault", ["none", "crash"])
def test_the_flags_of_an_outside_file_can_be_read_but_not_set(fault, outside):
    needs("chattr", "lsattr")
    precious, look = write(outside / "precious", "keep"), ["lsattr", "-dv", outside, outside / "precious"]
    if subprocess.run(look, capture_output=True).returncode:
        unavailable("needs a file system with flags and generations")
    write("set.py", SET_ATTRIBUTES)
    before = subprocess.check_output(look)
    attempts = f"chattr +A {precious} {outside}; chattr -v 7 {precious}; python3 -S set.py {precious}"
    allowed = f"lsattr {precious} && touch g && chattr +d g"
    held(BY_RENAME, fault=fault, run=f"{attempts}; {allowed} && {BY_RENAME['run']}")
    assert subprocess.check_output(look) == before


def with_links(outside, test):
    for name in ("file", "folder/old", "further/old", "elsewhere/old"):
        write(outside / name, "keep")
    os.symlink(outside / "further", outside / "folder/on")
    os.mkdir("project")
    for name, target in {"file": "file", "folder": "folder", "dangling": "elsewhere/new"}.items():
        os.symlink(os.path.relpath(outside / target, "project"), f"project/{name}")
    return note({"TODO A": {"run": "true", "fault": "none"}}, "project/note.org", drawer=f":TEST: {test}\n")


def test_with_no_write_the_tests_change_nothing_through_a_link(outside):
    paths = ("file", "folder/old", "folder/new", "folder/on/old", "dangling")
    attempts = "; ".join(f"{verb} {path}" for verb in ("echo x >", "chmod 600", "rm") for path in paths)
    path, before = (
        with_links(outside, f"grep -q keep file || exit; {attempts}; touch own && rm $(mktemp)"),
        snapshot(outside),
    )
    assert org_chaos("actuate", "--no-write", path).returncode == 0
    assert snapshot(outside) == before


def test_tests_that_must_write_through_a_link_get_a_copy_or_are_told_why_not(outside, confinement):
    path = with_links(outside, "echo x > folder/old && grep -qx x folder/old")
    done = org_chaos("actuate", "--no-write", path)
    assert done.returncode == {"bubblewrap": 0, "landlock": 3}[confinement]
    assert ("links could not write to" in done.stdout) == (confinement == "landlock")
    assert org_chaos("actuate", path).returncode == 0
    assert (outside / "folder/old").read_text() == "x\n"


def test_a_link_to_a_folder_above_the_project_is_read_only():
    precious = write("precious", "keep")
    path = note({"TODO A": BY_RENAME}, "project/note.org", drawer=":TEST: ! touch up/precious && touch own\n")
    os.symlink("..", "project/up")
    before = precious.stat().st_mtime_ns
    assert org_chaos("actuate", "--no-write", path).returncode == 0
    assert precious.stat().st_mtime_ns == before


def test_a_writable_path_can_be_written(outside):
    held({"run": f"echo x > {outside}/log", "fault": "none", "writable": [str(outside)]})
    assert (outside / "log").read_text() == "x\n"


@pytest.fixture
def in_shared_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.parametrize("writable", ["{}", "/dev/shm"])
def test_a_writable_path_in_shared_memory_is_not_cleared_between_trials(writable, in_shared_memory):
    write(in_shared_memory / "precious", "keep")
    run = f"echo x > {in_shared_memory}/log; {BY_RENAME['run']}"
    held(BY_RENAME, run=run, writable=[writable.format(in_shared_memory)])
    assert sorted(os.listdir(in_shared_memory)) == ["log", "precious"]


def test_the_project_and_the_scratch_folder_can_be_in_shared_memory(in_shared_memory, monkeypatch):
    monkeypatch.chdir(write(in_shared_memory / "project/own", "keep").parent)
    monkeypatch.setattr("tempfile.tempdir", str(in_shared_memory))
    held(BY_RENAME, run=f"test -s own && {BY_RENAME['run']}")
    assert list(snapshot(in_shared_memory)) == ["project/own"]


def test_a_writable_path_must_exist(outside):
    assert "does not exist" in doubt({"run": "true", "fault": "none", "writable": [f"{outside}/none"]})


def test_the_environment_is_scrubbed_and_env_adds_to_it(monkeypatch):
    monkeypatch.setenv("PRIVATE", "mine")
    run = f'test -z "$PRIVATE" && test "$LENT" = "mine $" && test "$HOME" != {os.environ["HOME"]}'
    run += ' && touch ~/a "$TMPDIR/b"'
    held({"run": run, "fault": "none", "env": {"LENT": "${PRIVATE} $$"}})


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX], ids=["tcp", "unix"])
def test_a_server_of_the_users_is_reached_only_with_network(family, outside):
    with socket.socket(family) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(outside / "s"))
        server.listen()
        write("call.py", f"import socket; socket.socket({int(family)}).connect({server.getsockname()!r})")
        keys = {"run": "python3 call.py", "fault": "none"}
        assert (verdict(keys).name, verdict(keys, network=True).name) == ("fractured", "held")


def test_a_trial_can_talk_to_itself():
    write(
        "talk.py",
        "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())",
    )
    held({"run": "python3 talk.py", "fault": "none"})


def test_a_detached_process_does_not_outlive_its_trial():
    marker = f"sleep 3{os.getpid()}"
    held({"run": f"setsid sh -c 'trap \"\" TERM HUP; {marker}' &", "fault": "none"})
    assert not [p for p in psutil.process_iter(["cmdline"]) if marker in " ".join(p.info["cmdline"] or ())]


def test_a_process_of_the_users_cannot_be_signalled(confinement, outside):
    if confinement == "landlock" and landlock.version() < 6:
        unavailable("needs the Landlock of Linux 6.12")
    with subprocess.Popen(["sleep", "60"]) as bystander:
        try:
            verdict({"run": f"kill -9 {bystander.pid} 2> {outside}/error", "fault": "none", "writable": [str(outside)]})
        finally:
            bystander.terminate()
    assert bystander.returncode == -signal.SIGTERM  # An earlier SIGKILL would have won.
    refusal = {"bubblewrap": "No such process", "landlock": "Operation not permitted"}[confinement]
    assert refusal in (outside / "error").read_text()


def test_files_that_their_owner_is_locked_out_of_are_recorded_and_undone():
    run = "mkdir -p d/e && echo x > d/e/x && chmod 0 d/e/x d/e && chmod 500 d && " + BY_RENAME["run"]
    assert held(BY_RENAME, run=run, recover="chmod -R u+rwx . && ! test -e was_here && touch was_here").trials > 8


def test_tmpdir_is_another_file_system():
    assert verdict(BY_RENAME, run='echo new > "$TMPDIR/g" && mv "$TMPDIR/g" f').name == "fractured"


def test_hard_links_in_the_project_stay_links():
    os.link(write("f", "old"), "backup")
    held({"run": "echo new > f", "fault": ["none", "crash"], "check": "cmp f backup && test $CHAOS_EXIT != 0 -o -s f"})


def test_a_file_outside_the_trial_cannot_be_atomic(outside):
    run = f"echo x > log; echo new > {outside}/f"
    assert "only the trial's own" in doubt(BY_RENAME, run=run, writable=[str(outside)], atomic=[f"{outside}/f"])
