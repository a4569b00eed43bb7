"""Where the copy is at a scratch path, nothing may lead a trial back to the real project."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from org_chaos.fs.folders import portable_link
from org_chaos.sandbox import lending
from support import BY_RENAME, doubt, fractures, held, note, org_chaos, snapshot, write

SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
DAMAGED_RATE = {"check": "grep -qx 42 out", "fault": {"kind": "damage", "path": "src/rate", "how": ["empty"]}}
FINDER = """
import sys
from importlib.util import spec_from_file_location

MAPPING = {{'app': '{}/src/app'}}

class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + ".py") if name in MAPPING else None

sys.meta_path.append(Finder)
"""

under_landlock = pytest.mark.parametrize("confinement", ["landlock"], indirect=True)


@pytest.fixture(autouse=True)
def application(monkeypatch):
    monkeypatch.setattr(lending, "LARGE", 20)
    write("src/rate", "42\n")
    write("src/app.py", "import os; print(open(os.path.dirname(__file__) + '/rate').read())")


def make_large(folder):
    for number in range(lending.LARGE + 1):
        write(f"{folder}/big/{number}", "")


def install_editable(venv, project, by_finder=False):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    if by_finder:
        write(f"{venv}/{SITE_PACKAGES}/__editable___app_finder.py", FINDER.format(project))
    write(f"{venv}/{SITE_PACKAGES}/app.pth", "import __editable___app_finder" if by_finder else f"{project}/src")
    write(f"{venv}/bin/app", f"#!{Path(venv).absolute()}/bin/python\nimport app").chmod(0o755)


def activate(venv, monkeypatch):
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")


@under_landlock
@pytest.mark.parametrize("folder", ["node_modules", ".venv"])
def test_a_link_out_of_a_large_folder_leads_to_the_copy(folder, confinement):
    make_large(folder)
    write(f"{folder}/pyvenv.cfg", "")
    os.mkdir(f"{folder}/@scope")
    os.symlink("../../src", f"{folder}/@scope/lib")
    assert fractures(DAMAGED_RATE, run=f"cat {folder}/@scope/lib/rate > out 2> /dev/null; true")


@under_landlock
@pytest.mark.parametrize("by_finder", [False, True], ids=["pth", "finder"])
@pytest.mark.parametrize("place", ["copied", "lent", "outside"])
def test_an_editable_install_runs_the_copy(place, by_finder, confinement, tmp_path, outside, monkeypatch):
    venv = outside / "venv" if place == "outside" else tmp_path / ".venv"
    install_editable(venv, tmp_path, by_finder)
    activate(venv, monkeypatch)
    run = "app > out 2> /dev/null; true"
    if place == "lent":
        make_large(venv)
        run = f"test $(stat -c %i .venv/big/7) = {os.stat('.venv/big/7').st_ino} && {run}"
    before = snapshot(tmp_path)
    assert fractures(DAMAGED_RATE, run=run)
    assert snapshot(tmp_path) == before


def test_it_does_so_unconfined_and_if_installed_through_a_link(tmp_path, outside, monkeypatch):
    monkeypatch.setenv("ORG_CHAOS_SANDBOX", "none")
    os.symlink(tmp_path, outside / "alias")
    install_editable(outside / "alias/.venv", outside / "alias")
    keys = ["--run", ".venv/bin/app > out; true", "--check", "grep -qx 42 out"]
    assert org_chaos("try", "--unconfined", *keys, "--fault", '{kind="damage",path="src/rate"}').returncode == 1


@under_landlock
def test_a_redirected_file_is_restored_as_redirected(confinement, tmp_path):
    install_editable(".venv", tmp_path)
    fault = {"kind": "damage", "path": "spare", "how": ["empty"]}
    held(DAMAGED_RATE, setup="echo x > spare", run="cat spare && .venv/bin/app > out && rm .venv/bin/app", fault=fault)


@under_landlock
@pytest.mark.parametrize("fault", ["none", "crash"])
def test_any_other_use_of_the_real_project_fails_the_control(fault, confinement, tmp_path):
    assert "tried to use the real project" in doubt(
        DAMAGED_RATE, run=f"cat {tmp_path}/src/rate > out; true", fault=fault
    )


@under_landlock
def test_the_tests_do_not_write_through_a_link_that_names_the_project_by_another(confinement, tmp_path, outside):
    os.symlink(tmp_path, outside / "alias")
    os.symlink(outside / "alias/src", "via")
    test = ":TEST: echo clobbered > via/rate && grep clobbered src/rate\n"
    assert not org_chaos("actuate", note({"TODO Saves": BY_RENAME}, drawer=test)).returncode
    assert Path("src/rate").read_text() == "42\n"


def test_links_mean_in_the_copy_what_they_meant(tmp_path, outside):
    os.symlink(tmp_path / "src", outside / "alias")
    os.symlink(outside, "away")
    for destination, portable in {
        "./src/rate": "./src/rate",
        f"{tmp_path}/away": "away",
        f"../{tmp_path.name}/src": "src",
        f"{outside}/alias": "src",
        "away/alias/absent": "src/absent",
        "away/other": f"{outside}/other",
        f"../{outside.name}": str(outside),
    }.items():
        assert portable_link(str(tmp_path), "link", destination) == portable
