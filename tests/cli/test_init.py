import os
import subprocess
import sys
from pathlib import Path

import pytest

from org_chaos.cli.first_note.detect import find_name, find_test
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.org.parse import read
from org_chaos.spec.discover import projects_in
from support import org_chaos, write

UNIT = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_it(self): open('ran', 'a').write('.')\n"
PLAIN = "import shop\ndef test_it(): open('ran', 'a').write('.')\n"
NODE = '{"name": "@acme/shop", "scripts": {"test": "node --test"}}'


def lay_out(files):
    for name, content in files.items():
        write(name, "").write_bytes(content if isinstance(content, bytes) else content.encode())


def project_of(name):
    (project,) = projects_in(read(Path(name).absolute()), CATALOGUE)
    assert project.ready, project.reason
    return project


@pytest.mark.parametrize(
    ("files", "runner", "tests"),
    [
        ({"shop.py": "", "test_shop.py": UNIT}, "unittest", 1),
        ({"shop.py": "", "tests/test_shop.py": UNIT}, "unittest", 1),
        ({"shop.py": "", "tests/__init__.py": "", "tests/shop_test.py": UNIT}, "unittest", 1),
        ({"shop.py": "", "tests/unit/test_a.py": UNIT, "tests/slow ones/test_a.py": UNIT}, "unittest", 2),
        ({"setup.py": "", "src/shop/__init__.py": "", "src/shop/test_a.py": UNIT}, "unittest", 1),
        ({"src/shop/__init__.py": "", "tests/test_shop.py": PLAIN}, "pytest", 1),
        ({"shop.py": "", "tox.ini": "[testenv]\r\ndeps = pytest\r\n", "test/test_shop.py": UNIT}, "pytest", 1),
        ({"shop.py": "", "pyproject.toml": "[broken\n# pytest", "tests/test_shop.py": UNIT}, "unittest", 1),
    ],
)
def test_the_command_for_python_runs_every_test(files, runner, tests):
    lay_out(files)
    command = find_test(Path.cwd())
    assert f"-m {runner}" in command
    assert subprocess.run(command, shell=True).returncode == 0
    assert Path("ran").read_text() == "." * tests


def test_the_projects_own_python_comes_first_and_its_packages_are_not_searched():
    lay_out({"pyproject.toml": "", ".venv/lib/test_a.py": PLAIN, "env/pyvenv.cfg": "", "env/test_a.py": PLAIN})
    assert find_test(Path.cwd()) is None
    lay_out({"tests/test_a.py": PLAIN})
    os.mkdir(".venv/bin")
    os.symlink(sys.executable, ".venv/bin/python")
    assert find_test(Path.cwd()) == ".venv/bin/python -m pytest -q"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": "\ufeff" + NODE, "tests/test_helper.py": PLAIN}, "npm test"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": NODE, "yarn.lock": ""}, "yarn test"),
        ({"package.json": r'{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}'}, None),
        ({"Cargo.toml": "", "tests/a.rs": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "\ufefflint test: all\r\n\ttrue\r\ncheck:\r\n"}, "make test"),
        ({"Makefile": ".PHONY: test\ntest := 1\n# test:\nunit-test:\ncheck::\n"}, "make check"),
        ({"manage.py": "import django", "shop/tests.py": ""}, "python3 manage.py test"),
        ({"package.json": "{", "pyproject.toml": b"\xff\xfe\0", "Makefile/x": ""}, None),
        ({"package.json": '{"name": 1, "scripts": ["test"]}', "pyproject.toml": "project = 1"}, None),
        ({"package.json": "[" * 100_000}, None),
    ],
)
def test_other_projects_and_broken_files(files, command):
    lay_out(files)
    assert find_test(Path.cwd()) == command
    assert find_name(Path.cwd()) in ("shop", Path.cwd().name)


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '\ufeff[project]\r\nname = "shop"\r\n'},
        {"pyproject.toml": '[tool.poetry]\nname = "shop"'},
        {"package.json": NODE},
        {"Cargo.toml": '[package]\nname = "shop"'},
        {"go.mod": "module example.org/acme/shop/v2\r\n"},
    ],
)
def test_the_name_comes_from_the_manifest(files):
    lay_out(files)
    assert find_name(Path.cwd()) == "shop"


@pytest.mark.parametrize(
    ("start", "argument", "note"),
    [
        ("$hop", "chaos.org", "chaos.org"),
        ("$hop", "notes/my shop", "notes/my shop.org"),
        ("$hop", "../shop.org", "../shop.org"),
        ("$hop", "docs", "docs/chaos.org"),
        ("$hop", "linked/shop.org", "linked/shop.org"),
        (".", "$hop", "$hop/chaos.org"),
    ],
)
def test_the_note_finds_its_project_from_wherever_it_is_put(start, argument, note, monkeypatch, outside):
    lay_out({"$hop/package.json": NODE, "$hop/docs/index.md": ""})
    os.symlink(outside, "$hop/linked")
    folder = Path("$hop").absolute()
    monkeypatch.chdir(start)
    said = org_chaos("init", argument).stdout
    project = project_of(os.path.abspath(note))
    assert (project.name, project.path, project.test) == ("shop", folder, "npm test")
    assert [criterion.title for criterion in project.criteria] == ["The Chaos Gauntlet"]
    assert "TEST: npm test\nNow run: org-chaos actuate " in said
    assert "** Success Criteria" in (text := Path(note).read_text()) and "#+begin_src" not in text


def test_a_folder_without_tests_gets_advice_and_no_example():
    lay_out({"package.json": '{"name": "COMMENT\\n* [1/2] :x:"}'})
    said = org_chaos("init").stdout
    assert ":TEST:" in said and "org-chaos try" in said
    assert project_of("chaos.org").test is None and "#+begin_src" not in Path("chaos.org").read_text()


def test_a_new_repository_gets_the_example():
    lay_out({".git/HEAD": ""})
    org_chaos("init")
    assert project_of("chaos.org").name == "Counter"
