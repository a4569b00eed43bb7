import json
import os
import re
import signal
import subprocess
from functools import cache
from pathlib import Path

import psutil
import pytest

from places import ROOT
from support import BY_RENAME, emacs30, eventually, needs, note, org_chaos, unavailable

HERE = Path(__file__).parent


@cache
def libraries():
    """The folders in which the system's Emacs finds epc and what it needs, or None."""
    find = '(dolist (name (list "epc" "concurrent" "deferred" "ctable")) (princ (locate-library name)) (terpri))'
    found = subprocess.check_output(["emacs", "--batch", "-f", "package-initialize", "--eval", find], text=True)
    return None if "nil" in found.split() else [os.path.dirname(file) for file in found.splitlines()]


@pytest.fixture(params=["system", "30"])
def emacs(request, monkeypatch, outside):
    needs("emacs")
    if not libraries():
        unavailable("needs the Emacs package epc")
    monkeypatch.setenv("EMACSLOADPATH", os.pathsep.join([*libraries(), ""]))
    monkeypatch.setenv("TMPDIR", str(outside))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    # Replacing a primitive would otherwise call the native compiler.
    plain = "(setq native-comp-enable-subr-trampolines nil comp-enable-subr-trampolines nil)"
    return ["emacs" if request.param == "system" else emacs30(), "--batch", "--eval", plain]


def batch(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("suite", sorted(HERE.glob("*-tests.el")), ids=lambda suite: suite.stem)
def test_in_a_real_emacs(emacs, suite):
    output = batch(*emacs, "-L", ROOT / "elisp", "-L", HERE, "-l", suite, "-f", "ert-run-tests-batch-and-exit")
    assert f"{len(re.findall(r'^.ert-deftest ', suite.read_text(), re.MULTILINE))} results as expected" in output


def test_a_script_finds_the_note_marked_when_its_call_returns(emacs, monkeypatch):
    path = note({"TODO Grüße": BY_RENAME}, "elsewhere/shop.org", title="Shop")
    monkeypatch.setenv("ORG_CHAOS_NOTES", "elsewhere")
    script = f'(progn (chaos-actuate "shop") (copy-file "{path}" "then.org"))'
    batch(*emacs, "-L", ROOT / "elisp", "-l", "org-chaos", "--eval", script)
    assert "*** DONE Grüße" in Path("then.org").read_text()


@pytest.mark.parametrize("emacs", ["system"], indirect=True)
def test_a_draft_by_a_language_model_has_a_consent_of_its_own(emacs, server):
    block = 'setup = "echo old > f"\nrun = "echo proposed > f"\natomic = ["f"]'
    server.script += [json.dumps({"drafts": [{"criterion": "C1", "block": block}]})] * 2
    suite = HERE / "draft-with-llm.el"
    output = batch(*emacs, "-L", ROOT / "elisp", "-L", HERE, "-l", suite, "-f", "ert-run-tests-batch-and-exit")
    assert "1 results as expected" in output and not server.script


@pytest.mark.parametrize("emacs", ["system"], indirect=True)
def test_the_lines_from_doctor_are_enough(emacs, monkeypatch):
    Path("init.el").write_text(org_chaos("doctor").stdout.partition("init file:\n")[2])
    note({"TODO A": {"run": "true", "fault": "none"}})
    assert "1 held" in batch(
        *emacs, "--eval", "(setq exec-path nil)", "-l", "init.el", "--eval", '(chaos-actuate "demo")'
    )


@pytest.mark.parametrize("emacs", ["system"], indirect=True)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_the_backend_and_its_trials_end_with_emacs(emacs, number, outside):
    note({"TODO A": {"run": "touch $HOME/begun; sleep 600", "fault": "none"}})
    command = [*emacs, "-L", ROOT / "elisp", "-l", "org-chaos", "--eval", '(chaos-actuate "demo")']
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as editor:
        eventually(lambda: list(outside.rglob("begun")))
        family = psutil.Process(editor.pid).children(recursive=True)
        editor.send_signal(number)
    eventually(lambda: not any(map(is_alive, family)))
    assert len(family) > 2 and not list(outside.iterdir())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
