from pathlib import Path

import pytest

import org_chaos
from org_chaos.org.parse import read
from org_chaos.pipeline.settings import files_inside
from support import emacs30, needs, write
from support import org_chaos as run

NOTE = """
    #+name: double
    #+begin_src sh :var n=1
    touch ran; echo $((n * 2))
    #+end_src
    #+begin_src sh :tangle (concat "bin/" "é.sh") :mkdirp yes :shebang #!/bin/sh :noweb yes
    echo <<double(n=21)>>
    #+end_src
    #+begin_src conf :tangle plain.conf
    x
    #+end_src
    """


@pytest.fixture(params=["emacs", "emacs30"])
def emacs(request, monkeypatch):
    needs("emacs")
    monkeypatch.setenv("ORG_CHAOS_EMACS", str(emacs30()) if request.param == "emacs30" else "")


def test_code_runs_only_with_eval_and_the_files_still_have_one_owner(emacs):
    write("note.org", NOTE)
    refusal = run("tangle", "note.org")
    assert refusal.returncode == 2 and refusal.stderr.startswith("note.org:5: ") and "--eval" in refusal.stderr
    assert [path.name for path in Path().iterdir()] == ["note.org"]

    assert run("tangle", "--eval", "note.org").returncode == 0
    script = Path("bin/é.sh")
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("#!/bin/sh\necho 42\n", 0o755)
    assert Path("plain.conf").read_text() == "x\n"

    script.write_text("my edit")
    assert "note.org:5: bin/é.sh was edited" in run("tangle", "--eval", "note.org").stderr
    assert script.read_text() == "my edit"


def test_a_block_that_fails_leaves_no_file_half_right(emacs):
    write("note.org", NOTE.replace("touch ran;", "echo no luck >&2; exit 3;"))
    with pytest.raises(org_chaos.NoteError, match=r"^note.org:5: Emacs could not .* exited with 3: no luck"):
        org_chaos.tangle("note.org", evaluate=True)
    assert [path.name for path in Path().iterdir()] == ["note.org"]


def test_a_project_gets_only_its_own_files_from_emacs(tmp_path):
    needs("emacs")
    files = files_inside(tmp_path / "bin", read(write("note.org", NOTE)), evaluate=True)
    assert [file.path.name for file in files] == ["é.sh"] and not Path("bin").exists()


def test_emacs_is_started_only_for_a_note_that_needs_it(monkeypatch):
    monkeypatch.setenv("ORG_CHAOS_EMACS", "./absent")
    assert org_chaos.tangle(write("plain.org", "#+begin_src sh :tangle a\nx\n#+end_src\n"), evaluate=True).changed
    with pytest.raises(org_chaos.NoteError, match=r"^note.org:5: --eval cannot start ./absent"):
        org_chaos.tangle(write("note.org", NOTE), evaluate=True)
