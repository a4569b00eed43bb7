"""One request, and the notes as the editor sees them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Document
from org_chaos.org.parse import parse, read
from org_chaos.org.text import Text
from org_chaos.pipeline import consent
from org_chaos.pipeline.point import criterion_at, project_at
from org_chaos.pipeline.publish import Marking
from org_chaos.pipeline.settings import Settings
from org_chaos.spec.project import Criterion, Project

Reply = dict[str, object]  # Only Emacs reads it.


class Unsaved(Exception):
    """Its argument lists files that a run would test without the changes that the editor has to them."""


class Buffer(TypedDict):
    file: str
    text: str


class Fields(TypedDict, total=False):
    """What Emacs sends. Each method takes only some of it."""

    id: int
    method: str
    file: str  # With `line`, where point is.
    line: int
    buffers: list[Buffer]  # The open notes.
    notes: str
    has_notes: bool  # Whether the user has chosen that folder.
    place: str | None  # The current file or folder, of any kind.
    open_notes: list[str]
    unsaved: list[str]  # The files of the other modified buffers, until the user has been asked about them.
    keywords: list[str]  # `org-todo-keywords`, each sequence as a `#+TODO:` line.
    name: str | None  # Of a project.
    criterion: tuple[str, int] | None  # With `name`: the identity of the only one to run.
    changed: bool
    jobs: int | None
    unconfined: bool
    force: bool
    granted: list[str]  # The digests of what the user has agreed to.
    lasting: bool
    run: str  # A finished one, to publish.
    marking: Marking
    refused: list[str]  # The titles of the criteria whose keywords Org would not change.
    command: str | None  # To watch for a draft.
    setup: str | None
    number: int  # Of the draft to accept.
    code: str  # Of a block that is being edited.
    ids: list[int]  # The requests to cancel.
    lens: str
    llm: str | None
    answer: str | None
    whole: bool
    region: list[int] | None


class Request:
    def __init__(self, fields: Fields, settings: Settings) -> None:
        self.fields, self.settings = fields, settings
        self._texts = {Path(buffer["file"]): buffer["text"] for buffer in fields.get("buffers") or ()}

    @property
    def file(self) -> Path:
        return Path(self.fields["file"])

    @property
    def line(self) -> int:
        return int(self.fields.get("line") or 1)

    @property
    def open_files(self) -> Iterator[Path]:
        return iter(self._texts)

    def text(self, path: Path) -> str | None:
        """The text of a file, if the editor sent it."""
        real = os.path.realpath(path)
        return next((text for file, text in self._texts.items() if os.path.realpath(file) == real), None)

    def document(self, path: Path | None = None) -> Document:
        """A note as it is now; by default the one with point."""
        path = path or self.file
        return read(path) if (text := self.text(path)) is None else parse(Text.of(text), path)

    def criterion(self, note: Document) -> tuple[Project, Criterion]:
        project = project_at(note, self.line)
        if not project or not (criterion := criterion_at(note, project, self.line)):
            message = 'there is no criterion here; go to a TODO heading with a chaos block, or under "Success Criteria"'
            raise NoteError(Problem(message, note.path, self.line))
        return project, criterion

    def permit(self, deeds: consent.Deeds) -> None:
        """Raises if the user is to be asked something first."""
        files = self.fields.get("unsaved") or ()
        if unsaved := [file for file in files if Path(os.path.realpath(file)).is_relative_to(deeds.folder)]:
            raise Unsaved(unsaved)
        consent.require(deeds, self.fields.get("granted") or [], bool(self.fields.get("lasting")))
