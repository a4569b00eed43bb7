import os
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from org_chaos.org.edit import Editor
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from support import needs

STAMP = re.compile(r"\[\d{4}-\d\d-\d\d \w+ \d\d:\d\d\]")


def edited(data, keyword, properties=None):
    document = parse(Text.decode(data), Path("note.org"))
    heading = next(heading for heading in document.root.subtree() if "target" in heading.title)
    editor = Editor(document, datetime(2030, 1, 2, 3, 4))
    editor.set_keyword(heading, keyword)
    editor.set_properties(heading, properties or {})
    editor.finish()
    return document.text.encode()


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("* Top [0/3] [0%]\n** TODO [#A] target\n** TODO b\n** DONE c\n** plain\n", "DONE"),
        ("* Top [0/0]\n** Middle [/]\n*** TODO target\n", "DONE"),
        ("* Top [%]\n:PROPERTIES:\n:COOKIE_DATA: todo recursive\n:END:\n** TODO m\n*** TODO target\n", "DONE"),
        ("#+STARTUP: logdone\n* TODO target\nprose\n", "DONE"),
        ("#+STARTUP: logdone\n* TODO target\nSCHEDULED: <2030-01-01 Tue>\n:PROPERTIES:\n:A: b\n:END:\n", "DONE"),
        ("#+STARTUP: logdone\n* DONE target\nCLOSED: [2020-01-01 Wed 10:00]\nprose\n", "TODO"),
        ("#+STARTUP: logdone\n* DONE target\nCLOSED: [2020-01-01 Wed 10:00] DEADLINE: <2030-01-01 Tue>\n", "TODO"),
        ("#+TODO: OPEN | PROVEN(p!)\n* OPEN target\n:PROPERTIES:\n:A: b\n:END:\nprose\n", "PROVEN"),
        ("#+TODO: TODO | DONE(d!)\n#+STARTUP: logdrawer\n* TODO target\nprose\n", "DONE"),
        ("#+TODO: TODO | DONE(d!)\n#+STARTUP: logdrawer\n* TODO target\n:LOGBOOK:\n- old\n:END:\n", "DONE"),
    ],
)
def test_a_keyword_changes_as_it_does_in_emacs(text, keyword):
    needs("emacs")
    Path("note.org").write_text(text)
    change = f'(progn (search-forward "target") (org-todo "{keyword}") (run-hooks \'post-command-hook))'
    save = '(progn (set-buffer "note.org") (save-buffer))'
    subprocess.run(
        ["emacs", "-Q", "--batch", "note.org", "--eval", change, "--eval", save], check=True, capture_output=True
    )
    assert STAMP.sub("[now]", edited(text.encode(), keyword).decode()) == STAMP.sub(
        "[now]", Path("note.org").read_text()
    )


def test_line_ends_a_mark_and_an_unfinished_last_line_stay():
    data = b"\xef\xbb\xbfcaf\xc3\xa9\n* TODO target  :tag:\r\n  :properties:\r\n  :OLD: 1\r\n  :end:\r\nlast"
    assert edited(data, "DONE", {"OLD": None, "NEW_ONE": "x"}) == data.replace(b"TODO", b"DONE").replace(
        b":OLD: 1", b":NEW_ONE:  x"
    )


def test_a_new_drawer_goes_between_the_planning_line_and_the_log():
    result = edited(b"#+TODO: TODO | DONE(!)\n#+STARTUP: logdone\n* TODO target", "DONE", {"A": "b"}).decode()
    assert [line.split()[0] for line in result.splitlines()[3:]] == ["CLOSED:", ":PROPERTIES:", ":A:", ":END:", "-"]


def test_only_the_lock_of_a_living_emacs_counts():
    gone = subprocess.Popen(["true"])
    gone.wait()
    for name, process in (("living.org", os.getpid()), ("dead.org", gone.pid)):
        os.symlink(f"user@{os.uname().nodename}.{process}:12345", f".#{name}")
    assert [unsaved_in_emacs(Path(name)) for name in ("living.org", "dead.org", "free.org")] == [True, False, False]
