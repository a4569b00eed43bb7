"""A project folder as a trial would find it, less what a run of org-chaos itself changes there."""

import glob
import os
import re
import shutil
from pathlib import Path

from org_chaos.core.reads import Read
from org_chaos.core.state import matches
from org_chaos.fs import fingerprints
from org_chaos.org.document import COOKIE, Document
from org_chaos.org.tangle import Tangled
from org_chaos.spec.project import Project

_REPORT_FILE = re.compile(r"docs/Chaos_Report(\.org|-\w+-\w+\.svg)")
_DEPENDENCIES = re.compile(r"(^|/)(\.git|\.hg|node_modules|site-packages|\.?venv)(/|$)")
_MARK = re.compile(r'\s*(:(CHAOS_\w+|PROPERTIES|LOGBOOK|END):|#\+PROPERTY: CHAOS_|CLOSED:|- (State "|CLOSING NOTE)|$)')


def is_own_work(name: str) -> bool:
    """And not a dependency, or the state of version control."""
    return not name.startswith("/") and not _DEPENDENCIES.search(name)


def unmarked(note: Document) -> str:
    """A fingerprint of the note that marking it does not change."""
    titles = {heading.line: COOKIE.sub("", heading.title) for heading in note.root.subtree()}
    lines = (titles.get(number, line) for number, line in enumerate(note.text.lines, 1) if not _MARK.match(line))
    return fingerprints.of_content("\n".join(lines).encode(errors="replace"))


def _packages(folder: str) -> str:
    places = [folder] if folder.endswith("node_modules") else glob.glob(f"{glob.escape(folder)}/lib/py*/*-packages")
    return " ".join(fingerprints.outside("list", place) for place in sorted(places))


class ProjectView:
    def __init__(self, project: Project, note: Document, files: list[Tangled], copy: str | None = None) -> None:
        """`files` are what the note tangles there. With `copy`, the view is of that copy of the folder."""
        assert project.path
        self.folder, self._exclude, self._note = os.path.realpath(project.path), project.exclude, note
        self._root, self._note_name = copy or self.folder, self._name(note.path)
        self._tangled = {self._name(file.path): file for file in files}

    def stamp(self, read: Read) -> str | None:
        """While this stays the same, so does the fingerprint. None where nothing quicker will do."""
        if read.way in ("list", "import") or read.path in self._tangled or read.path in (self._note_name, "docs"):
            return None
        return fingerprints.stamp(f"{self.folder}/{read.path}")

    def fingerprint(self, read: Read) -> str:
        way, name = read
        if self._is_hidden(name):
            return ""
        if (real := os.path.realpath(path := f"{self.folder}/{name}")) != os.path.normpath(
            path
        ):  # What it leads to has a read of its own.
            return f"-> {os.path.relpath(real, self.folder)}"
        if way in ("list", "import"):
            return fingerprints.of_names(self._names_in(name), way)
        if name == self._note_name:
            return "note" if way in ("look", "time") else unmarked(self._note)
        return self._of_file(name, with_time=way == "time")

    def of_all(self) -> str:
        """It changes with any file of the project's own, and when a package is installed or removed."""
        folders, stamps = ["."], []
        for folder in folders:
            for name in sorted(self._names_in(folder)):
                name = name if folder == "." else f"{folder}/{name}"
                if not is_own_work(name):
                    stamps.append((name, _packages(f"{self.folder}/{name}")))
                else:
                    found = self.stamp(read := Read("look", name))
                    stamps.append((name, self.fingerprint(read) if found is None else found))
                    if stamps[-1][1] == fingerprints.FOLDER and not os.path.islink(f"{self.folder}/{name}"):
                        folders.append(name)
        programs = [shutil.which(name) or "" for name in ("python3", "python", "node", "ruby")]
        stamps += ((path, _packages(os.path.dirname(os.path.dirname(path)))) for path in filter(None, programs))
        return fingerprints.of_content(ascii(stamps).encode())

    def line(self, name: str, number: int) -> str:
        """Empty if there is none."""
        try:
            lines = Path(self._root, name).read_text(errors="replace").split("\n")
        except OSError:
            return ""
        return "".join(lines[number - 1 : number]).strip()

    def _of_file(self, name: str, with_time: bool) -> str:
        on_disk = fingerprints.of_file(f"{self._root}/{name}", with_time)
        if name == "docs" and on_disk == fingerprints.FOLDER and not self._names_in(name):
            return ""
        if not (file := self._tangled.get(name)):
            return on_disk
        tangled = fingerprints.of_content(file.content)
        # One that was edited by hand is not what was tested either.
        return f"{tangled} {file.mode}" if on_disk.partition(" ")[0] in ("", tangled) else f"edited {on_disk}"

    def _names_in(self, folder: str) -> set[str]:
        start = "" if folder == "." else f"{folder}/"
        names = fingerprints.names_in(f"{self._root}/{folder}")
        names |= {name[len(start) :].partition("/")[0] for name in self._tangled if name.startswith(start)}
        if folder == "." and os.path.isdir(f"{self._root}/docs") and not self._names_in("docs"):
            names.discard("docs")
        return {name for name in names if not self._is_hidden(start + name)}

    def _is_hidden(self, name: str) -> bool:
        return bool(_REPORT_FILE.fullmatch(name)) or any(matches(name, glob) for glob in self._exclude)

    def _name(self, path: Path) -> str:
        return os.path.relpath(os.path.realpath(path), self.folder)
