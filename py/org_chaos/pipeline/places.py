"""Where the line at fault is by now."""

import os

from org_chaos.org.tangle import Tangled
from org_chaos.report.format import SourceJson
from org_chaos.spec.project import Project


def line_in(text: str, source: SourceJson) -> int | None:
    """The nearest line that reads as the one that was tested. None if that has been edited."""
    if not source.get("text"):
        return source["line"]
    same = (number for number, line in enumerate(text.split("\n"), 1) if line.strip() == source["text"])
    return min(same, key=lambda number: abs(number - source["line"]), default=None)


def path_of(project: Project, source: SourceJson) -> str:
    return os.path.realpath(os.path.join(project.path or "", source["file"]))


def note_line(project: Project, files: list[Tangled], source: SourceJson) -> int | None:
    """The line of the note that it is tangled from, if it is."""
    for file in (file for file in files if os.path.realpath(file.path) == path_of(project, source)):
        if line := line_in(file.content.decode(errors="replace"), source):
            return file.note_line(line)
    return None
