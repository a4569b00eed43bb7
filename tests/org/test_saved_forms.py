"""The example notes, as other editors and other people would have saved them."""

import os
import re
import shutil
from pathlib import Path

import pytest

import org_chaos
from org_chaos.org.parse import read
from org_chaos.org.tangle import tangle
from places import ROOT
from support import BY_RENAME, note

SYNTAX = re.compile(r"^(#\+begin_src)(.*?\n)(?=#\+end_src)|^(#\+\w+|:[\w-]+:)", re.MULTILINE | re.DOTALL)
FORMS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "lower case": lambda text: SYNTAX.sub(
        lambda found: (found[1] or found[3]).lower() + (found[2] or ""), text
    ).encode(),
    "upper case": lambda text: SYNTAX.sub(
        lambda found: (found[1] or found[3]).upper() + (found[2] or ""), text
    ).encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "indented": lambda text: re.sub(r"(?m)^(?!\*+ )(?=.)", "  ", text).encode(),
}


def saved(example, form):
    for folder in ("mes nötes", "tangle"):
        shutil.rmtree(folder, ignore_errors=True)
    path = Path("mes nötes", example.name).absolute()
    path.parent.mkdir()
    path.write_bytes(FORMS[form](example.read_text()))
    return path


@pytest.mark.parametrize("example", sorted((ROOT / "notes").glob("*.org")), ids=lambda path: path.stem)
def test_every_form_has_the_same_projects_experiments_and_files(example):
    def meaning(form):
        path = saved(example, form)
        projects = [result.project for result in org_chaos.scan(path).projects]
        return projects, [(file.path, file.content, file.mode) for file in tangle(read(path))]

    plain = meaning("plain")
    assert plain[0] and [form for form in FORMS if meaning(form) != plain] == []


def test_every_form_gets_the_same_verdicts():
    def verdicts(form):
        (project,) = org_chaos.actuate(saved(ROOT / "notes/sed.org", form), jobs=1).to_json()["projects"]
        return [criterion["verdict"] for criterion in project["criteria"]]

    plain = verdicts("plain")
    assert "fractured" in plain and [verdicts(form) for form in ("CRLF", "BOM", "lower case")] == [plain] * 3


def test_a_marked_note_keeps_its_link_mode_and_encoding():
    real = note({"TODO Café": BY_RENAME}, "real.org")
    real.write_bytes(b"# -*- coding: cp850 -*-\r\n" + real.read_text().replace("\n", "\r\n").encode("cp850"))
    real.chmod(0o640)
    os.symlink("real.org", "note.org")
    org_chaos.actuate("note.org", jobs=1)
    data = real.read_bytes()
    assert b"*** DONE Caf\x82\r\n" in data and data.count(b"\n") == data.count(b"\r\n")
    assert Path("note.org").is_symlink() and real.stat().st_mode & 0o777 == 0o640
