"""A worker is forked from a server, and must be as good as one that was started anew."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from org_chaos.runner import launch
from places import ROOT
from support import BY_RENAME, IN_PLACE, fractures, held, note, snapshot, write


def test_a_server_that_has_died_is_replaced():
    held(BY_RENAME)
    process = launch.fork_server().process
    process.kill()
    process.wait()
    fractures(IN_PLACE)


def test_trials_inherit_what_has_changed_since_the_server_started():
    held(BY_RENAME)
    umask, limits = os.umask(0o057), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (777, limits[1]))
    try:
        held({"run": "echo $(umask) $(ulimit -n) > f", "fault": "none", "check": "grep -qx '0057 777' f"})
    finally:
        os.umask(umask)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_trial_has_no_rights_no_blocked_signal_and_nothing_of_the_server(confinement):
    run = "exec > f; grep -E '^(CapEff|SigBlk)' /proc/self/status | tr -d '0\\t\\n'; ls /proc/self/fd | tr -d '\\n'"
    held({"run": run, "fault": "none", "check": "cat f; grep -qx SigBlk:CapEff:0123 f"})


@pytest.mark.parametrize("confinement", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("joins", [True, False], ids=["joined", "setns refused"])
def test_org_chaos_may_be_installed_in_the_project_that_the_copy_hides(confinement, joins, outside):
    shutil.copytree(ROOT / "py/org_chaos", "lib/org_chaos", ignore=shutil.ignore_patterns("*.cache"))
    write(outside / "precious", "kept")
    sloppy = f"echo x > {outside}/precious; rm -r lib; "
    path = note({"TODO Flawed": IN_PLACE, "TODO Correct": BY_RENAME | {"run": sloppy + BY_RENAME["run"]}})
    refusal = "f = s.SyscallFilter(s.ALLOW); f.add_rule(s.ERRNO(22), 'setns'); f.load()" * (not joins)
    code = f"import pyseccomp as s\n{refusal}\nfrom org_chaos.cli.main import main; main()"
    env = os.environ | {"PYTHONPATH": str(Path("lib").absolute())}
    done = subprocess.run([sys.executable, "-c", code, "actuate", path], env=env, capture_output=True, text=True)
    assert "TODO Flawed" in path.read_text() and "DONE Correct" in path.read_text(), done
    assert done.returncode == 1 and [content for content, _ in snapshot(outside).values()] == [b"kept"]


@pytest.mark.parametrize("confinement", ["bubblewrap"], indirect=True)
def test_process_1_of_the_sandbox_outlasts_what_programs_in_containers_do(confinement):
    is_inside = "grep -q 'while read' /proc/1/cmdline"
    held(BY_RENAME, run=f"{is_inside} && kill -INT 1 && echo log > /proc/1/fd/1 && {BY_RENAME['run']}")


def test_a_worker_finds_its_vdso_though_it_is_not_root_and_forbids_inspection():
    """That closes parts of its own /proc to it."""
    script = """
        import os
        from org_chaos.syscalls import kernel, wall_clock
        os.setuid(os.getuid() or 65534)
        kernel.forbid_inspection()
        assert wall_clock._patches()
    """
    subprocess.run([sys.executable, write("worker.py", script)], check=True)
