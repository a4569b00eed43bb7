"""What a result rests on. A result that is reused after a file that was read has changed is a false DONE."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from org_chaos import actuate, scan
from org_chaos.report.restore import verdict_from
from org_chaos.report.results import verdict_json
from support import BY_RENAME, IN_PLACE, commit, note, org_chaos, snapshot, write

REPORT = Path("docs/Chaos_Report.org")
SAFE, FLAWED = "echo new > g && mv g f\n", "echo new > f\n"


def criteria(results):
    return [criterion for project in results.to_json()["projects"] for criterion in project["criteria"]]


def run(**options):
    return criteria(actuate("note.org", jobs=1, **options))


def stale():
    return [criterion["stale"] for criterion in criteria(scan("note.org"))]


def two_programs(**more):
    write("a.sh", SAFE), write("b.sh", SAFE)
    note({f"TODO {name}": BY_RENAME | {"run": f"sh {name.lower()}.sh"} for name in "AB"}, **more)
    assert [criterion["verdict"] for criterion in run()] == ["held", "held"]


def test_a_bug_that_is_put_back_makes_only_its_own_result_stale(confinement):
    two_programs()
    write("README", "new"), write("a.sh~", "a backup"), os.utime("b.sh")
    assert stale() == [False, False]
    write("a.sh", FLAWED)
    assert stale() == [True, False] and "stale: held last time, but a.sh has changed" in org_chaos("scan").stdout
    run(only="B")
    report = REPORT.read_text()
    assert "stale, as ~a.sh~ has changed since" in report and '"stale": true' in report and "Proceed" not in report
    assert "1 criterion held" in report
    assert [(each["verdict"], each["reused"]) for each in run(changed=True)] == [("fractured", False), ("held", True)]
    assert "stale" not in REPORT.read_text() and "TODO A" in Path("note.org").read_text()


def test_an_unchanged_run_starts_nothing_and_changes_nothing(outside):
    two_programs(drawer=f":TEST: echo >> {outside}/tests\n")
    before, done = snapshot("."), org_chaos("actuate", "note.org", "--changed", "--json", env=os.environ)
    reused = json.loads(done.stdout)["projects"][0]
    assert done.returncode == 0 and [each["reused"] for each in reused["criteria"]] == [True, True]
    assert reused["confinement"] is None and snapshot(".") == before and (outside / "tests").read_text() == "\n"


def test_a_test_that_has_begun_to_fail_is_seen_though_all_is_reused():
    write("test.sh", "true")
    two_programs(drawer=":TEST: sh test.sh\n")
    write("test.sh", "false")
    assert actuate("note.org", changed=True).exit_status == 3


def test_a_reused_result_marks_a_heading_that_was_reset():
    two_programs()
    write("note.org", Path("note.org").read_text().replace("DONE A", "TODO A"))
    assert run(changed=True)[0]["reused"] and "DONE A" in Path("note.org").read_text()


AFTER_A_CRASH = {"run": "echo > half && echo new > g && mv g f && rm half"}
READERS = {
    "setup": lambda path: {"setup": f"cat {path} > f"},
    "check": lambda path: {"check": f"cat {path} && grep -q . f"},
    "only after a fault": lambda path: AFTER_A_CRASH | {"recover": f"if test -e half; then cat {path}; fi"},
    "a service": lambda path: {"service": {"s": {"start": f"cat {path}; touch up; sleep 60", "ready": "test -e up"}}},
    "a link": lambda path: os.symlink(path, "link") or {"setup": "cat link > f"},
    "its size": lambda path: {"setup": f"test -s {path} && echo old > f"},
}


@pytest.mark.parametrize("where", ["inside", "outside"])
@pytest.mark.parametrize("reader", READERS)
def test_whatever_is_read_counts(reader, where, outside):
    path = write(outside / "data" if where == "outside" else "data", "one")
    note({"TODO A": BY_RENAME | READERS[reader](path if where == "outside" else path.name)})
    assert run()[0]["verdict"] == "held" and stale() == [False]
    times = os.stat(path)
    path.write_text("two")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert stale() == [True] and not run(changed=True)[0]["reused"]


@pytest.mark.parametrize(
    ("setup", "change"),
    [
        ("test -e local.conf; true", "touch local.conf"),
        ("ls parts/*", "touch parts/2"),
        ("mv parts moved && cat moved/1", "echo more >> parts/1"),
        ("ln parts/1 twin && cat twin", "echo more >> parts/1"),
        ("cat link", "ln -sf parts/1 link"),
        ("./tool", "chmod -x tool"),
        ("./hook; true", "cp tool hook"),
        ("cat parts/1", "chmod 400 parts/1"),
        ("test parts/1 -nt tool; true", "touch parts/1"),
        ("cat deep/../1", "ln -sfn other/below deep"),
        ("python3 main.py", "touch json.py"),
        ("python3 main.py", "echo '# more' >> helper.py"),
        ("python3 -c 'import os; os.listdir(os.getcwd())'", "touch plain.txt"),
        ("grep -q Demo note.org", "echo more >> note.org"),
    ],
)
def test_so_do_names_that_were_sought_and_files_that_were_never_opened(setup, change):
    write("parts/1", "one"), write("main.py", "import json, helper"), write("helper.py", "")
    shutil.copy("/bin/true", "tool"), os.symlink("helper.py", "link")
    write("parts/below/x", ""), write("other/below/x", ""), write("other/1", "two"), os.symlink("parts/below", "deep")
    subprocess.run(["python3", "-m", "compileall", "-q", "helper.py"], check=True)
    note({"TODO A": BY_RENAME | {"setup": f"{setup} && echo old > f"}})
    assert run()[0]["verdict"] == "held" and stale() == [False]
    subprocess.run(change, shell=True, check=True)
    assert stale() == [True]


def test_a_name_that_is_sought_only_after_a_fault():
    note({"TODO A": BY_RENAME | AFTER_A_CRASH | {"recover": "test -e half && test -x repair.sh; true"}})
    run(), write("repair.sh", "")
    assert stale() == [True]


def test_a_file_outside_that_is_only_written_does_not_count(outside):
    note({"TODO A": BY_RENAME | {"recover": f"echo >> {outside}/log", "writable": str(outside)}})
    assert not run()[0]["stale"] and run(changed=True)[0]["reused"]


def test_watching_never_breaks_a_program_that_gets_signals(confinement):
    script = "for n in $(seq 60); do test -f note.org || exit 1; true < note.org & done; wait"
    note({f"TODO {name}": {"run": script, "fault": "none"} for name in "ABC"})
    assert [criterion["verdict"] for criterion in run()] == ["held"] * 3


@pytest.mark.parametrize("key", ["verdict", "severity", "observed", "faults", "coverage", "name", "title", "rests_on"])
def test_a_report_with_a_damaged_result_is_no_error(key):
    note({"TODO A": IN_PLACE, "TODO B": BY_RENAME})
    run()
    REPORT.write_text(REPORT.read_text().replace(f'"{key}":', '"lost":'))
    stale(), run(only="B")
    assert [criterion["verdict"] for criterion in run(changed=True)] == ["fractured", "held"]


def test_python_does_not_rest_on_the_other_files_beside_it():
    write("main.py", "import json")
    note({"TODO A": BY_RENAME | {"setup": "python3 main.py && echo old > f"}})
    run(), write("notes.txt", "new")
    assert stale() == [False]


def test_another_program_on_the_path_or_another_value_of_a_variable(outside, monkeypatch):
    monkeypatch.setenv("WORD", "old")
    note({"TODO A": BY_RENAME | {"env": {"WORD": "$WORD"}}})
    run()
    with monkeypatch.context() as changed:
        changed.setenv("WORD", "other")
        assert criteria(scan("note.org"))[0]["changes"] == [("variable", "WORD")]
        changed.setenv("LC_ALL", "POSIX")
        assert ("variable", "LC_ALL") in criteria(scan("note.org"))[0]["changes"]
    shutil.copy(shutil.which("mv"), outside)
    monkeypatch.setenv("PATH", f"{outside}:{os.environ['PATH']}")
    assert criteria(scan("note.org"))[0]["changes"] == [("program", "mv")]


def test_the_block_and_the_tangled_code_count_but_not_the_prose():
    path = note({"TODO A": BY_RENAME | {"run": "sh a.sh"}}, rest=f"#+begin_src sh :tangle a.sh\n{SAFE}#+end_src\n")
    run()
    text = path.read_text()
    for old, new, is_stale in (("** Succ", "Prose.\n** Succ", False), ("old", "older", True), (SAFE, FLAWED, True)):
        path.write_text(text.replace(old, new))
        assert stale() == [is_stale]
    path.write_text(text), write("a.sh", FLAWED)
    assert stale() == [True]


def test_a_file_that_is_edited_during_the_run_leaves_a_stale_result():
    write("a.sh", SAFE)
    note({"TODO A": BY_RENAME | {"run": "sh a.sh"}})
    (result,) = run(on_progress=lambda progress: progress.trials[0] and write("a.sh", FLAWED))
    assert (result["verdict"], result["stale"]) == ("held", True) and run(changed=True)[0]["verdict"] == "fractured"


def test_a_revision_that_moves():
    write("v", "1"), commit("one"), write("v", "2")
    note({"TODO A": {"setup": "echo old > f", "run": "cat f v", "fault": "upgrade"}})
    assert run()[0]["reason"] is None and stale() == [False]
    commit("two")
    assert ("revision", "HEAD") in criteria(scan("note.org"))[0]["changes"]


def test_a_clone_can_tell_a_stale_result_and_reuses_none(outside, monkeypatch):
    two_programs()
    monkeypatch.chdir(shutil.copytree(".", outside / "clone"))
    write("a.sh", FLAWED)
    assert stale() == [True, False] and [each["reused"] for each in run(changed=True)] == [False, False]


def test_a_run_that_cannot_be_watched_rests_on_the_whole_project():
    note({"TODO A": {"run": "org-chaos try --run 'echo > f' --fault crash --unconfined; true", "fault": "none"}})
    assert run()[0]["verdict"] == "held" and stale() == [False] and not run(changed=True)[0]["reused"]
    write("any", "file")
    assert stale() == [True]


def test_failed_leaves_out_what_held():
    note({"TODO A": IN_PLACE, "TODO B": BY_RENAME})
    run()
    assert [each["title"] for each in run(failed=True)] == ["A"]
    note({"TODO A": BY_RENAME, "TODO B": BY_RENAME})
    run(failed=True)
    results = actuate("note.org", failed=True)
    assert results.exit_status == 0 and not criteria(results) and "2 criteria held" in REPORT.read_text()


def test_a_verdict_comes_back_whole_from_its_json():
    write("a.py", "open('f', 'w').write('new')")
    note({"TODO A": IN_PLACE | {"run": "python3 a.py", "recover": "true"}})
    (first,), (second,) = run(), run(changed=True)
    assert first["fractures"][0]["source"] and second["reused"]
    assert verdict_json(verdict_from(first)).items() <= second.items()
    assert verdict_json(verdict_from(first)).items() <= first.items()


def test_a_line_that_is_added_to_the_note_changes_nothing_in_the_report():
    path = note({"TODO A": IN_PLACE, "TODO B": BY_RENAME | {"recover": "true"}})
    run()
    before = REPORT.read_text()
    path.write_text("A first line.\n" + path.read_text())
    run()
    assert REPORT.read_text() == before
