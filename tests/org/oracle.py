"""Comparing org-chaos with a real Emacs 30 on generated notes.

The tests do so for a few seeds. For a wide run, from `tests/`: python -m org.oracle tangle|edit FIRST LAST
"""

import os
import re
import stat
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from org.notes_to_edit import note_to_edit
from org.notes_to_tangle import note_to_tangle
from org_chaos.errors import NoteError
from org_chaos.org.edit import Editor
from org_chaos.org.parse import read
from org_chaos.org.tangle import tangle
from support import emacs30

STAMP = re.compile(rb"\[(?!2020)\d{4}-\d\d-\d\d \w+ \d\d:\d\d\]")


def ask_emacs(action, folder):
    command = [emacs30(), "-Q", "--batch", "-l", Path(__file__).with_name("oracle.el"), "-f", action, folder]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, umask=0o022)
    assert done.returncode == 0, done.stderr[-2000:]


def written(generate, seeds, folder):
    for seed in seeds:
        (folder / str(seed)).mkdir(parents=True)
        for name, content in generate(seed).items():
            (folder / str(seed) / name).write_bytes(content)
    return {seed: folder / str(seed) for seed in seeds}


def compare_tangling(seeds, folder):
    """Yields the seed, the outcome and the particulars. Only the outcome "different" is a fault."""
    cases = written(note_to_tangle, seeds, folder)
    given = {path for case in cases.values() for path in case.iterdir()}
    ours = {seed: _tangled(case / "note.org") for seed, case in cases.items()}
    ask_emacs("oracle-tangle", folder)
    for seed, case in cases.items():
        files = (path for path in case.rglob("*") if path.is_file() and path not in given)
        theirs = {path.relative_to(case): (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) for path in files}
        if failure := theirs.get(Path("failure")):
            yield seed, "both refuse" if isinstance(ours[seed], str) else "only Emacs refuses", failure[0]
        elif isinstance(ours[seed], str):
            yield seed, "only we refuse", ours[seed]
        else:
            names = [name for name in theirs | ours[seed] if theirs.get(name) != ours[seed].get(name)]
            yield seed, "different" if names else "same", [(n, theirs.get(n), ours[seed].get(n)) for n in names]


def _tangled(note):
    try:
        return {file.path.relative_to(note.parent): (file.content, file.mode or 0o644) for file in tangle(read(note))}
    except NoteError as error:
        return str(error)


def compare_editing(seeds, folder):
    cases = written(note_to_edit, seeds, folder)
    ours = {seed: _comparable(edited(read(case / "note.org"))) for seed, case in cases.items()}
    ask_emacs("oracle-edit", folder)
    for seed, case in cases.items():
        theirs = _comparable((case / "note.org").read_bytes())
        if (case / "failure").exists():
            yield seed, "only Emacs refuses", (case / "failure").read_text()
        else:
            yield seed, "same" if theirs == ours[seed] else "different", [("note", (theirs,), (ours[seed],))]


def _comparable(note):
    """Without the time, and without the empty lines after a new entry: Org may write over one, and we keep it."""
    return re.sub(rb"(- .*\[now\]\r?\n)(?:\r?\n)+", rb"\1", STAMP.sub(b"[now]", note))


def edited(document):
    editor = Editor(document)
    for heading in document.root.subtree():
        if wish := re.search(r" to=(\S+)", heading.title):
            editor.set_keyword(heading, wish[1])
    editor.finish()
    return document.text.encode()


def main(kind, first, last):
    os.umask(0o022)
    compare, outcomes = {"tangle": compare_tangling, "edit": compare_editing}[kind], Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed, outcome, particulars in compare(range(int(first), int(last)), Path(folder)):
            outcomes[outcome] += 1
            if outcome != "same":
                print(seed, outcome, repr(particulars), sep="\t")
    print(dict(outcomes))
    return bool(outcomes["different"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
