"""Without a model or a language model: the questions that the words of a proposal raise. They are never findings."""

import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from org_chaos.review.forms import Form
from org_chaos.review.lenses import LENSES
from org_chaos.review.proposal import Proposal
from org_chaos.spec import toml
from org_chaos.words import clip, sentence

_QUOTES, _ROWS = 2, 8  # For each question, and in the table.
_LONGEST = 400  # Characters of a sentence.
_NO_PROSE = re.compile(r"\s*(#\+|# |:[\w+-]+:(\s|$)|<!--|[-=|+: ]*$)|#+ |\*+ (?=\S)")
_FENCE = re.compile(r"\s*(```|~~~|#\+(begin|end)_(src|example|comment|export))", re.IGNORECASE)
_DENIED = re.compile(r"(not|never|n.t) (use|need|have)( \w+){0,4} $", re.IGNORECASE)
_ITEM = re.compile(r"\s*(?:[-+*]|\d+[.)])\s+|\s*(?=\|)")


class Question(NamedTuple):
    angle: str
    text: str
    quotes: list[str]
    faults: list[str]  # That a model would put it to the test with.


def questions(proposal: Proposal, lens: str) -> list[Question]:
    sentences, found = list(_sentences(proposal)), list[Question]()
    for topic in tomllib.loads(files(__package__).joinpath("topics.toml").read_text())["topic"]:
        words = re.compile(rf"(?<!\w)(?:{topic['words']})(?!\w)", re.IGNORECASE)
        mentions = ((text, mention.start()) for text in sentences if (mention := words.search(text)))
        meant = ((text, at) for text, at in mentions if not _DENIED.search(text, max(at - 80, 0), at))
        quotes = list(dict.fromkeys(_around(text, at) for text, at in meant))
        found += (Question(own[lens], own["text"], quotes, topic["faults"]) for own in topic["question"] if quotes)
    return found


def page(proposal: Proposal, lens: str, asked: list[Question], form: Form) -> Iterator[str]:
    yield form.heading(1, f"Questions for: {proposal.title}")
    yield form.text(
        "Nothing was tested. These are questions, not findings: words in the proposal raised them, and it may answer "
        "them elsewhere."
        if asked
        else "Nothing was tested, and none of its words raises one of our questions, which know only English."
    )
    for angle in LENSES[lens]:
        if own := [question for question in asked if question.angle == angle]:
            yield form.heading(2, sentence(angle))
            yield form.items(
                " ".join([question.text, *(f"“{quote}”" for quote in question.quotes[:_QUOTES])]) for question in own
            )
    yield form.heading(2, "A model to fill in")
    yield form.text(
        "To get answers, describe the design as a table of steps. Give each row one thing that cannot be cut in two: "
        "who does it, when, and which names it sets, as in charged += 1. Put what must stay true under `always`. "
        "Then add both to the proposal and review it again, which tries every order of the steps."
    )
    text = " ".join(proposal.text.split())
    steps = sorted({quote for question in asked if question.faults for quote in question.quotes}, key=text.find)
    rows = [["program", clip(step, 60), "", ""] for step in steps[:_ROWS] or ["the first step"]]
    yield form.table("design", ["actor", "step", "when", "do"], rows)
    faults = [fault for fault in ("crash", "retry", "race") if any(fault in question.faults for question in asked)]
    keys = {"model": "design", "state": {"done": 0}, "fault": faults or "none"}
    yield form.model(toml.dumps(keys | {"always": {"It is done at most once": "done <= 1"}}))
    yield form.text(
        "Or have a language model read the proposal: name one with --llm, or print the request with --prompt, paste "
        "it into any chat, and hand the reply to --answer."
    )


def _sentences(proposal: Proposal) -> Iterator[str]:
    paragraphs, is_code = [""], False
    is_org = proposal.path.suffix.lower() == ".org"
    for line in proposal.text.split("\n"):
        is_code ^= bool(fence := _FENCE.match(line))
        item = None if is_org and line.startswith("*") else _ITEM.match(line)
        if fence or is_code or (_NO_PROSE.match(line) and not (item and re.search(r"\w", line))):
            paragraphs.append("")
        elif item:
            paragraphs.append(line[item.end() :])
        else:
            paragraphs[-1] += f" {line}"
    for paragraph in paragraphs:
        yield from re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) ", " ".join(paragraph.split()))


def _around(text: str, place: int) -> str:
    start = max(place - _LONGEST // 2, 0) if len(text) > _LONGEST else 0
    return "…" * bool(start) + clip(text[start:], _LONGEST)
