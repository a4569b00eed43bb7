"""A trial must not change what a program does, and what the sandbox refuses is no fracture."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support import BY_RENAME, commit, doubt, fractures, held, write

NONE = {"fault": "none", "timeout": 60}


@pytest.mark.parametrize("launcher", ["{}", "python3 -S -c \"import os; os.system('{}')\""])
def test_a_missing_flush_is_not_hidden(launcher):
    write("save.py", "import os, sys; print('new', flush=bool(sys.argv[1:])); os.fsync(1)")
    run = launcher.format("python3 -S save.py {} > g && mv g f && sync .").format
    fractures(BY_RENAME, run=run(""), fault="power-loss")
    held(BY_RENAME, run=run("flush"), fault="power-loss")


def test_what_python_has_printed_is_known_after_a_kill(confinement):
    write("save.py", "import os; print('saved'); os.mkdir('d')")
    check = "test -e f && { test -d d || ! grep -q saved $CHAOS_STDOUT; }"
    fractures({"setup": "touch f", "run": "PYTHONPATH=src python3 -S save.py", "fault": "crash", "check": check})


def test_the_users_own_choice_of_buffering_stands():
    write("save.py", "import os; print('new'); os.fsync(1)")
    held(BY_RENAME, run="PYTHONUNBUFFERED=1 python3 -S save.py > g && mv g f && sync .", fault="power-loss")


@pytest.fixture(params=["/tmp", "/dev/shm"])
def machine_folder(request, monkeypatch):
    """A folder of the user's, directly in one of the machine's, and named as scratch folders are."""
    monkeypatch.setenv("ORG_CHAOS_SANDBOX", "bubblewrap")
    folder = Path(tempfile.mkdtemp(prefix="org-chaos-", dir=request.param))
    yield folder
    shutil.rmtree(folder)


def test_a_literal_temporary_folder_is_the_trials_own_and_is_attacked(machine_folder):
    file = f"{machine_folder}-new"
    keys = {"setup": f"echo old > {file}", "fault": "crash", "atomic": [file]}
    assert fractures(keys, run=f"echo new > {file}")[0].observed == f"{file} is empty"
    held(keys, run=f"echo new > {file}.g && mv {file}.g {file}", jobs=2)
    assert not list(machine_folder.parent.glob(f"{machine_folder.name}-*"))


@pytest.mark.parametrize("fault", ["none", "crash"])
def test_what_the_real_one_holds_is_read_and_only_a_copy_is_changed(machine_folder, fault):
    (file := machine_folder / "f").write_text("old\n")
    held({"run": f"cp {file} g", "fault": fault, "check": f"grep -q old {file}", "trust_check": True})
    check = f"grep -q old {file} && {{ test $CHAOS_EXIT != 0 || test $(grep -c new {file}) = 1; }}"
    held({"run": f"echo new >> {file}", "fault": fault, "check": check, "trust_check": True})
    assert file.read_text() == "old\n"


def test_no_sync_saves_what_is_in_shared_memory(monkeypatch):
    monkeypatch.setenv("ORG_CHAOS_SANDBOX", "bubblewrap")
    keys = {"fault": "power-loss", "check": "test $CHAOS_EXIT != 0 || grep -q new $F", "run": "echo new > $F; sync"}
    fractures(keys, env={"F": "/dev/shm/org-chaos-test"})
    held(keys, env={"F": "/tmp/org-chaos-test"})


def test_a_link_out_of_the_project_is_explained(confinement, outside):
    os.symlink(outside, "out")
    assert f"refuses a change of {outside}/f" in doubt(NONE, run="{ echo x > out/f; } 2> /dev/null")
    held(NONE, run="echo x > out/f", writable=[str(outside)])


def test_a_refusal_that_only_a_fault_leads_to_is_no_fracture(confinement, outside):
    run = f"cp f {outside}/early; echo new > g && mv g f || {{ echo x > {outside}/late/f; echo told; }}"
    (outside / "late").mkdir()
    keys = {"setup": "echo old > f", "run": run, "fault": "io-error"}
    assert f"{outside}/late/f" in doubt(keys, check=f"grep -q new f || test -e {outside}/late/f")
    fractures(keys, run=run.replace("/late/", "/"), check="grep -q new f")


def test_the_commit_of_a_git_worktree_is_explained(confinement, outside, tmp_path, monkeypatch):
    monkeypatch.chdir(outside)
    write("f", "x")
    commit("first")
    subprocess.run(["git", "worktree", "add", "-q", tmp_path / "tree"], check=True)
    monkeypatch.chdir(tmp_path / "tree")
    assert "git worktree" in doubt(NONE, run="git -c user.name=a -c user.email=a@b commit --allow-empty -m x")


def test_another_owner_is_explained(confinement):
    with tarfile.open("a.tar", "w") as archive:
        (member := tarfile.TarInfo("f")).uid = os.getuid() + 1
        archive.addfile(member)
    assert "another owner" in doubt(NONE, run="tar --same-owner -xf a.tar")
    held(NONE, run="tar --no-same-owner -xf a.tar")


def test_a_rename_from_tmpdir_is_explained(confinement):
    run = "python3 -S -c \"import os; open(g := os.environ['TMPDIR'] + '/g', 'w'); os.rename(g, 'f')\""
    assert "separate file systems" in doubt(NONE, run=run)


@pytest.mark.parametrize("made_by", ["setup", "user"])
def test_a_folder_is_as_old_in_every_trial(made_by):
    old = "mkdir d; touch -d '1 hour ago' d"
    if made_by == "user":
        subprocess.run(old, shell=True, check=True)
    run = "find d -maxdepth 0 -mmin +10; touch d/x; rm d/x; rmdir d; mkdir d"
    keys = {"setup": old if made_by == "setup" else "true", "fault": "io-error", "check": "grep -qx d $CHAOS_STDOUT"}
    assert held(keys, run=run).trials > 5


@pytest.mark.parametrize("fault", ["crash", "power-loss", ["io-error", "interrupt"]])
def test_a_file_that_is_known_by_its_inode_is_judged_by_plain_runs(fault):
    keys = {"setup": "echo a > log; stat -c %i log > pos", "fault": fault}
    check = "test -s pos && grep -q a $(find . -inum $(cat pos)) /dev/null"
    held(keys, run="mv log log.1 && echo b > log", check=check)
    fractures(keys, run="cp log log.1 && echo b > log && cat log.1 >> log", check=check)
