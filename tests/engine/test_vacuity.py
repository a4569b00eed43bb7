"""An invariant or a fault that was never put to the test."""

import pytest

from support import doubt, fractures, held, needs, write

SAVE = {"setup": "echo old > f", "run": "echo new > g && mv g f || { echo cannot save; exit 1; }"}


def test_a_blame_that_was_never_applied_holds_only_beside_another_invariant():
    keys = SAVE | {"blame": "cannot save", "fault": "crash"}
    assert "`blame`, the only invariant, was never applied" in doubt(keys)
    assert "never applied" in doubt(keys, run="echo new > h; exit 0", fault="io-error")
    assert any(gap.startswith("`blame`, as no fault") for gap in held(keys, atomic="f").gaps)
    assert not held(keys, fault=["crash", "io-error"]).gaps


@pytest.mark.parametrize("pattern", ["full|", ".*", ".", r"\w+", "(disk)?"])
def test_a_blame_that_matches_any_message_cannot_fail(pattern):
    assert "`blame` cannot fail" in doubt(SAVE, blame=pattern, fault="io-error", atomic="f")


def test_a_blame_is_not_met_by_what_is_always_printed():
    keys = {"blame": "save", "fault": "io-error"}
    assert "with no fault too" in doubt(keys, run="echo about to save; echo new 2>/dev/null > f")
    held(keys, run="echo about to save; echo new > f || { echo cannot save; exit 1; }")


def matrix(**vary):
    return {"fault": {"kind": "matrix", "vary": vary}, "check": "grep -q ok out"}


@pytest.mark.parametrize("name", ["APP_MOED", "APP_MOD", "MODE"])
def test_a_misspelt_variable_is_named(name):
    write("app.py", 'import os, time\nMODE = os.getenv("APP_MODE")\nprint("ok", time.time())\n')
    write("results.json", f'["${name}"]')
    keys = {"run": "python3 app.py > out", "env": {name: "a"}, "timeout": 60}
    assert f"`vary` names {name}, which nothing reads" in doubt(
        keys | matrix(APP_MODE=["a", "b"], **{name: ["a", "b"]})
    )
    assert f"`secret` names {name}," in doubt(keys, secret=name, fault="none")
    assert f"`missing` names {name}," in doubt(keys, fault={"kind": "missing", "variable": name})


def test_a_variable_that_the_code_names_is_read():
    write("app.py", 'import os\nos.getenv("APP_MODE")\nprint("ok")\n')
    keys = {"run": "python3 app.py > out"}
    held(keys | matrix(APP_MODE=["a", "b"], TZ=["UTC0", "JST-9"]))
    held(keys, secret="APP_MODE", fault="none")


def test_a_variable_that_only_an_installed_program_names_is_read():
    needs("git")
    write("app.sh", "git --version && python3 -c 'import getpass' && echo ok")
    held({"run": "sh app.sh > out"} | matrix(GIT_AUTHOR_NAME=["a", "b"], LNAME=["a", "b"]))


def test_a_variable_whose_name_is_put_together_is_known_by_its_effect():
    write("app.py", 'import os\nprint("ok", len(os.environ["APP_" + "mode".upper()]))\n')
    keys = {"run": "python3 app.py > out"}
    held(keys | matrix(APP_MODE=["a", "bb"]))
    held(keys, secret="APP_MODE", fault="none")


def test_a_secret_that_nothing_names_can_still_leak():
    fractures({"run": "echo a > f || env", "fault": "io-error", "secret": "UNNAMED"})


def test_a_log_is_not_excused_by_what_setup_has_logged():
    keys = {"setup": "echo $TOKEN >> log", "secret": "TOKEN", "fault": {"kind": "io-error", "path": "f"}}
    assert fractures(keys, run="echo a > f || echo $TOKEN >> log")[0].observed == "$TOKEN shows in the file log"
    assert "`run` itself writes $TOKEN to log" in doubt(keys, run="echo a > f; echo again $TOKEN > log")
    held(keys, run="echo a > f; sed -i s/^/token=/ log")


DAMAGE = {"setup": "echo 1 | tee a a.bak", "fault": {"kind": "damage", "path": "a.bak"}, "check": "grep -q 1 out"}


@pytest.mark.parametrize("run", ["cat a > out", "cat a > out; date +%N", "cat a > out; echo 2 > t; mv -f t a.bak"])
def test_damage_to_a_file_that_nobody_reads_shows_nothing(run):
    assert "nothing reads a.bak" in doubt(DAMAGE, run=run)


@pytest.mark.parametrize(
    "keys",
    [
        {"run": "cat a.bak a > out"},
        {"run": "cat a > out", "recover": "cmp a a.bak || cp -f a a.bak"},
        {"run": "cat a > out; test -e a.bak || echo no spare"},
        {"setup": "echo 1 | tee a a.bak; ln -s a.bak link", "run": "cat link a > out"},
    ],
)
def test_damage_to_a_file_that_is_used_holds(keys):
    assert not held(DAMAGE | keys).gaps


def test_damage_names_the_files_of_a_glob_that_nobody_reads():
    [gap] = held(DAMAGE, run="cat a > out; echo 1 >> out", fault={"kind": "damage", "path": "a*"}).gaps
    assert gap.startswith("damage to a.bak ")
