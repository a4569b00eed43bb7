import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import org_chaos
from support import org_chaos as run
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


def test_check_shows_the_drift_as_a_diff_and_writes_nothing():
    org_chaos.tangle(note("one\ntwo"))
    Path("out.sh").write_bytes(b"one\n\x1b[2Jmine")
    done = run("tangle", "--check", "note.org")
    assert (done.returncode, Path("out.sh").read_bytes()) == (1, b"one\n\x1b[2Jmine")
    assert (
        "--- out.sh\n+++ out.sh\n@@ -1,2 +1,2 @@\n one\n-\\x1b[2Jmine\n\\ No newline at end of file\n+two\n"
        in done.stdout
    )


def test_a_wrong_mode_is_drift_and_is_mended_without_a_new_time():
    path = write("note.org", "#+begin_src sh :tangle out.sh :tangle-mode o750\nx\n#+end_src\n")
    org_chaos.tangle(path)
    os.chmod("out.sh", 0o600)
    os.utime("out.sh", (5, 5))
    assert list(org_chaos.tangle(path, check=True).diffs.values()) == ["old mode 600\nnew mode 750"]
    org_chaos.tangle(path)
    assert (os.stat("out.sh").st_mode & 0o777, os.stat("out.sh").st_mtime) == (0o750, 5)


def test_a_broken_note_is_reported_and_the_others_are_tangled():
    write("a.org", "#+begin_src sh :tangle half.sh\nx\n#+end_src\n#+begin_src sh :tangle (f)\nx\n#+end_src\n")
    note("one")
    done = run("tangle", ".")
    assert (done.returncode, done.stderr[:9], done.stdout[:14]) == (2, "a.org:4: ", "wrote: out.sh\n")
    assert not Path("half.sh").exists()


def test_two_notes_cannot_own_one_file_even_through_a_link():
    note("one")
    write("other.org", "#+begin_src sh :tangle alias.sh\ntwo\n#+end_src\n")
    os.symlink("out.sh", "alias.sh")
    with pytest.raises(org_chaos.NoteError, match=r"alias.sh is also tangled from note.org:1"):
        org_chaos.tangle(".")
    assert not Path("out.sh").exists()


def test_runs_at_once_leave_a_whole_file_that_still_counts_as_ours():
    for number in range(8):
        write(f"{number}.org", f"#+begin_src sh :tangle out.sh\n{str(number) * 9999}\n#+end_src\n")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda number: org_chaos.tangle(f"{number}.org", force=True), range(8)))
    assert [result.notices for result in results] == [[]] * 8 and len(set(Path("out.sh").read_text())) == 2
    assert org_chaos.tangle(note("one")).changed
