import subprocess

import pytest

from support import commit, doubt, fractures, held, snapshot, write

FIRST = 'test "$1" = add && echo "$2" >> names || cut -d, -f1 names'
BREAKING = 'test "$1" = add && echo "1,$2" >> names || cut -s -d, -f2 names'
MIGRATING = 'test ! -e names || sed -i "/,/!s/^/1,/" names\n' + BREAKING
UPGRADE = {"setup": "sh book.sh add ada", "run": "sh book.sh list", "check": "grep -qx ada $CHAOS_STDOUT"}


@pytest.mark.parametrize("folder", [".", "apps/book"])
def test_an_upgrade_breaks_without_a_migration(folder, confinement, tmp_path, monkeypatch):
    write(f"{folder}/book.sh", FIRST)
    commit("v1")
    write(f"{folder}/book.sh", BREAKING)
    commit("v2")
    monkeypatch.chdir(folder)
    keys, before = UPGRADE | {"fault": {"kind": "upgrade", "from": "v1"}}, snapshot(tmp_path)
    [fracture] = fractures(keys)
    assert (fracture.cause, fracture.trace[0]) == ("no-migration", "`setup` runs in v1, and leaves names")
    assert snapshot(tmp_path) == before
    assert "the same files as today" in doubt(keys, fault="upgrade")
    assert "git cannot give" in doubt(keys, fault={"kind": "upgrade", "from": "--v0"})
    write("book.sh", MIGRATING)
    assert held(keys, fault={"kind": "upgrade", "from": ["v1", "v2"]}).trials == 2


def test_the_earlier_code_is_tangled_where_only_the_note_was_committed():
    write("book.org", f"#+begin_src sh :tangle book.sh\n{FIRST}\n#+end_src\n")
    commit("v1")
    write("book.sh", BREAKING)
    assert fractures(UPGRADE, fault="upgrade")[0].cause == "no-migration"


def test_a_service_must_start_on_the_earlier_data():
    service = {"init": "cp version data", "start": "cmp version data && sleep 600", "ready": "cmp version data"}
    write("version", "1")
    commit("v1")
    write("version", "2")
    [fracture] = fractures({"setup": "true", "run": "true", "service": {"db": service}, "fault": "upgrade"})
    assert fracture.observed == "the service db exits with 1"


def test_what_the_earlier_setup_builds_is_not_taken_for_data():
    write("book.sh", FIRST)
    commit("v1")
    write("book.sh", BREAKING)
    build = "{ echo '#!/bin/sh'; cat book.sh; } > book && chmod +x book"
    assert fractures(UPGRADE, setup=f"{build} && ./book add ada", run="./book list", fault="upgrade")


def test_a_program_that_git_does_not_track_is_the_same_in_both_versions():
    write(".gitignore", "built")
    write("book.sh", FIRST)
    commit("v1")
    write("built", write("book.sh", BREAKING).read_text())
    keys = UPGRADE | {"setup": "sh built add ada", "run": "sh built list", "fault": "upgrade"}
    assert "neither `setup` nor `run` opens a file that differs (book.sh)" in doubt(keys)


def test_run_must_not_call_a_copy_of_the_earlier_script():
    write("book.sh", FIRST)
    commit("v1")
    write("book.sh", MIGRATING)
    keys = UPGRADE | {"setup": "cp book.sh copy && sh copy add ada", "run": "sh copy list", "fault": "upgrade"}
    assert "the earlier code that `setup` has copied (copy)" in doubt(keys)
    held(keys, run="cp book.sh copy && sh copy list")


@pytest.mark.parametrize("changed", ["seeds/1", "seeds/2"])
def test_an_unchanged_program_may_meet_data_that_has_changed(changed):
    write("seeds/1", "ada\n")
    commit("v1")
    write(changed, "ada\ngrace\n")
    subprocess.run(["git", "add", "-A"], check=True)
    held(UPGRADE, setup="cat seeds/* > names", run="cat names", fault="upgrade")
