from pathlib import Path

import orgparse
import pytest
from hypothesis import given
from hypothesis import strategies as st

from org_chaos.org.parse import parse
from org_chaos.org.text import Text

HEADINGS = st.builds(
    "{} {}{}{}{}".format,
    st.sampled_from(["*", "**", "****"]),
    st.sampled_from(["", "TODO ", "DONE ", "TODOS ", "todo "]),
    st.sampled_from(["", "[#A] "]),
    st.sampled_from(["Plain", "Grüße an alle", "a: b", "ends with :colon"]),
    st.sampled_from(["", " :one:", "   :one:two_2:"]),
)


@given(st.lists(HEADINGS, max_size=8))
def test_headings_are_read_as_orgparse_reads_them(lines):
    text = "\nSome prose.\n".join(lines)
    ours = list(parse(Text.of(text), Path("note.org")).root.subtree())[1:]
    theirs = orgparse.loads(text)[1:]
    assert [(h.level, h.line, h.keyword, h.title, set(h.tags)) for h in ours] == [
        (node.level, node.linenumber, node.todo, node.heading, node.shallow_tags) for node in theirs
    ]


@given(
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.lists(st.sampled_from([b"\n", b"\r\n", b"\r", b"* a", b"\xc3\xa9", b"\xe9"])),
)
def test_any_bytes_come_back_unchanged(mark, pieces):
    data = mark + b"".join(pieces)
    assert Text.decode(data).encode() == data


@pytest.mark.parametrize(
    "data",
    [
        "* Café\r\n".encode("utf-8-sig"),
        "* Café\r\n".encode("utf-16"),
        "* Café\r".encode(),
        "* Café\n".encode("latin-1"),
        "# -*- mode: org; coding: cp850-dos -*-\r\n* Café\r\n".encode("cp850"),
    ],
)
def test_a_note_is_read_however_it_was_saved(data):
    assert parse(Text.decode(data), Path("note.org")).root.children[0].title == "Café"


def test_keywords_inside_a_block_are_only_text():
    document = parse(Text.of("#+TODO: A(a) B | C(c!) D\n#+begin_example\n#+TODO: X\n#+end_example\n"), Path("n.org"))
    assert document.sequences == [(("A", "B"), ("C", "D"))]
