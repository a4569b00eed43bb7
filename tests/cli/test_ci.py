import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from support import BY_RENAME, IN_PLACE, note, org_chaos, snapshot, write

QUICK = {"run": "true", "fault": "none"}


def outcomes(file):
    kinds = ("failure", "error", "skipped")
    cases = ElementTree.parse(file).iter("testcase")
    return {case.get("name"): next((child.tag for child in case if child.tag in kinds), "passed") for case in cases}


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=300)


def test_junit_has_a_case_for_each_criterion_and_only_evidence_passes():
    noisy = QUICK | {"run": r"printf '<&]]>\001\033[1m\377\357\277\277'; false"}
    criteria = {"TODO Grüße <&>": BY_RENAME, "TODO B": IN_PLACE, "DONE B": noisy, "TODO D": None}
    note(criteria | {"TODO C": BY_RENAME | {"check": "true"}}, "notes/a.org")
    note({"TODO Gated": QUICK}, "notes/b.org", drawer=":TEST: echo 2 failed; false\n", title="Gated")
    write("notes/c.org", note({"TODO Later": QUICK}, "notes/c.org").read_text().replace(":BUILD: t", ":BUILD: wip"))
    assert org_chaos("actuate", "--junit", "out/junit.xml").returncode == 1
    assert outcomes("out/junit.xml") == {
        "Grüße <&>": "passed",
        "B": "failure",
        "B (2)": "failure",
        "D": "skipped",
        "C": "error",
        "Gated": "error",
        "Later": "skipped",
    }
    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["7", "2", "2", "2"]
    assert "1. open f for writing" in root.find(".//failure").text and float(root.get("time")) > 0
    assert root.find("testsuite[@name='Gated']//error").text == "2 failed\n"


def test_junit_shows_a_wrong_note_or_call_and_never_takes_a_notes_place():
    path = note({"TODO A": {"rum": "x"}})
    for target in ("note.org", "unknown"):
        assert org_chaos("actuate", target, "--junit", "junit.xml").returncode == 2
        assert set(outcomes("junit.xml").values()) == {"error"}
    assert "no project is named" in Path("junit.xml").read_text()
    before, done = path.read_text(), org_chaos("actuate", "--junit", "note.org")
    assert (done.returncode, path.read_text()) == (2, before) and "not be overwritten" in done.stderr


def test_pytest_neither_collects_nor_imports_anything_unless_asked():
    note({"TODO A": QUICK})
    write(
        "conftest.py",
        "import atexit, sys\natexit.register(lambda: print([*filter(lambda m: 'org_chaos' in m, sys.modules)]))",
    )
    done = run_pytest()
    assert done.returncode == 5 and "['org_chaos', 'org_chaos.pytest_plugin']" in done.stdout


def test_xdist_spreads_the_criteria_and_no_file_changes(tmp_path, outside):
    code = "#+begin_src sh :tangle save.sh\necho new > g && mv g f\n#+end_src\n"
    criteria = {"TODO Grüße": BY_RENAME | {"run": "sh save.sh"}, "TODO a::b": QUICK, "DONE a::b": QUICK, "TODO D": None}
    note(criteria, drawer=":TEST: test -f save.sh\n", rest=code)
    before, done = snapshot(tmp_path), run_pytest("--org-chaos", "-n", "2", "-v", f"--junitxml={outside}/out.xml")
    assert done.returncode == 0 and "[gw0] " in done.stdout and "[gw1] " in done.stdout, done.stdout
    assert outcomes(outside / "out.xml") == {"Grüße": "passed", "a:b": "passed", "a:b (2)": "passed", "D": "skipped"}
    assert snapshot(tmp_path) == before


def test_the_xml_of_pytest_is_well_formed_whatever_a_title_holds(outside):
    note({"TODO A\x01": QUICK, "TODO B\x1b\uffff": IN_PLACE, "TODO C\x02": None}, title="De\x07mo")
    run_pytest("--org-chaos", f"--junitxml={outside}/out.xml")
    assert list(outcomes(outside / "out.xml").values()) == ["passed", "failure", "skipped"]


def test_pytest_fails_on_fractures_failing_tests_and_mistakes():
    note({"TODO Torn": IN_PLACE, "TODO Bare": None})
    note({"TODO One": QUICK, "TODO Two": QUICK}, "gated.org", drawer=":TEST: echo broken build; false\n")
    note({"TODO A": {"rum": "x"}}, "wrong.org")
    output = run_pytest("--org-chaos", "--org-chaos-strict", "--continue-on-collection-errors").stdout
    assert "4 failed, 1 error" in output
    assert all(part in output for part in ("1. open f for writing", "\nbroken build", "wrong.org:9: unknown key"))


def test_a_test_command_that_is_pytest_does_not_start_over():
    write("pytest.ini", "[pytest]\naddopts = --org-chaos -p no:hypothesispytest\n")
    note({"TODO A": QUICK}, drawer=f":TEST: timeout 60 {sys.executable} -m pytest | grep '1 skipped'\n")
    assert "1 passed" in run_pytest("note.org::Demo::A").stdout
