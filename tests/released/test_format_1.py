"""What version 0.1.0 wrote and documented. The files in format_1/ are its own output: never make them anew."""

import hashlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import org_chaos
import support
from org_chaos.cli.group import cli
from places import ROOT

RELEASED = Path(__file__).with_name("format_1")
NAMES = tomllib.loads((RELEASED / "names.toml").read_text())
NOTE, REPORT = Path("shop.org"), Path("docs/Chaos_Report.org")


def fracture_ids(report):
    return re.findall(r"^:CUSTOM_ID: +(\w{8})$", report.read_text(), re.MULTILINE)


def fracture_titles(report):
    return re.findall(r"^\*+ 💥.*", report.read_text().replace("~", ""), re.MULTILINE)


@pytest.fixture
def shop():
    REPORT.parent.mkdir()
    for file in (NOTE, REPORT):
        shutil.copy(RELEASED / file, file)


@pytest.mark.parametrize("name", fracture_ids(RELEASED / REPORT))
def test_a_fracture_replays_by_its_id(shop, name):
    org_chaos.tangle(NOTE)
    done = support.org_chaos("replay", REPORT, name)
    assert done.returncode == 1 and f"{name} breaks again" in done.stdout, done.stdout + done.stderr


def test_a_fresh_run_gives_the_same_ids_keywords_and_json_keys(shop):
    REPORT.unlink()
    results = org_chaos.actuate(NOTE, jobs=2).to_json()
    assert sorted(fracture_ids(REPORT)) == sorted(fracture_ids(RELEASED / REPORT))
    assert len(fracture_ids(REPORT)) == 9
    assert NOTE.read_text() == (RELEASED / NOTE).read_text()
    criteria = results["projects"][0]["criteria"]
    experiments = [experiment for criterion in criteria for experiment in criterion["experiments"]]
    fractures = [fracture for criterion in criteria for fracture in criterion["fractures"]]
    objects = {
        "results": results,
        "project": results["projects"][0],
        "criterion": criteria[0],
        "experiment": experiments[0],
        "model": experiments[-1]["model"],
        "coverage": criteria[0]["coverage"][0],
        "fracture": fractures[0],
        "fix": fractures[0]["fix"],
    }
    assert [(kind, key) for kind, keys in NAMES["json"].items() for key in keys if key not in objects[kind]] == []
    assert results["format"] == 1


def test_running_one_criterion_carries_the_others_over(shop):
    results = org_chaos.actuate(NOTE, only="A renamed file survives a crash")
    assert (results.exit_status, results.problems) == (0, ())
    assert fracture_ids(REPORT) == fracture_ids(RELEASED / REPORT)
    assert fracture_titles(REPORT) == fracture_titles(RELEASED / REPORT)


def tangled_earlier(content, seconds_after_the_note):
    """The record knows two versions of save.sh. Its name comes from the file's place, so it is made here."""
    script = support.write("save.sh", content)
    os.utime(script, (0, NOTE.stat().st_mtime + seconds_after_the_note))
    name = hashlib.sha256(os.fsencode(script.resolve())).hexdigest()[:32]
    support.write(
        Path(os.environ["XDG_STATE_HOME"], "org-chaos/tangled", name), (RELEASED / "save.sh.record").read_text()
    )
    return script


def test_the_tangle_record_knows_a_stale_file_although_it_is_newer_than_the_note(shop):
    script = tangled_earlier("echo first > stock\n", 60)
    result = org_chaos.tangle(NOTE)
    assert script in result.changed and script.read_text() == "echo new > stock\n"
    assert (result.unchanged, result.diffs, result.notices) == ([], {}, [])


def test_the_tangle_record_knows_an_edited_file_although_it_is_older_than_the_note(shop):
    script = tangled_earlier("echo mine > stock\n", -60)
    with pytest.raises(org_chaos.NoteError, match=r"save\.sh was edited") as raised:
        org_chaos.tangle(NOTE)
    assert script.read_text() == "echo mine > stock\n" and raised.value.result.changed == []


@pytest.mark.parametrize(("function", "keywords"), NAMES["python"].items(), ids=NAMES["python"])
def test_a_python_function_keeps_its_keywords(function, keywords):
    assert set(keywords) <= inspect.signature(getattr(org_chaos, function)).parameters.keys()


@pytest.mark.parametrize(("command", "flags"), NAMES["flags"].items(), ids=NAMES["flags"])
def test_a_command_keeps_its_flags(command, flags):
    assert set(flags) <= {flag for parameter in cli.commands[command].params for flag in parameter.opts}


def test_the_pytest_plugin_keeps_its_flags():
    usage = subprocess.check_output([sys.executable, "-m", "pytest", "--help"], text=True)
    assert set(NAMES["pytest"]["flags"]) <= set(re.findall(r"--[-\w]+", usage))


def test_emacs_keeps_its_commands_functions_and_options():
    support.needs("emacs")
    asked = [f"({test} '{name})" for test, names in NAMES["lisp"].items() for name in names]
    missing = f"(prin1 (seq-remove #'eval '({' '.join(asked)})))"
    load = ["-f", "package-initialize", "-L", ROOT / "elisp", "-l", "org-chaos"]
    done = subprocess.run(["emacs", "--batch", *load, "--eval", missing], capture_output=True, text=True, timeout=120)
    assert done.stdout == "nil", done.stderr
