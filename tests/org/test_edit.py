import codecs
import os
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from org.notes_to_edit import note_to_edit
from org.oracle import compare_editing
from org_chaos.org.edit import Editor
from org_chaos.org.lock import unsaved_in_emacs
from org_chaos.org.parse import parse
from org_chaos.org.text import Text


def edited(data, keyword, properties=None):
    document = parse(Text.decode(data), Path("note.org"))
    heading = next(heading for heading in document.root.subtree() if "target" in heading.title)
    editor = Editor(document, datetime(2030, 1, 2, 3, 4))
    editor.set_keyword(heading, keyword)
    editor.set_properties(heading, properties or {})
    editor.finish()
    return document.text.encode()


def test_generated_notes_change_as_in_a_real_emacs_30(tmp_path):
    assert [result for result in compare_editing(range(200), tmp_path) if result[1] != "same"] == []


def without_what_may_change(data):
    """Each remaining line keeps its end. What is ours to add has this test's time or a CHAOS_ name."""
    text = data.decode("utf-8-sig")
    text = re.sub(
        r"(?m)^(\*+) (?:TODO|DONE|OPEN|WAIT|NEXT|PROVEN|DROPPED|ÜBEN|A-VERY-LONG-WORD) ", r"\1 KEYWORD ", text
    )
    text = re.sub(r"(?m)^\*.*", lambda title: re.sub(r"(?<= )\[(?:\d*%|\d*/\d*)\](?! b~)", "[]", title[0]), text)
    text = re.sub(r"(?m)^ *(?:CLOSED: \[.{20}\]|- (?:State|CLOSING) .*\[2031-.*|:CHAOS_\w+: .*)\r?\n", "", text)
    text = re.sub(r"CLOSED: \[.{20}\] | CLOSED: \[.{20}\]", "", text)
    return re.sub(r"(?m)^ *:(?:PROPERTIES|LOGBOOK|NOTES):\r?\n *:END:\r?\n", "", text), data[:3] == codecs.BOM_UTF8


def marked(data, wishes):
    document = parse(Text.decode(data), Path("note.org"))
    editor = Editor(document, datetime(2031, 1, 2))
    for heading, (done, value) in zip(document.root.subtree(), wishes, strict=False):
        if heading.keyword:
            editor.set_keyword(heading, document.sequence_of(heading.keyword)[done][0])
        editor.set_properties(heading, {"CHAOS_VERDICT": value})
    editor.finish()
    return document.text.encode()


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.lists(st.tuples(st.booleans(), st.sampled_from([None, "held", "é"])), min_size=7))
def test_an_edit_touches_only_keywords_cookies_log_lines_and_our_properties_and_only_once(seed, wishes):
    before = note_to_edit(seed)["note.org"]
    after = marked(before, wishes)
    assert without_what_may_change(after) == without_what_may_change(before)
    assert marked(after, wishes) == after
    headings = parse(Text.decode(after), Path("note.org")).root.subtree()
    for heading, (_, value) in zip(headings, wishes, strict=False):
        assert ((found := heading.get("CHAOS_VERDICT")) and found.value) == value


def test_a_log_entry_never_goes_into_a_block_that_shows_a_logbook():
    example = b"#+begin_example\n:LOGBOOK:\n:END:\n#+end_example\n"
    result = edited(b"#+TODO: TODO | DONE(!)\n#+STARTUP: logdrawer\n* TODO target\n" + example, "DONE")
    assert result.endswith(b"]\n:END:\n" + example)


def test_a_line_that_names_the_encoding_stays_the_first():
    data = "-*- coding: koi8-r -*-\n* Привет\n".encode("koi8-r")
    once = marked(data, [(False, "old")])
    assert marked(once, [(False, "new")]) == data.replace(b"\n", b"\n#+PROPERTY: CHAOS_VERDICT new\n", 1)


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


@pytest.mark.parametrize("rest", ["", "\t:tag:", " :a#b:", "  [#A]  x", " [#10] x", " <2026-13-45>", " [0/0]"])
@pytest.mark.parametrize("keyword", ["TODO", "2026-Q1", "[/]"])
def test_the_second_reading_accepts_any_heading_that_org_does(keyword, rest):
    document = parse(Text.of(f"#+TODO: {keyword} | DONE\n* {keyword}{rest}\n"), Path("note.org"))
    editor = Editor(document)
    editor.set_keyword(document.root.children[0], "DONE")
    assert editor.finish() and document.text.lines[1] == f"* DONE{rest}"
