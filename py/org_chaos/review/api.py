"""What the command line and Emacs call."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from org_chaos.errors import NoteError, Problem, short_path, suggest
from org_chaos.org.parse import read
from org_chaos.org.text import Text
from org_chaos.report.results import UNDECIDED, WRONG
from org_chaos.review import questions
from org_chaos.review.conduct import Request, conduct
from org_chaos.review.context import gather, root_of, saved_name
from org_chaos.review.finding import Outcome
from org_chaos.review.forms import FORMS, Form
from org_chaos.review.into import add_review
from org_chaos.review.page import Page
from org_chaos.review.prompts import attack_prompt
from org_chaos.review.proposal import Proposal, is_org
from org_chaos.review.record import deserves_a_record, save_record
from org_chaos.spec.project import Project

_NOTHING_WRITTEN = "Nothing was written."


@dataclass(frozen=True)
class Review:
    text: str
    exit_status: int
    problems: tuple[Problem, ...] = ()  # Why a file could not be written. The review itself is not lost over that.


def review_text(
    text: str,
    path: Path,
    *,
    lens: str = "pressure",
    llm: str | None = None,
    answer: str | None = None,
    form: str | None = None,
    cancel: threading.Event | None = None,
    part: tuple[int, int] | None = None,
) -> Review:
    """Review `text` as if it stood in `path`, and write nothing. `form` is "org" or "markdown", else as the file is.

    `part` is the first and the last line to review. Its models may name tables and blocks in the rest.
    Raises `NoteError` for a wrong proposal or call, and for a review that did not come to its end.
    """
    chosen = _form(path, form)
    request = Request(lens, llm, answer, cancel=cancel or threading.Event())
    proposal = Proposal.of(text, path, part=part)
    if asked := _questions(proposal, request, chosen):
        return asked
    outcome = conduct(proposal, request)
    hint = " A critical, lasting constraint survived; org-chaos review --save records it." * deserves_a_record(outcome)
    return Review(_text(outcome, chosen, [_NOTHING_WRITTEN + hint]), outcome.exit_status)


def review_file(proposal: Proposal, request: Request, into: Path | None = None, save: bool = False) -> Review:
    if into and (into.is_dir() or not into.parent.is_dir()):
        raise NoteError(Problem("the review cannot be added here; name a file in a folder that exists", into))
    if asked := _questions(proposal, request, _form(proposal.path)):
        return asked
    outcome = conduct(proposal, request)
    done: list[str] = []
    problems: tuple[Problem, ...] = ()
    try:
        done += _write(proposal, outcome, into, save)
    except NoteError as error:
        problems = error.problems
    text = _text(outcome, _form(proposal.path), done or [_NOTHING_WRITTEN])
    return Review(text, WRONG if problems else outcome.exit_status, problems)


def read_proposal(path: Path, topic: str | None = None) -> Proposal:
    return Proposal.of(str(Text.read(path)), path, topic)


def prompt_for(proposal: Proposal, request: Request) -> str:
    return attack_prompt(proposal, request.context(proposal), request.lens)


def prompt_for_text(text: str, path: Path, *, lens: str = "pressure", part: tuple[int, int] | None = None) -> str:
    return prompt_for(Proposal.of(text, path, part=part), Request(lens))


def prompt_for_project(project: Project) -> str:
    """The request for a project's part of its note. It also asks for drafts for the untested criteria."""
    document, request = read(project.note), Request()
    last = document.heading_at(project.line).subtree_end
    proposal = Proposal.of("\n".join(document.text.lines[max(project.line - 1, 0) : last]), project.note, project.name)
    context = gather(proposal, root_of(project.path or project.note.parent), request.budget)
    untested = [criterion.title for criterion in project.criteria if not criterion.experiments]
    return attack_prompt(proposal, context, request.lens, untested)


def _questions(proposal: Proposal, request: Request, form: Form) -> Review | None:
    """Where there is nothing to run and nobody to read it. They are no approval, and are never written anywhere."""
    if request.llm or request.answer is not None or proposal.models():
        return None
    parts = questions.page(proposal, request.lens, questions.questions(proposal, request.lens), form)
    return Review("\n\n".join([*parts, _NOTHING_WRITTEN]) + "\n", UNDECIDED)


def _write(proposal: Proposal, outcome: Outcome, into: Path | None, save: bool) -> Iterator[str]:
    if outcome.second_prompt:
        return
    if save or deserves_a_record(outcome):
        root, name = root_of(proposal.path.parent), saved_name(proposal)
        existed = save_record(root, name, outcome, os.path.relpath(proposal.path, root))
        reason = "" if save else ", because a critical, lasting constraint survived"
        yield f"{'Updated' if existed else 'Wrote'} {short_path(root / name)}{reason}."
    if into:
        form = _form(into)
        yield add_review(into, str(Page(outcome, form)), f"{proposal.slug} {outcome.lens}", form, outcome.was_read)


def _form(path: Path, name: str | None = None) -> Form:
    if name and name not in FORMS:
        raise NoteError(Problem(f'there is no form "{name}"; {suggest(name, FORMS)}'))
    return FORMS[name or ("org" if is_org(path) else "markdown")]


def _text(outcome: Outcome, form: Form, done: list[str]) -> str:
    parts = [str(Page(outcome, form)), form.text(" ".join([*outcome.notices, *done]))]
    if outcome.second_prompt:
        parts += [form.heading(2, "The request for the second pass"), form.verbatim(outcome.second_prompt)]
    return "\n\n".join(parts) + "\n"
