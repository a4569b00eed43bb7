"""One `chaos` block: running it, and finding its mistakes."""

from org_chaos.core.verdict import Verdict
from org_chaos.editor.diagnostics import in_note
from org_chaos.editor.request import Reply, Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import Problem, in_order
from org_chaos.org.parse import parse
from org_chaos.org.tangle.header_args import header_args
from org_chaos.org.text import Text
from org_chaos.pipeline.single import run_block
from org_chaos.report.quoting import inert
from org_chaos.report.text import verdict_lines
from org_chaos.spec.blocks import BlockReader
from org_chaos.spec.discover import projects_in


def run(request: Request) -> str:
    return verdict_text(run_block(request.document(), request.line, request.settings, permit=request.permit))


def verdict_text(verdict: Verdict) -> str:
    return inert("\n".join(verdict_lines(verdict)))


def mistakes(request: Request) -> list[Reply]:
    """Those of a note, with its stale results and faulty lines.

    With `code`, those of a block that is being edited apart from it, by its own lines.
    """
    if (code := request.fields.get("code")) is not None:
        return _in_edited_block(request, code)
    note = request.document()
    reader = BlockReader(note, CATALOGUE)
    reader.check(note.live_headings())
    projects = projects_in(note, CATALOGUE)
    problems = reader.problems + [problem for project in projects for problem in project.problems]
    marks = [_located(problem, 0) for problem in in_order(problems) if problem.file == note.path]
    return marks + [mark for project in projects if not project.problems for mark in in_note(note, project)]


def _in_edited_block(request: Request, code: str) -> list[Reply]:
    """It is put after the note, so that it can refer to the note's blocks."""
    text = f"{request.text(request.file)}\n* Edited\n#+begin_src chaos\n{code}\n#+end_src\n"
    note = parse(Text.of(text), request.file)
    if not note.blocks:
        return []
    reader, block = BlockReader(note, CATALOGUE), note.blocks[-1]
    if original := next((own for own in note.blocks if own.line <= request.line <= own.end_line), None):
        block.arguments = f":noweb {header_args(note, original, evaluated=False).written.get(':noweb') or 'no'}"
    reader.keys(block)
    return [_located(problem, block.line) for problem in in_order(reader.problems) if problem.line >= block.line]


def _located(problem: Problem, lines_before: int) -> Reply:
    return {"line": max(problem.line - lines_before, 1), "message": problem.message}
