import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import psutil
import pytest

from support import BY_RENAME, IN_PLACE, eventually, note, org_chaos, snapshot, write


def test_json_has_the_promised_shape(tmp_path):
    note({"TODO Whole": IN_PLACE}, "notes/shop.org", title="Shop")
    done = org_chaos("actuate", "shop", "--json")
    data = json.loads(done.stdout)
    (project,), report = data["projects"], str(tmp_path / "notes/docs/Chaos_Report.org")
    (criterion,) = project["criteria"]
    assert (done.returncode, data["format"]) == (1, 1)
    assert [project[key] for key in ("name", "ready", "reason", "report")] == ["Shop", True, None, report]
    assert [criterion[key] for key in ("title", "verdict", "reason", "points", "trials")] == [
        "Whole",
        "fractured",
        None,
        3,
        3,
    ]
    assert {"id", "fault", "severity", "title", "trace", "observed", "fix"} <= criterion["fractures"][0].keys()
    assert criterion["fractures"][0]["fix"].keys() == {"current", "required"}


def test_scan_and_a_dry_run_run_nothing(outside):
    note({"TODO A": {"run": f"touch {outside}/a", "writable": [str(outside)]}}, drawer=f":TEST: touch {outside}/b\n")
    assert "verdict" not in json.loads(org_chaos("scan", "--json").stdout)["projects"][0]["criteria"][0]
    assert f"run: touch {outside}/a" in org_chaos("actuate", "note.org", "--dry-run").stdout
    assert not list(outside.iterdir())


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["actuate", "demmo"], 'did you mean "Demo"?'),
        (["actuate", "not.org"], 'did you mean "note.org"?'),
        (["actuate", "note.org", "--only", "zzz"], "no criterion"),
        (["actuate", "note.org", "--jobs", "0"], "--jobs"),
        (["scan", "--notes", "nowhere"], "does not exist"),
        (["tangle", "nowhere.org"], "nowhere.org:1: cannot read"),
        (["replay", "note.org"], "no fracture"),
        (["try", "--run", "true", "--fault", "crahs"], 'did you mean "crash"?'),
        (["try", "--run", "true", "--fault", "{kind"], "not TOML"),
        (["init", "note.org"], "exists already"),
    ],
)
def test_a_wrong_call_gives_status_2_and_a_remedy(arguments, complaint):
    note({"TODO A": BY_RENAME})
    done = org_chaos(*arguments)
    assert done.returncode == 2 and complaint in done.stderr


def test_a_first_note_works_as_it_is():
    assert [org_chaos(command).returncode for command in ("init", "actuate")] == [0, 0]
    assert "*** DONE " in Path("chaos.org").read_text()


def test_tangle_check_only_says_which_files_differ():
    write("note.org", "#+begin_src sh :tangle a.sh\nx\n#+end_src\n")
    assert [
        org_chaos("tangle", "note.org", *more).returncode for more in (["--check"], ["--check"], [], ["--check"])
    ] == [1, 1, 0, 0]


def test_replay_repeats_a_fracture_and_keeps_its_state_until_it_is_fixed(outside, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(outside))
    write("save.sh", IN_PLACE["run"])
    results = json.loads(org_chaos("actuate", note({"TODO A": IN_PLACE | {"run": "sh save.sh"}}), "--json").stdout)
    fracture = results["projects"][0]["criteria"][0]["fractures"][0]
    done = org_chaos("replay", "docs/Chaos_Report.org", fracture["id"], "--keep")
    assert done.returncode == 1 and Path(re.search("kept in (.*)", done.stdout)[1], "f").read_text() == ""
    write("save.sh", BY_RENAME["run"])
    assert "did not break" in org_chaos("replay", "docs/Chaos_Report.org").stdout


def test_try_needs_no_note_writes_nothing_and_prints_a_block_that_works(tmp_path):
    done = org_chaos("try", "--setup", "echo old > f", "--run", 'echo "new" > f', "--atomic", "f", "--fault", "crash")
    assert (done.returncode, snapshot(tmp_path)) == (1, {})
    note({"TODO A": None}, rest=done.stdout[done.stdout.index("#+begin_src") :])
    assert org_chaos("actuate", "note.org").returncode == 1


def test_doctor_says_what_is_missing(monkeypatch):
    assert org_chaos("doctor").returncode == 0
    monkeypatch.setenv("ORG_CHAOS_SANDBOX", "none")
    done = org_chaos("doctor")
    assert done.returncode == 3 and "--unconfined" in done.stdout


@pytest.mark.parametrize(("streams", "status"), [("<&- >&- 2>&-", 0), ("| true", 141)])
def test_an_output_that_nobody_reads_is_no_fracture(streams, status):
    command = f"set -o pipefail; org-chaos try --run true --fault none {streams}"
    done = subprocess.run(["bash", "-c", command], capture_output=True)
    assert (done.returncode, done.stderr) == (status, b"")


def test_a_terminal_gets_a_progress_bar():
    note({"TODO Slow": BY_RENAME | {"recover": "sleep 0.3"}})
    output, status = pexpect.run(
        "org-chaos actuate note.org", withexitstatus=True, env=os.environ | {"TERM": "xterm"}, timeout=120
    )
    assert status == 0 and re.search(r"[1-4] of 4 trials.*Demo: crash: Slow", output.decode())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_run_leaves_no_process_no_scratch_and_no_change(
    number, confinement, outside, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(outside))
    note({"TODO A": BY_RENAME | {"recover": "test $CHAOS_EXIT = 0 || { setsid sleep 600 & sleep 600; }"}})
    before = snapshot(tmp_path)
    with subprocess.Popen(["org-chaos", "actuate", "note.org"], stderr=subprocess.PIPE, text=True) as run:
        family = psutil.Process(run.pid).children
        eventually(lambda: "sleep" in _living(family(recursive=True)))
        children = family(recursive=True)
        run.send_signal(number)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    if number == signal.SIGKILL:
        eventually(lambda: not _living(children))
        org_chaos("try", "--run", "true", "--fault", "none")
    else:
        assert run.returncode == 130
    assert (_living(children), list(outside.iterdir()), snapshot(tmp_path)) == ([], [], before)


def _living(processes):
    """Their names."""
    living = []
    for process in processes:
        try:
            living += [process.name()] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
        except psutil.NoSuchProcess:
            continue
    return living


def test_only_a_verdict_is_coloured():
    note({"TODO A": BY_RENAME}, title="held back")
    output = pexpect.run("org-chaos actuate note.org", encoding="utf-8", timeout=120)
    assert "    \x1b[32m\x1b[1mheld\x1b[0m (crash" in output and "held back (note.org:1): ready" in output


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("tangle", {"orgparse", "click"}), ("scan", {"orgparse"}), ("actuate", set())],
)
def test_a_command_loads_no_library_that_it_does_not_need(command, unwanted):
    path = note({"TODO A": BY_RENAME})
    done = org_chaos(command, path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "org_chaos.org.parse" in loaded and loaded.isdisjoint({"markdown_it", "jsonschema", "llm", *unwanted})


INTERRUPTING = """
import os, sys

class Finalised:
    def __del__(self):
        os.kill(os.getpid(), 2)
        (lambda: None)()

def at_import(event, arguments, left=[int(sys.argv[1])], how=sys.argv[2]):
    if event == "import" and arguments[0] not in ("org_chaos", "org_chaos.cli", "org_chaos.cli.main", "gc"):
        left[0] -= 1
        if not left[0]:
            Finalised() if how == "in a finaliser" else os.kill(os.getpid(), 2)

sys.argv[1:] = "try", "--run", "sleep 600", "--fault", "none"
sys.addaudithook(at_import)
from org_chaos.cli.main import main
main()
"""


@pytest.mark.parametrize("how", ["plainly", "in a finaliser"])
@pytest.mark.parametrize("imports", [1, 2, 10, 60])
def test_ctrl_c_during_the_imports_is_no_traceback(imports, how):
    done = subprocess.run([sys.executable, "-c", INTERRUPTING, str(imports), how], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.strip()) == (130, b"Interrupted.")
