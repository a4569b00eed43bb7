import re
from pathlib import Path

import pytest

from org_chaos.review.api import review_text
from org_chaos.review.lenses import LENSES
from org_chaos.review.proposal import Proposal
from org_chaos.review.questions import questions
from support import org_chaos, snapshot, write

LOCK = "The job takes a lock file, e.g. run.lock, before it starts."
POST = "A POST that fails is retried three times."
OVERWRITE = "Then it overwrites state.json."
PROSE = f"{LOCK.replace(' before', chr(10) + 'before')} {POST}\n\n- {OVERWRITE}\n- The logo is blue.\n"


@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize("name", ["plan.md", "plan.org", "plan.txt"])
def test_each_question_quotes_the_sentence_that_raised_it(name, lens):
    asked = questions(Proposal.of(PROSE, Path(name)), lens)

    def quoted_by(word):
        return {quote for question in asked if word in question.text for quote in question.quotes}

    assert (quoted_by("holder"), quoted_by("idempotent"), quoted_by("power cut")) == ({LOCK}, {POST}, {OVERWRITE})
    assert {question.angle for question in asked} <= LENSES[lens].keys() and not quoted_by("clock")


def test_every_question_belongs_to_an_angle_of_each_lens():
    text = "lock retry save api pay unless cache queue cron ttl flag purge schema history token skip"
    for lens, angles in LENSES.items():
        assert {question.angle for question in questions(Proposal.of(text, Path("p.txt")), lens)} == angles.keys()


def test_code_headings_and_what_is_not_used_raise_none():
    text = "# Locks\n\nWe do not use a cache or a queue.\n\n```\nretry()\n```\n"
    assert questions(Proposal.of(text, Path("p.md")), "pressure") == []


def test_they_are_neither_findings_nor_an_approval_and_change_no_file():
    before = snapshot(write("plan.md", PROSE).parent)
    done = org_chaos("review", "plan.md", "--save", "--into", "plan.md")
    assert done.returncode == 3 and f"“{POST}”" in done.stdout and snapshot(".") == before
    assert "💥" not in done.stdout and "Proceed" not in done.stdout


@pytest.mark.parametrize("name", ["plan.md", "plan.org"])
def test_the_model_runs_once_a_row_is_filled_in(name):
    page = review_text(PROSE, Path(name)).text
    model = re.search(r"(#\+name|<!-- name).*(end_src|```)\n", page, re.DOTALL)[0]
    assert review_text(PROSE + "\n" + model.replace("|    |\n", "| done += 1 |\n", 1), Path(name)).exit_status == 1
