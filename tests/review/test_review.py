"""What a review reads, says and writes."""

import datetime
import os
import re
import textwrap
from pathlib import Path

import pytest

from org_chaos import scan
from org_chaos.errors import NoteError
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from org_chaos.review.api import prompt_for_project, prompt_for_text, read_proposal, review_file, review_text
from org_chaos.review.conduct import Request
from org_chaos.review.labels import Label
from org_chaos.review.lenses import LENSES
from places import ROOT
from review.replies import MODELLED, PROCEED, PROPOSAL, reply
from support import IN_PLACE, block, note, org_chaos, snapshot, write

PLAN, RECORD = Path("plan.md"), Path("docs/external-references/checkout-payments-stress-test.md")
MANUAL = (ROOT / "docs" / "design.md").read_text()
IN_MARKDOWN = re.search(r"^````markdown\n(.*?)^````", MANUAL, re.M | re.S)[1]
ADR = "# 7. Payments\nOnly the billing service may charge a card."


def reviewed(*findings, lens="pressure", **where):
    if not PLAN.exists():
        write(PLAN, PROPOSAL)
    return review_file(read_proposal(PLAN), Request(lens, answer=reply(*findings)), **where)


def test_a_files_own_models_run_and_nothing_else_does_or_changes():
    text = (ROOT / "notes" / "checkout.org").read_text() + block({"run": f"touch {Path.cwd()}/ran", "fault": "none"})
    write("design.org", text)
    before, done = snapshot("."), org_chaos("review", "design.org")
    headings = re.findall(r"^\*+ (.*)", done.stdout, re.M)
    assert done.returncode == 1 and done.stdout.count("💥") == 3 and snapshot(".") == before
    assert headings[1:4] == ["What to do", "Why", "Invariants"] and done.stdout.endswith("Nothing was written.\n")
    assert headings[5:8] == ["How it breaks", "The breaking trace", "The fix"]
    assert not re.search("critical|major|minor", done.stdout, re.I)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["plan.md", "plan.txt"])
def test_the_markdown_in_the_manual_breaks_however_it_is_saved(name, encoding):
    Path(name).write_text(IN_MARKDOWN, encoding, newline="\r\n")
    assert "💥 guest #2: book it" in review_file(read_proposal(Path(name)), Request()).text


@pytest.mark.parametrize(
    "text",
    [
        IN_MARKDOWN.replace("# Seat booking", "# COMMENT threads"),
        IN_MARKDOWN.replace("# Seat booking", "# Seats :ARCHIVE:"),
        textwrap.indent(IN_MARKDOWN, "> ", lambda line: True),
        textwrap.indent(IN_MARKDOWN, "  > >", lambda line: True),
        IN_MARKDOWN.replace("```chaos", "1. ```chaos"),
        f"> ```sh\n> never closed\n\n- ```sh\n  > ```\n  ```\n{IN_MARKDOWN}",
        textwrap.indent(IN_MARKDOWN.replace("\n\n```chaos", "\nThe rules:\n```chaos"), "      "),
        IN_MARKDOWN.replace("```chaos", "<details>\n```chaos"),
    ],
    ids=["comment", "archive", "quote", "nested quote", "list item", "after other fences", "indented", "in HTML"],
)
def test_a_model_runs_wherever_it_stands_in_markdown(text):
    assert "💥 guest #2: book it" in review_text(text, PLAN).text


@pytest.mark.parametrize(
    "table",
    [
        "actor | step | when | do\n--- | --- | --- | ---\nguest | look | | free = seats > 0\n"
        "guest | book it | free | seats -= 1",
        "| actor | step | when | do |\n|-|-|-|-|\n| guest | look | | free = seats > 0 |\n"
        "guest | book it | free | seats -= 1 |\n## Not | a row",
        "| actor | step | when | do |\n|:-:|:-|-:| - |\n| guest | look | | free = seats > 0 |\n"
        "| guest | book it | free | seats -= 1 |\n\nNot | a row",
    ],
    ids=["no outer bars", "one row without", "short rule"],
)
def test_a_table_may_have_any_form_that_markdown_allows(table):
    text = re.sub(r"(?:^\|.*\n)+", f"{table}\n", IN_MARKDOWN, flags=re.M)
    assert "💥 guest #2: book it" in review_text(text, PLAN).text


@pytest.mark.parametrize(("above", "status"), [("*** TODO Once\n**** Experiment", 1), ("** Defaults", 0)])
def test_a_used_model_runs_if_it_belongs_to_a_criterion(above, status):
    base = {"model": [{"actor": "a", "do": "n += 1"}], "state": {"n": 0}, "fault": "retry", "always": "n < 2"}
    rest = f"{above}\n#+name: base\n{block(base)}"
    path = note({"TODO Calm": {"use": "base", "fault": "none"}}, title="TODO Demo", rest=rest)
    assert review_text(path.read_text(), path).exit_status == status


def test_an_approval_by_models_alone_says_what_it_covers():
    result = review_text(IN_MARKDOWN.replace('"race"', '"retry"'), PLAN)
    assert result.exit_status == 0 and PROCEED in result.text and "No language model read the proposal" in result.text


def test_an_inconclusive_model_keeps_even_a_clean_reply_from_approving():
    result = review_text(
        IN_MARKDOWN.replace('"race"', '"none"').replace("seats = 1", "seats = 0"), PLAN, answer=reply()
    )
    assert result.exit_status == 3 and PROCEED not in result.text and "never fires" in result.text


def test_a_model_with_a_failing_expression_is_no_approval():
    result = review_text(IN_MARKDOWN.replace("seats -= 1", "seats -= 1 // seats"), PLAN, answer=reply())
    assert result.exit_status == 3 and PROCEED not in result.text and 'md:9: the row "book it" fails' in result.text


@pytest.mark.parametrize(
    ("content", "arguments", "status", "complaint"),
    [
        (" \n", [], 2, "is empty"),
        ("PK\0\0", [], 2, "is not text"),
        (IN_MARKDOWN.replace("seats -= 1", "seats--"), [], 2, 'plan.md:9: do "seats--"'),
        (IN_MARKDOWN.removesuffix("```\n"), [], 2, "plan.md:11: this chaos block has no"),
        (IN_MARKDOWN, ["--prompt", "--save"], 2, "only prints"),
        (IN_MARKDOWN, ["--into", "no/such.md"], 2, "a folder that exists"),
    ],
    ids=range(6),
)
def test_what_cannot_be_reviewed_is_an_error(content, arguments, status, complaint):
    done = org_chaos("review", write(PLAN, content), *arguments)
    assert (done.returncode, done.stdout) == (status, "") and complaint in done.stderr


@pytest.mark.parametrize(("lens", "angles"), [("pressure", 6), ("stress", 5)])
def test_each_lens_asks_for_its_angles_after_the_invariants(lens, angles):
    prompt = prompt_for_text("{{ 1 + 1 }} {% raw %}", PLAN, lens=lens)
    assert "{{ 1 + 1 }} {% raw %}" in prompt and len(LENSES[lens]) == angles
    assert all(prompt.index("invariants first") < prompt.index(question) for question in LENSES[lens].values())
    assert all(angle in " ".join(MANUAL.lower().split()) for angle in LENSES[lens])


def test_standing_documents_are_read_within_the_budget_and_nothing_else_is(outside):
    write("docs/adr/0007.md", ADR)
    write(RECORD, "Found earlier.")
    for number in range(9):
        write(f"docs/learning/long{number}.org", "Lorem ipsum. " * 999)
    write("docs/other/private.md", "PRIVATE")
    os.symlink(write(outside / "key", "PRIVATE"), "docs/adr/link.md")
    proposal = read_proposal(write("docs/plans/plan.md", PROPOSAL))
    context = Request(budget=4000).context(proposal)
    assert list(context.documents)[:2] == [str(RECORD), "docs/adr/0007.md"]
    assert 3700 < sum(map(len, context.documents.values())) <= 4000
    assert re.fullmatch("Read 6 standing documents, within 4,000 characters; cut short: .*; left out: .*", str(context))
    prompt = prompt_for_text(PROPOSAL, proposal.path)
    assert ADR in prompt and "PRIVATE" not in prompt


def test_a_broken_decision_is_cited_and_what_is_known_is_only_named():
    write("docs/adr/0007.md", ADR)
    text = reviewed(MODELLED | {"decision_quote": "Only the billing service may charge a card"}).text
    assert "It breaks a standing decision (docs/adr/0007.md)" in text
    known = reviewed(MODELLED | {"known_from": "docs/adr/0007.md"})
    assert known.exit_status == 1 and "still open" in known.text and "The breaking trace" not in known.text


def test_stress_rates_each_finding_and_leads_with_the_worst():
    severities = ["minor", "major", "critical", "Major", "minor"]
    findings = [MODELLED | {"action": f"risk {n}", "severity": s, "lasting": False} for n, s in enumerate(severities)]
    text = reviewed(*findings, lens="stress").text
    top = re.findall(r"^\d\. (\w+): risk (\d)", text, re.M)
    assert top == [("Critical", "2"), ("Major", "1"), ("Major", "3"), ("Minor", "0")]
    assert text.count("### Minimal mitigation") == 5 and text.endswith("Nothing was written.\n")


def test_the_fixed_words_follow_the_language_of_the_proposal():
    labels = [{"english": label.value, "translation": "Wie geplant umsetzen."} for label in Label]
    assert PROCEED in review_text(PROPOSAL, PLAN, answer=reply(language="German", labels=labels[:3])).text
    assert "Wie geplant umsetzen." in review_text(PROPOSAL, PLAN, answer=reply(language="German", labels=labels)).text
    assert PROCEED in review_text(PROPOSAL, PLAN, answer=reply(labels=labels)).text


def test_a_record_is_written_unasked_only_for_a_lasting_critical_finding_under_stress():
    for lens, changes in (("pressure", {}), ("stress", {"lasting": False}), ("stress", {"severity": "major"})):
        assert "Nothing was written" in reviewed(MODELLED | changes, lens=lens).text
    assert "--save records it" in review_text(PROPOSAL, PLAN, lens="stress", answer=reply(MODELLED)).text
    assert list(snapshot(".")) == ["plan.md"]
    assert f"Wrote {RECORD}, because" in reviewed(MODELLED, lens="stress").text
    assert re.findall(r"^(?:## |- \*\*)([^:\n]*)", RECORD.read_text(), re.M) == [
        *("Created", "Last Updated", "Status", "Scope", "Critical Failure Modes"),
        *("Major Vulnerabilities & Trade-offs", "Recommended Hardening Mitigations"),
    ]


def test_a_record_is_updated_and_loses_nothing():
    today, other = datetime.date.today().isoformat(), MODELLED | {"action": "two tabs", "severity": "major"}
    reviewed(MODELLED, save=True)
    RECORD.write_text(RECORD.read_text().replace(today, "2020-01-01").replace("after the charge.", "late. Ours."))
    again = MODELLED | {"action": "in other words", "known_from": str(RECORD)}
    assert f"Updated {RECORD}." in reviewed(MODELLED, again, other, save=True).text
    text = RECORD.read_text()
    assert "Created:** 2020-01-01" in text and text.count("2020") == 1 and "late. Ours." in text and "None." not in text
    assert re.findall(r"^### (.*) →", text, re.M) == ["the shop restarts", "two tabs"]
    assert len(list(RECORD.parent.iterdir())) == 1


def test_a_record_that_someone_else_began_keeps_every_line():
    lines = ["Ours", "**Created**: 2020", "## 1. Critical failure modes", "Floods.", "## Contacts", "Ask ops."]
    write(RECORD, "\n".join(lines))
    reviewed(MODELLED, save=True)
    text = RECORD.read_text()
    assert [line for line in text.split("\n") if line in lines] == lines and text.count("Created") == 1
    assert text.index("Floods.") < text.index("### the shop restarts") < text.index("## Contacts")


def test_a_review_is_added_to_a_plan_once_and_an_edited_one_is_kept():
    PLAN.write_bytes(original := PROPOSAL.replace("\n", "\r\n").encode())
    assert "Added the review to plan.md." in reviewed(MODELLED, into=PLAN).text
    assert "💥" in PLAN.read_text() and "💥" not in prompt_for_text(PLAN.read_text(), PLAN)
    assert "Replaced the earlier review" in reviewed(into=PLAN).text
    content = PLAN.read_bytes()
    assert content.startswith(original) and content.count(b"\n") == content.count(b"\r\n") and b"chaos\r" not in content
    PLAN.write_bytes(content.replace(b"as planned.", b"as planned. Agreed."))
    reviewed(into=PLAN)
    assert PLAN.read_text().count(PROCEED) == 2 and "Agreed." in PLAN.read_text()


@pytest.mark.parametrize("finding", [MODELLED, MODELLED | {"known_from": str(RECORD)}], ids=["new", "known"])
@pytest.mark.parametrize("into", [PLAN, Path("plan.org")], ids=str)
def test_models_alone_do_not_close_what_a_language_model_found(into, finding):
    write(PLAN, PROPOSAL + IN_MARKDOWN.replace('"race"', '"retry"').partition("\n")[2])
    reviewed(MODELLED, save=True)
    reviewed(finding, into=into)
    for _ in range(2):
        assert "earlier findings stay" in review_file(read_proposal(PLAN), Request(), into=into, save=True).text
    assert "charged twice" in into.read_text() and into.read_text().count(PROCEED) == 1
    status = "1 finding open at the last review; since then only the models were run, with 0 fractures"
    assert f"**Status:** {status}\n" in RECORD.read_text()
    reviewed(into=into, save=True)
    assert "charged twice" not in into.read_text() and into.read_text().count(PROCEED) == 1
    assert "**Status:** 0 findings open at the last review\n" in RECORD.read_text()


VARIABLES = "# Local Variables:\n# fill-column: 70\n# End:\n"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.org", "* Plan\nText.\n", VARIABLES),
        ("a.org", "* Plan\nText.\n", f"* COMMENT Settings\n:PROPERTIES:\n:A: b\n:END:\n\n{VARIABLES}\n"),
        ("a.org", "* Plan\n** TODO Untested\n", VARIABLES),
        ("a.org", f"* Plan\n#+begin_src sh\n{VARIABLES}#+end_src\n", ""),
        ("a.md", "# Plan\nText.\n", "## Settings\n<!--\nLocal Variables:\nfill-column: 70\nEnd:\n-->\n"),
        ("a.md", "# Plan\nText.\n", "<!-- Local Variables: -->\n<!-- fill-column: 70 -->\n<!-- End: -->"),
        ("a.md", f"# Plan\n```sh\n{VARIABLES}```\n", ""),
        ("a.md", "# Plan\n````\n```\n````\n", "<!--\nLocal Variables:\nfill-column: 70\nEnd:\n-->\n"),
    ],
    ids=range(8),
)
def test_a_review_goes_before_the_local_variables(name, before, after):
    plan = write(name, before + after)
    for lens in ("pressure", "stress", "pressure"):
        reviewed(MODELLED, lens=lens, into=plan)
    first, *_, last = re.split(r"\n?.*org-chaos review.*\n\n?", plan.read_text())
    assert (first, last) == (before, after) and plan.read_text().count("end of org-chaos review") == 2


def test_local_variables_amid_a_plan_are_not_pushed_out_of_reach():
    plan = write("a.org", text := f"* Plan\n{VARIABLES}** TODO More\n")
    result = reviewed(*(MODELLED | {"action": f"risk {n}"} for n in range(3)), into=plan)
    assert "move them to the end" in str(result.problems[0]) and plan.read_text() == text


def test_a_plan_that_cannot_be_written_is_left_alone_and_the_review_is_still_given():
    plan = Path("old.org")
    plan.write_bytes(original := "* Café\n".encode("latin-1"))
    result = reviewed(MODELLED, into=plan)
    assert result.exit_status == 2 and "save it as UTF-8" in str(result.problems[0]) and "💥" in result.text
    os.symlink(f"me@localhost.{os.getpid()}", ".#old.org")
    assert "unsaved changes" in str(reviewed(into=plan).problems[0]) and plan.read_bytes() == original


def test_what_a_language_model_says_stays_text():
    unruly = "TODO x\n* DONE y\n#+begin_src chaos\nrun = 'z'\n#+end_src\n[[shell:z]] ![i](u) <img> \x1b[2J"
    finding = MODELLED | dict.fromkeys(("action", "why", "how_it_breaks", "current_plan"), unruly)
    drafts = [{"criterion": unruly, "block": text} for text in (unruly, "run = '''\n#+end_example\n* TODO z'''")]
    answer = reply(finding, invariants=[unruly], drafts=drafts)
    org = review_text(PROPOSAL, PLAN, answer=answer, form="org").text
    document = parse(Text.of(org), Path("review.org"))
    assert not any(heading.keyword for heading in document.root.subtree()) and len(document.root.children) == 1
    assert [block.code[:5] for block in document.blocks] == ["model"] * 2 and not re.search(r"\[\[|\x1b", org)
    prose = re.sub(r"^    .*", "", review_text(PROPOSAL, PLAN, answer=answer).text, flags=re.M)
    assert "<img" in prose and not re.search(r"[^\\](<img|\]\(u)", prose)


def test_the_prompt_for_a_project_asks_for_drafts_which_are_only_shown():
    path = note({"TODO Tested": IN_PLACE, "TODO Orders survive": None}, rest="* Diary\nPRIVATE\n")
    write("docs/architecture/store.md", ADR)
    prompt = prompt_for_project(scan(path).projects[0].project)
    assert re.search(r"criteria\n- Orders survive\nEND", prompt) and ADR in prompt and "PRIVATE" not in prompt
    answer = reply(drafts=[{"criterion": "Orders survive", "block": "run = 'touch ran'\ndialogue = [['a', 'b']]"}])
    result = review_file(read_proposal(path), Request(answer=answer), into=path)
    assert '#+begin_example\nrun      = "touch ran"\ndialogue = [["a", "b"]]' in result.text
    assert [len(c.experiments) for c in scan(path).projects[0].project.criteria] == [1, 0] and not Path("ran").exists()


@pytest.mark.parametrize("wrong", [{"lens": "strss"}, {"form": "html"}])
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(NoteError, match="there is no"):
        review_text(IN_MARKDOWN, PLAN, **wrong)
