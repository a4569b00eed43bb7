import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

import org_chaos
from org.oracle import compare_tangling
from org_chaos.org.parse import read
from org_chaos.org.tangle import tangle
from support import snapshot, write

CASES = sorted(Path(__file__).with_name("tangled_by_emacs").iterdir())


def contents(folder):
    return {name: content for name, (content, _) in snapshot(folder).items()}


@pytest.fixture
def usual_umask():
    """The one under which Emacs wrote the expected files."""
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_note_tangles_as_in_emacs_30(case, tmp_path, usual_umask):
    shutil.copytree(case, tmp_path, ignore=shutil.ignore_patterns("expected", "modes.txt"), dirs_exist_ok=True)
    wanted = contents(tmp_path) | contents(case / "expected")
    org_chaos.tangle("note.org")
    assert contents(tmp_path) == wanted
    for mode, name in (line.split(" ", 1) for line in (case / "modes.txt").read_text().splitlines()):
        assert Path(name).stat().st_mode & 0o777 == int(mode, 8), name


@pytest.mark.parametrize(("shell", "seeds"), [("/bin/bash", range(150)), ("/bin/sh", range(250, 350))])
def test_generated_notes_tangle_as_in_a_real_emacs_30(shell, seeds, tmp_path, monkeypatch, usual_umask):
    monkeypatch.setenv("SHELL", shell)
    results = list(compare_tangling(seeds, tmp_path))
    assert [result for result in results if result[1] == "different"] == []
    assert Counter(outcome for _, outcome, _ in results)["same"] > 0.95 * len(seeds)


@pytest.mark.parametrize(
    ("header", "code", "complaint"),
    [
        (':tangle (concat "a" "b")', "x", "is Lisp"),
        (":tangle nowhere/a", "x", ":mkdirp yes"),
        (":tangle note.org", "x", "over the note itself"),
        (":tangle a :noweb yes", "<<self>>", "cycle: self → self"),
        (":tangle a :noweb yes", "<<self(n=1)>>", "needs a block's result"),
        (":tangle a :tangle-mode 9999", "x", "no file mode"),
        (":tangle a :var n=self()", "x", "a block's result.* --eval"),
        (":tangle a :var n=(+ 1 2)", "x", "needs Lisp.* --eval"),
        (":tangle /dev/null", "x", "a device"),
        (":tangle /sudo::/etc/motd :mkdirp yes", "x", "TRAMP"),
        (":tangle a.gz", "x", "compress"),
        (":tangle a", "# -*- coding: latin-1 -*-\n☃", 'has no "☃"'),
    ],
)
def test_what_cannot_be_tangled_right_is_refused_and_nothing_is_written(header, code, complaint, tmp_path):
    write(
        "note.org",
        f"#+begin_src sh :tangle good\nok\n#+end_src\n#+name: self\n#+begin_src sh {header}\n{code}\n#+end_src\n",
    )
    with pytest.raises(org_chaos.NoteError, match=rf"^note.org:5: .*{complaint}"):
        org_chaos.tangle("note.org")
    assert list(contents(tmp_path)) == ["note.org"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"#+begin_src yaml :tangle a :comments link\nx\n#+end_src\n", '1: how to write this comment in "yaml"'),
        (b"# -*- org-src-preserve-indentation: t -*-\n#+begin_src sh :tangle a\n x\n#+end_src\n", "1: the local"),
        (b"#+begin_src sh :tangle a\n\x93quoted\x94\n#+end_src\n", "1: the note's encoding is not known"),
    ],
)
def test_what_depends_on_the_users_emacs_is_not_guessed(text, complaint):
    Path("note.org").write_bytes(text)
    with pytest.raises(org_chaos.NoteError, match=f"^note.org:{complaint}"):
        org_chaos.tangle("note.org")


LISTS = [
    "  - a\n  - 12\n  text after it",
    "  - a\n\n text after it",
    "- a\n  goes on\n\n- b\n\n\n- c",
    "\t1. a\n\t   * inner\n\t   the rest\n\t2.",
]


def test_a_named_list_is_read_as_emacs_30_reads_it(tmp_path, monkeypatch, usual_umask):
    notes = [f"#+name: l\n{items}\n#+begin_src python :tangle a :var v=l\nv\n#+end_src\n" for items in LISTS]
    monkeypatch.setattr("org.oracle.note_to_tangle", lambda number: {"note.org": notes[number].encode()})
    assert [outcome for _, outcome, _ in compare_tangling(range(len(LISTS)), tmp_path)] == ["same"] * len(LISTS)


@pytest.mark.parametrize("wrong", [":tangle (f)", ":shebang (f)", ":var n=(f)", ":var n=nothing", ":tangle-mode 9999"])
@pytest.mark.parametrize(
    ("above", "line"),
    [
        ("#+PROPERTY: header-args :tangle a\n#+PROPERTY: header-args+ {}\n#+PROPERTY: header-args+ :padline no\n", 2),
        ("#+PROPERTY: header-args :tangle a\n* A\n:PROPERTIES:\n:header-args:python: {}\n:END:\n** B\n", 4),
    ],
    ids=["keyword", "drawer"],
)
def test_a_mistake_that_blocks_inherit_is_reported_once_where_it_is_written(above, line, wrong):
    write("note.org", above.format(wrong) + "#+begin_src python\nx\n#+end_src\n" * 3)
    with pytest.raises(org_chaos.NoteError) as caught:
        org_chaos.tangle("note.org")
    assert [problem.line for problem in caught.value.problems] == [line]


def test_lisp_that_has_no_bearing_on_the_file_needs_no_emacs():
    write("note.org", "#+begin_src conf :tangle a :dir (f) :var x=(g)\nx\n#+end_src\n")
    org_chaos.tangle("note.org")
    assert Path("a").read_text() == "x\n"


def test_a_file_is_saved_in_the_encoding_that_it_names():
    write("note.org", "#+begin_src python :tangle a.py\n# -*- coding: latin-1 -*-\né\n#+end_src\n")
    org_chaos.tangle("note.org")
    assert Path("a.py").read_bytes().endswith(b"\n\xe9\n")


def test_references_that_double_sixty_times_to_nothing_are_expanded_once_each():
    blocks = (f"#+name: b{n}\n#+begin_src sh :noweb yes\n<<b{n + 1}>><<b{n + 1}>>\n#+end_src\n" for n in range(60))
    note = write("note.org", "#+begin_src sh :tangle a :noweb yes\nx<<b0>>\n#+end_src\n" + "".join(blocks))
    assert [file.content for file in tangle(read(note))] == [b"x\n"]


def test_a_runaway_expansion_is_refused():
    blocks = (f"#+name: b{n}\n#+begin_src sh :noweb yes\n<<b{n + 1}>>\n<<b{n + 1}>>\n#+end_src\n" for n in range(60))
    note = write("note.org", "#+begin_src sh :tangle a :noweb yes\n<<b0>>\n#+end_src\n" + "".join(blocks))
    with pytest.raises(org_chaos.NoteError, match="expands to more than"):
        tangle(read(note))


def test_a_tangled_line_leads_back_to_its_line_in_the_note():
    note = write(
        "note.org",
        """
        #+begin_src python :tangle a.py :noweb yes :shebang #!/bin/python
        save()
        if True:
            <<part>>
        save()
        #+end_src
        #+name: part
        #+begin_src python
        load()
        #+end_src
        """,
    )
    (file,) = tangle(read(note))
    assert [file.note_line(line) for line in range(1, 6)] == [None, 2, 3, 9, 5]
