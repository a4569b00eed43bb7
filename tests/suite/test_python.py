"""Episodes that are found from the stack."""

import sys
import tomllib

import pytest

from support import doubt, fractures, held, verdict, write

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider -p no:org_chaos -p no:hypothesispytest"
HEAD = """\
import asyncio, json, os, shutil, subprocess, threading
from pathlib import Path

def changed(path):
    return json.dumps([*json.loads(Path(path).read_text()), "Dune"])

"""
TEST = """\
import asyncio, os, subprocess, sys, tempfile, threading, unittest
import shelf

class Shelf(unittest.TestCase):
    def setUp(self):
        self.path = os.path.join(self.enterContext(tempfile.TemporaryDirectory()), "shelf.json")
        for text in ("[]", '["Emma"]'):
            with open(self.path, "w") as file:
                file.write(text)

    def test_nothing(self):
        pass

    def test_add(self):
        path = self.path
        {call}
"""
IN_PLACE = "def add(path):\n    Path(path).write_text(changed(path))\n"
BY_RENAME = 'def add(path):\n    Path(path + ".new").write_text(changed(path))\n    os.replace(path + ".new", path)\n'
FIRST_LINE = HEAD.count("\n") + 1


def project(code, call="shelf.add(path)", module="shelf.py"):
    write(module, HEAD + code)
    write("test_shelf.py", TEST.format(call=call))
    return {"suite": f"{sys.executable} -m unittest", "fault": "crash"}


def places(found):
    return [(fracture.source.file, fracture.source.line - FIRST_LINE) for fracture in found]


CALLS = {
    "directly": "shelf.add(path)",
    "in a thread": "(thread := threading.Thread(target=shelf.add, args=[path])).start(); thread.join()",
    "in a subprocess": "subprocess.run([sys.executable, '-c', f'import shelf; shelf.add({path!r})'], check=True)",
    "in a fork": "os.waitpid(os.fork() or shelf.add(path) or os._exit(0), 0)",
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_project_is_struck_however_it_is_called_and_the_fixture_never(call):
    [fracture] = fractures(project(IN_PLACE, call))
    assert places([fracture]) == [("shelf.py", 1)]
    assert (fracture.test, fracture.observed) == ("test_shelf.Shelf.test_add", "shelf.json is empty")
    assert '-["Emma"]' in fracture.difference
    held(project(BY_RENAME, call))


IN_A_POOL = "async def save(path):\n    await asyncio.to_thread(Path(path).write_text, changed(path))\n"
FOR_THE_PROJECT = {
    "a child": ('def add(path):\n    subprocess.run(["sh", "-c", "echo $1 > $0", path, changed(path)])\n', 1),
    "a pool": (IN_A_POOL + "add = lambda path: asyncio.run(save(path))", 1),
    "its return": ('def add(path):\n    new = changed(path)\n    file = open(path, "w")\n    file.write(new)\n', 2),
}  # fmt: skip


@pytest.mark.parametrize(("code", "line"), FOR_THE_PROJECT.values(), ids=FOR_THE_PROJECT)
def test_what_is_done_for_the_project_is_blamed_on_its_line(code, line):
    assert places(fractures(project(code))) == [("shelf.py", line)]


def test_a_command_that_sets_pythonpath_keeps_it():
    keys = project(IN_PLACE, "assert os.environ['PYTHONPATH'] == 'src'; shelf.add(path)", "src/shelf.py")
    assert places(fractures(keys, suite=f"PYTHONPATH=src {keys['suite']}")) == [("src/shelf.py", 1)]


def test_an_installed_copy_counts_as_the_project(outside):
    keys = project(IN_PLACE, module="src/shelf.py")
    write(outside / "site-packages/shelf.py", HEAD + IN_PLACE)
    env = {"PYTHONPATH": str(outside / "site-packages")}
    assert places(fractures(keys, env=env, writable=[str(outside)])) == [("src/shelf.py", 1)]


@pytest.mark.parametrize("suite", [PYTEST, f"{PYTEST} -n2 -x", f"{sys.executable} test_shelf.py"])
def test_a_replay_runs_one_test_and_holds_after_the_fix(suite, outside):
    keys = project(IN_PLACE) | {"suite": suite, "writable": [str(outside)]}
    marker = f"    def test_other(self):\n        open('{outside}/ran', 'a').write('x')\n"
    write(
        "test_shelf.py", TEST.format(call="shelf.add(path)") + marker + "if __name__ == '__main__': unittest.main()\n"
    )
    [fracture] = fractures(keys)
    [again] = fractures(tomllib.loads(fracture.replay))
    assert (again.id, again.test.endswith("test_add")) == (fracture.id, True)
    assert (outside / "ran").read_text() == "x"
    write("shelf.py", HEAD + BY_RENAME)
    held(tomllib.loads(fracture.replay))


def test_one_line_is_one_fracture_and_two_lines_are_two():
    code = IN_PLACE + "def drop(path):\n    new = changed(path)\n    os.remove(path)\n    Path(path).write_text(new)\n"
    found = fractures(project(code, "shelf.add(path); shelf.add(path); shelf.drop(path)"))
    assert places(found) == [("shelf.py", 1), ("shelf.py", 4)]


CLEANS_UP = """\
def add(path):
    try:
        Path(path + ".new").write_text(changed(path))
    except {caught}:
        os.remove(path{which})
        raise
    os.replace(path + ".new", path)
"""


@pytest.mark.parametrize(("caught", "fault"), [("OSError", "io-error"), ("KeyboardInterrupt", "interrupt")])
def test_a_handler_that_destroys_the_data_is_found_by_the_gauntlet(caught, fault):
    suite = project(CLEANS_UP.format(caught=caught, which=""))["suite"]
    [fracture] = fractures({"suite": suite})
    assert (fracture.fault, fracture.cause, places([fracture])) == (fault, "destructive-clean-up", [("shelf.py", 4)])
    held(project(CLEANS_UP.format(caught=caught, which=' + ".new"')), fault=fault)


def test_a_power_cut_needs_the_sync():
    assert fractures(project(BY_RENAME), fault="power-loss")[0].cause == "rename-before-sync"
    held(project(BY_RENAME.replace("    os.replace", "    os.sync()\n    os.replace")), fault="power-loss")


HARMLESS = {
    "a backup": 'def add(path):\n    shutil.copy(path, path + "~")\n    Path(path).write_text(changed(path))\n',
    "an append": 'def add(path):\n    changed(path)\n    for _ in "12": open(path, "a").write(" ")\n',
    "two saves": BY_RENAME.replace("add", "once") + "def add(path):\n    once(path)\n    once(path)\n",
    "an output": BY_RENAME + '    for _ in "12":\n        Path(path + ".html").write_text("<p/>")\n',
}  # fmt: skip


@pytest.mark.parametrize("code", HARMLESS.values(), ids=HARMLESS)
def test_these_lose_nothing(code):
    held({"suite": project(code)["suite"]})


def test_a_removal_loses_nothing():
    code = BY_RENAME + "def drop(path):\n    changed(path)\n    os.remove(path)\n"
    held({"suite": project(code, "shelf.add(path); shelf.drop(path)")["suite"]})


def test_sqlite_is_judged_by_whether_it_recovers():
    code = """\
import sqlite3
def add(path):
    with sqlite3.connect(path + ".db") as db:
        db.executescript("pragma journal_mode = {}; create table if not exists t (x unique)")
        db.executemany("insert into t values (?)", [(os.urandom(900),) for _ in range(20)])
    db.close()
"""
    twice = "shelf.add(path); shelf.add(path)"
    assert "sound SQLite" in fractures(project(code.format("off"), twice))[0].observed
    held(project(code.format("delete"), twice))


def test_a_failing_test_is_named_and_left_out():
    keys = project(BY_RENAME + IN_PLACE.replace("add", "bad"))
    write(
        "test_shelf.py",
        TEST.format(call="shelf.add(path)") + "    def test_bad(self):\n        shelf.bad(self.path); 1 / 0\n",
    )
    assert any("test_shelf.Shelf.test_bad" in gap for gap in held(keys).gaps)


def test_a_test_that_needs_an_earlier_one_is_reached_through_the_suite():
    keys = project(IN_PLACE, "assert shelf.ready; shelf.add(path)")
    write("test_a.py", "import shelf, unittest\nclass A(unittest.TestCase):\n    def test(self): shelf.ready = True\n")
    [fracture] = fractures(keys)
    assert fractures(tomllib.loads(fracture.replay))[0].id == fracture.id


def test_a_change_that_keeps_pythons_lock_cannot_hold():
    code = BY_RENAME + "    import ctypes\n    ctypes.PyDLL(None).truncate(path.encode(), 0)\n"
    assert "Python cannot be asked" in doubt(project(code))


def test_tests_without_data_say_what_ran_and_what_to_do():
    reason = doubt(project(IN_PLACE, "shelf.changed(path)"))
    assert "ran 2 tests, and the project's code changed no file" in reason
    assert "org-chaos draft" in reason


def test_a_suite_that_cannot_start_or_lacks_the_test_is_no_evidence():
    assert "the control fails" in doubt({"suite": "exit 3"})
    assert 'no test "nope"' in doubt(project(IN_PLACE), suite=PYTEST, test="nope")


def test_two_workers_agree_with_one():
    keys = project(CLEANS_UP.format(caught="OSError", which="")) | {"fault": "io-error"}
    assert places(verdict(keys, jobs=2).fractures) == places(fractures(keys))
