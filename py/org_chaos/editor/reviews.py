"""Design reviews."""

from org_chaos.editor.request import Reply, Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem
from org_chaos.org.parse import read
from org_chaos.pipeline.marks import counterpart
from org_chaos.pipeline.point import project_at
from org_chaos.review import markdown
from org_chaos.review.api import prompt_for_project, prompt_for_text, review_text
from org_chaos.spec.discover import projects_in


def review(request: Request) -> Reply:
    fields = request.fields
    found = review_text(
        _text(request),
        request.file,
        lens=fields["lens"],
        llm=fields.get("llm"),
        answer=fields.get("answer"),
        form="org",
        cancel=request.settings.cancel,
        part=_part(request),
    )
    return {"text": found.text, "status": found.exit_status}


def prompt(request: Request) -> str:
    return prompt_for_text(_text(request), request.file, lens=request.fields["lens"], part=_part(request))


def project_prompt(request: Request) -> str | None:
    if not (project := project_at(request.document(), request.line)):
        return None
    # The prompt quotes the saved note, in which the project may have other lines.
    if not (saved := counterpart(project, projects_in(read(project.note), CATALOGUE))):
        raise NoteError(Problem("this project is not in the saved note yet; save it first", project.note, request.line))
    return prompt_for_project(saved)


def _text(request: Request) -> str:
    return request.text(request.file) or ""


def _part(request: Request) -> tuple[int, int]:
    """The first and the last line of the `whole` text, of a `region`, or of the section at point."""
    lines = _text(request).split("\n")
    first, last = request.fields.get("region") or (1, len(lines))
    if not request.fields.get("whole") and not request.fields.get("region"):
        headings = _headings(request, lines)
        if above := [(line, level) for line, level in headings if line <= request.line]:
            first, depth = above[-1]
            last = next((line - 1 for line, level in headings if line > first and level <= depth), last)
    return first, last


def _headings(request: Request, lines: list[str]) -> list[tuple[int, int]]:
    """The line and level of each."""
    suffix = request.file.suffix.lower()
    if suffix == ".org":
        return [(heading.line, heading.level) for heading in request.document().root.subtree() if heading.level]
    return markdown.headings(lines) if suffix in (".md", ".markdown") else []
