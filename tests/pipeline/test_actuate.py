import os
import threading
from pathlib import Path

import pytest

import org_chaos
from org_chaos.org.parse import read
from org_chaos.org.text import Text
from support import BY_RENAME, IN_PLACE, needs, note, snapshot, write

VACUOUS = BY_RENAME | {"check": "true"}
CODE = "#+begin_src sh :tangle save.sh\necho new > g && mv g f\n#+end_src\n"


def states(path):
    return {h.title: h.keyword for h in read(path).root.subtree() if h.keyword}


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def while_running(action):
    """A progress callback that does something once, in the middle of the run."""
    waiting = [action]
    return lambda progress: progress.trials[0] and waiting and waiting.pop()()


def test_done_comes_with_evidence_and_goes_with_a_regression():
    path = note({"TODO Saves": BY_RENAME | {"run": "sh save.sh"}}, rest=CODE)
    assert (org_chaos.actuate(path).exit_status, states(path)) == (0, {"Saves": "DONE"})
    rewrite(path, "echo new > g && mv g f", "echo new > f")
    assert (org_chaos.actuate(path).exit_status, states(path)) == (1, {"Saves": "TODO"})


def test_a_second_run_changes_nothing_in_the_note():
    path = note({"TODO A": BY_RENAME, "TODO B": IN_PLACE, "TODO C": VACUOUS, "TODO D": None})
    org_chaos.actuate(path)
    first = path.read_bytes(), path.stat().st_mtime_ns
    org_chaos.actuate(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == first


def test_an_inconclusive_result_takes_back_only_our_own_done():
    path = note({"TODO Ours": BY_RENAME, "DONE Theirs": BY_RENAME})
    org_chaos.actuate(path)
    rewrite(path, "atomic =", 'check = "true"\natomic =')
    assert (org_chaos.actuate(path).exit_status, states(path)) == (3, {"Ours": "TODO", "Theirs": "DONE"})


def test_a_system_that_cannot_confine_runs_nothing_and_takes_no_done_back(monkeypatch, outside):
    path = note({"TODO A": BY_RENAME | {"setup": f"echo old > f; touch {outside}/ran || true"}})
    org_chaos.actuate(path)
    monkeypatch.setenv("ORG_CHAOS_SANDBOX", "none")
    results = org_chaos.actuate(path)
    assert "--unconfined" in results.projects[0].criteria[0].verdict.reason
    assert (results.exit_status, states(path), list(outside.iterdir())) == (3, {"A": "DONE"}, [])
    assert org_chaos.actuate(path, unconfined=True).exit_status == 0 and (outside / "ran").exists()


def test_the_heading_records_what_its_done_rests_on():
    path = note({"TODO A": VACUOUS | {"trust_check": True, "sample": 1}})
    org_chaos.actuate(path)
    assert ":CHAOS_BASIS: sample, trusted check\n" in path.read_text()


def test_the_tests_run_first_in_a_copy_with_the_users_environment(monkeypatch):
    monkeypatch.setenv("MINE", "yes")
    path = note(
        {"TODO A": BY_RENAME | {"setup": "test ! -e made && echo old > f"}},
        drawer=":TEST: test $MINE = yes && touch made\n",
    )
    assert org_chaos.actuate(path).exit_status == 0 and not Path("made").exists()


def test_failing_tests_leave_the_criteria_alone():
    path = note({"DONE A": IN_PLACE}, drawer=":TEST: echo 2 failed; false\n")
    before, results = path.read_text(), org_chaos.actuate(path)
    assert (results.exit_status, path.read_text(), results.projects[0].test_output) == (3, before, "2 failed\n")
    assert results.to_json()["projects"][0]["ready"] is False


@pytest.mark.parametrize("option", ["no_write", "dry_run"])
def test_these_change_no_real_file(option, tmp_path):
    path = note({"TODO A": BY_RENAME | {"run": "sh save.sh"}}, rest=CODE)
    before, results = snapshot(tmp_path), org_chaos.actuate(path, **{option: True})
    assert (results.exit_status, snapshot(tmp_path)) == (0, before)
    assert (results.projects[0].criteria[0].verdict is None) == (option == "dry_run")


def test_a_wrong_note_gets_nothing_written_and_does_not_hide_the_others(tmp_path):
    note({"TODO A": BY_RENAME, "TODO B": {"rum": "x"}}, "notes/wrong/note.org", rest=CODE)
    good = note({"TODO A": BY_RENAME}, "notes/good/note.org")
    before = snapshot("notes/wrong")
    assert (org_chaos.actuate("notes").exit_status, snapshot("notes/wrong"), states(good)) == (2, before, {"A": "DONE"})


def test_only_files_inside_the_project_are_tangled(outside):
    os.symlink(outside, "door")
    escapes = "".join(CODE.replace("save.sh", name) for name in (f"{outside}/a", "door/b"))
    org_chaos.actuate(note({"TODO A": BY_RENAME}, rest=CODE + escapes))
    assert Path("save.sh").exists() and not list(outside.iterdir())


def test_excluded_files_stay_out_of_the_copy():
    write("data/big.iso", "x")
    write("data/kept", "x")
    path = note(
        {"TODO A": {"run": "test ! -e data/big.iso -a -e data/kept", "fault": "none"}}, drawer=":CHAOS_EXCLUDE: *.iso\n"
    )
    assert org_chaos.actuate(path).exit_status == 0


def test_an_edit_during_the_run_is_kept_and_an_edited_block_is_left_alone():
    path = note({"TODO Kept": BY_RENAME, "TODO Edited": BY_RENAME | {"timeout": 61}})
    edit = while_running(lambda: path.write_text("Typed meanwhile.\n" + path.read_text().replace("61", "62")))
    org_chaos.actuate(path, on_progress=edit)
    assert path.read_text().startswith("Typed meanwhile.") and states(path) == {"Kept": "DONE", "Edited": "TODO"}


def test_a_note_with_unsaved_changes_in_emacs_is_not_overwritten():
    path = note({"TODO A": BY_RENAME})
    os.symlink(f"user@{os.uname().nodename}.{os.getpid()}", ".#note.org")
    before, (result,) = path.read_text(), org_chaos.actuate(Path()).projects
    assert path.read_text() == before and result.report.exists() and "unsaved changes" in result.notices[0]


def test_a_repeating_criterion_is_left_alone():
    path = note({"TODO A\nSCHEDULED: <2030-01-01 Tue +1w>": BY_RENAME})
    org_chaos.actuate(path)
    assert states(path) == {"A": "TODO"}


@pytest.mark.parametrize(
    "quirk",
    [
        "* Other\n:PROPERTIES:\n:Effort: small\n:END:\n",
        "* Due <2026-13-45 Xyz> [2026-02-30]\nSCHEDULED: <2026-02-30 Mon>\n*bold* <2026-00-00>\n",
        "#+begin_example\n#+TODO: X | Y\n#+end_example\n",
        "#+TODO: TODO NEXT DONE\n",
        "* \n* TODO\n* [#10] a\x0c* b\u2028* c :x#y:\n",
    ],
    ids=["effort", "dates", "quoted keywords", "no bar", "odd headings"],
)
def test_what_orgparse_misreads_does_not_keep_a_note_from_being_marked(quirk):
    path = note({"TODO A": BY_RENAME}, rest=quirk)
    (result,) = org_chaos.actuate(path).projects
    assert "*** DONE A" in path.read_text() and result.notices == []


@pytest.mark.parametrize(
    "damage", ["*** TODO A", "** DONE A", "*** DONE B", "*** DONE A :new:", "DONE A", "*** DONE A\n* B"]
)
def test_a_note_is_not_written_if_marking_would_harm_its_headings(damage, monkeypatch):
    splice = Text.splice

    def faulty(text, start, stop, lines):
        splice(text, start, stop, [damage if line == "*** DONE A" else line for line in lines])

    monkeypatch.setattr(Text, "splice", faulty)
    path = note({"TODO A": BY_RENAME})
    before, (result,) = path.read_bytes(), org_chaos.actuate(path).projects
    assert path.read_bytes() == before and result.report.exists() and result.criteria[0].marked is None
    assert "note.org was not marked" in result.notices[0]


def test_a_note_keeps_its_link_its_mode_its_keywords_and_its_line_ends(outside):
    real = note({"OPEN A": BY_RENAME}, outside / "real.org", rest="#+TODO: OPEN | PROVEN\n")
    real.write_bytes(b"\xef\xbb\xbf" + real.read_bytes().replace(b"\n", b"\r\n"))
    real.chmod(0o600)
    os.symlink(real, "note.org")
    org_chaos.actuate("note.org")
    data = real.read_bytes()
    assert Path("note.org").is_symlink() and real.stat().st_mode & 0o777 == 0o600 and states(real) == {"A": "PROVEN"}
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\n") == data.count(b"\r\n")


def test_two_runs_at_once_lose_nothing():
    path = note({"TODO First": BY_RENAME, "TODO Second": BY_RENAME})
    runs = [threading.Thread(target=org_chaos.actuate, args=[path], kwargs={"only": title}) for title in states(path)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert states(path) == {"First": "DONE", "Second": "DONE"}
    assert Path("docs/Chaos_Report.org").read_text().count("]]: held") == 2


def test_untested_criteria_count_only_when_strict_or_alone():
    path = note({"TODO A": BY_RENAME, "TODO B": None})
    statuses = [org_chaos.actuate(path, **options).exit_status for options in ({}, {"strict": True}, {"only": "b"})]
    assert statuses == [0, 3, 3]


def test_a_note_that_needs_lisp_runs_only_with_eval():
    needs("emacs")
    code = '#+begin_src sh :tangle (concat "save" ".sh")\necho new > g && mv g f\n#+end_src\n'
    path = note({"TODO A": BY_RENAME | {"run": "sh save.sh"}}, rest=code)
    assert "--eval" in str(org_chaos.actuate(path).problems[0])
    assert org_chaos.actuate(path, evaluate=True).exit_status == 0 and "DONE A" in path.read_text()


def test_eval_runs_nothing_of_a_wrong_note():
    code = '#+begin_src sh :tangle (progn (write-region "" nil "ran") "x.sh")\ntrue\n#+end_src\n'
    results = org_chaos.actuate(note({"TODO A": {"run": "true", "fault": "nosuch"}}, rest=code), evaluate=True)
    assert (results.exit_status, Path("ran").exists()) == (2, False)
