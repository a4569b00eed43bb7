"""A fracture points at the right line, file and copy."""

import re
import sys
from pathlib import Path

import pytest

import org_chaos
from org_chaos.core.titles import distinct
from org_chaos.diagnosis.package import own_line
from support import IN_PLACE, fractures, note, write

LAUNCHER = (
    f"#!{sys.executable}\nimport sys\nfrom tool.cli import main\nif __name__ == '__main__':\n    sys.exit(main())\n"
)


@pytest.mark.parametrize("run", ["tool f", "python3 -m tool.cli f"])
def test_the_source_of_a_command_built_on_click_is_in_its_own_package(run, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    code = """
        import click
        @click.command()
        @click.argument("file", type=click.File("w", lazy=True))
        def main(file):
            click.echo("new", file)
        if __name__ == "__main__":
            main()
    """
    module = write(prefix / "site-packages/tool/cli.py", code)
    write(prefix / "bin/tool", LAUNCHER).chmod(0o755)
    env = {"PYTHONPATH": f"{prefix}/site-packages", "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:$PATH"}
    [fracture] = fractures(IN_PLACE, run=run, env=env, writable=[str(prefix)])
    assert (fracture.source.file, fracture.source.line) == (str(module), 5)


def test_only_the_commands_own_distribution_counts():
    launcher, site = str(write(".venv/bin/tool", LAUNCHER)), Path(".venv/lib/python3.11/site-packages").absolute()
    write(site / "tool-1.dist-info/RECORD", "tool/cli.py,,\n_tool/save.py,,\n")

    def line(*files, arguments=("python", launcher)):
        frames = [(str(site / file), number) for number, file in enumerate(files, 1)]
        found = own_line(frames, arguments, str(Path.cwd()), str(Path.cwd()))
        return found and found[1]

    assert line("click/utils.py", "_tool/save.py", "tool/cli.py", "click/core.py", launcher) == 2
    assert line("tool/_vendor/toml.py", "tool/cli.py", launcher) == 2
    assert line("yaml/dump.py", "/src/tool/cli.py", "click/core.py", launcher) == 2
    assert line("yaml/dump.py", "tool/worker.py", "../threading.py") == 2
    assert line("click/utils.py", "click/core.py", launcher) is None
    assert line("yaml/dump.py", "tool/cli.py", arguments=("python", "-uc", "import tool")) == 2
    assert line("yaml/dump.py", "/opt/save.py", arguments=("python", "-X", "dev", "/opt/save.py")) == 2


ACKNOWLEDGED = 'test "$CHAOS_EXIT" != 0 || grep -q new data'


@pytest.mark.parametrize("other", ["a.lock", "a.log"])
@pytest.mark.parametrize(
    ("run", "fault", "check"),
    [
        ("touch {0}; echo new > data; sync data; rm {0}", {"kind": "power-loss", "strict": True}, ACKNOWLEDGED),
        ("echo 1 > {0}; echo new > data", "power-loss", ACKNOWLEDGED),
        ("echo 1 > s; echo new > t; mv s {0}; mv t data", "power-loss", "test ! -e data || grep -q new data"),
        (
            "touch {0}; touch draft; rm draft {0}; echo new > data",
            "crash",
            f"test ! -e draft && {{{{ {ACKNOWLEDGED}; }}}}",
        ),
        ("echo 1 > {0}; echo new > t; mv t data", "power-loss", ACKNOWLEDGED),
    ],
    ids=["name", "data", "rename", "leftover", "draft"],
)
def test_advice_is_not_about_a_file_that_only_lies_beside(other, run, fault, check):
    for fracture in fractures({"run": run.format(other), "fault": fault, "check": check.format()}):
        assert fracture.fix and other not in " ".join([*fracture.fix, fracture.explanation, fracture.difference])


def test_a_lock_that_does_break_the_check_is_named():
    keys = {"run": "mkdir a.lock; echo 1 > a.lock/owner; touch draft; rm -r draft a.lock", "fault": "crash"}
    [fracture] = fractures(keys, recover="mkdir a.lock && rmdir a.lock")
    assert fracture.cause == "stale-lock"


@pytest.mark.parametrize("fault", ["race", {"kind": "load", "copies": 5}])
def test_a_race_shows_the_error_of_the_copy_that_fails(fault):
    run = "echo saving; echo 1 > t; mv t f 2>/dev/null || { echo 'Error: no draft' >&2; echo '  at mv' >&2; exit 3; }"
    fracture, *_ = fractures({"run": run, "fault": fault, "check": 'test "$CHAOS_EXIT" = 0 && test -s f'})
    assert any(re.search(r'with 3, .*"Error: no draft"$', step) for step in fracture.trace)


def test_fractures_of_different_criteria_and_runs_have_different_titles():
    path = note({"TODO First": IN_PLACE, "TODO Second": IN_PLACE})
    criteria = org_chaos.actuate(path).to_json()["projects"][0]["criteria"]
    assert [criterion["fractures"][0]["title"].rpartition(" ")[2] for criterion in criteria] == ["(First)", "(Second)"]
    for only in ("First", "Second"):
        org_chaos.actuate(path, only=only)
    assert len(set(re.findall(r"^\*+ 💥.*", Path("docs/Chaos_Report.org").read_text(), re.MULTILINE))) == 2


def test_a_title_gets_the_first_mark_that_tells_it_apart():
    found = distinct([("a", ["x", "1"]), ("a", ["x", "2"]), ("b", ["y", "3"]), ("c", ["z", ""]), ("c", ["z", ""])])
    assert found == ["a (1)", "a (2)", "b", "c", "c (2)"]
