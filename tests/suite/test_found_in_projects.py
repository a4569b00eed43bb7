"""Kinds of wrong verdict and of unhelpful reason that published projects have shown."""

import sys

from support import doubt, fractures, held, needs, write

HEAD = "import json, os, shutil, subprocess\nfrom pathlib import Path\n"
SAFE = """\
def save(path):
    Path(path + ".new").write_text(Path(path).read_text() + "more")
    os.replace(path + ".new", path)
"""


def project(code, test):
    """The line numbers of `code` begin at 3."""
    write("store.py", HEAD + code)
    write("test_store.py", HEAD + 'import store\nPath("data").write_text("old")\n' + test)
    return {"suite": f"{sys.executable} test_store.py", "fault": "crash"}


def lines(keys, **more):
    return [fracture.source.line for fracture in fractures(keys, **more)]


def test_a_file_that_is_only_read_back_is_scratch():
    code = 'def note():\n    Path("message").write_text("new")\n    return Path("message").read_text()\n'
    held(project(code + SAFE, 'store.note(); store.note(); store.save("data")'))
    assert lines(
        project(code + 'load = lambda: Path("message").read_text()', "store.note(); store.load(); store.note()")
    ) == [4]


def test_a_store_that_one_call_creates_and_loads_is_data_to_the_next():
    code = """\
def start():
    Path("store").write_text("{}")
    return json.loads(Path("store").read_text())
def keep():
    Path("store").write_text('{"a": 1}')
"""
    test = 'store.start(); store.keep(); store.save("data")'
    assert lines(project(code + SAFE, test)) == [7]
    held(project(code.replace("""Path("store").write_text('{"a": 1}')""", 'save("store")') + SAFE, test))


def test_a_store_that_is_looked_for_is_data_though_every_save_reads_it_back():
    code = """\
def start():
    return keep({}) if not Path("store").exists() else None
def keep(value):
    Path("store").write_text(json.dumps(value))
    return json.loads(Path("store").read_text())
"""
    assert lines(project(code + SAFE, 'store.start(); store.keep([1]); store.save("data")')) == [6]


def test_a_store_that_is_created_and_kept_open_is_data():
    code = """\
def start():
    Path("store").touch()
    return open("store", "r+")
def keep(file, value):
    file.seek(0); json.dump(value, file); file.flush(); file.truncate()
"""
    test = 'file = store.start(); store.keep(file, [1, 2, 3]); store.keep(file, [1]); store.save("data")'
    assert lines(project(code + SAFE, test)) == [7]


def test_asking_whether_a_target_is_a_folder_is_no_read():
    code = """\
def export():
    try:
        os.open("data", os.O_PATH | os.O_DIRECTORY)
    except NotADirectoryError:
        Path("data").write_text("new")
"""
    assert "overwrote, at store.py:7" in doubt(project(code, "store.export()"))


def test_data_that_is_only_ever_emptied_cannot_hold():
    code = "def clear(path):\n    Path(path).read_text()\n    Path(path).write_text('')\n"
    assert "content before and after" in doubt(project(code, 'store.clear("data")'))


def test_a_line_that_overwrites_what_no_test_reads_is_named():
    code = "def dump(path):\n    Path(path).write_text('new')\n" + SAFE
    gaps = held(project(code, 'store.save("data"); store.dump("other"); store.dump("other")')).gaps
    assert any("overwriting at store.py:4," in gap for gap in gaps)


def test_a_failed_control_shows_the_summary_behind_a_warning():
    assert "2 errors" in doubt({"suite": "echo 2 errors; printf 'a\\nb\\nc\\nd\\n' >&2; exit 2"})


def test_a_suite_that_ignores_tmpdir_is_told_so_where_it_has_no_tmp_of_its_own(confinement):
    needs("mktemp")
    reason = doubt({"suite": "mktemp /tmp/org-chaos-test-XXXXXX 2>/dev/null"})
    assert ('writable = ["/tmp"]' in reason) == (confinement == "landlock")
    assert "writable" not in doubt({"suite": "mktemp; exit 1"})


def test_nothing_to_attack_names_a_test_that_failed():
    tests = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n    def test_b(self): 1 / 0\n"
    write("test_store.py", tests)
    assert "test_store.T.test_b" in doubt({"suite": f"{sys.executable} -m unittest"})
