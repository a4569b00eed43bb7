import os
from pathlib import Path

import pytest

import org_chaos
from support import write


def note(code):
    return write("note.org", f"#+begin_src sh :tangle out.sh\n{code}\n#+end_src\n")


def test_a_file_follows_its_note_and_keeps_its_time_when_nothing_changed():
    org_chaos.tangle(note("one"))
    assert org_chaos.tangle(note("two"), check=True).changed == [Path("out.sh").absolute()]
    org_chaos.tangle("note.org")
    written = os.stat("out.sh").st_mtime_ns
    assert not org_chaos.tangle("note.org").changed
    assert (Path("out.sh").read_text(), os.stat("out.sh").st_mtime_ns) == ("two\n", written)


def test_an_edit_is_overwritten_only_by_force_and_even_then_is_kept():
    org_chaos.tangle(note("one"))
    write("out.sh", "my edit")
    with pytest.raises(org_chaos.NoteError, match=r"note.org:1: out.sh was edited .* --force"):
        org_chaos.tangle(note("two"))
    assert Path("out.sh").read_text() == "my edit"
    (notice,) = org_chaos.tangle("note.org", force=True).notices
    assert (Path("out.sh").read_text(), Path(notice.split(" now in ")[1]).read_text()) == ("two\n", "my edit")


def test_with_no_record_a_file_newer_than_its_note_counts_as_edited():
    path = note("one")
    os.utime(write("out.sh", "unknown"), (path.stat().st_mtime + 5,) * 2)
    with pytest.raises(org_chaos.NoteError):
        org_chaos.tangle(path)
    os.utime("out.sh", (0, 0))
    assert org_chaos.tangle(path).changed
