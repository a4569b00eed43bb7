"""What the terminal and the report say where something was not attacked."""

from pathlib import Path

import pytest

from support import BY_RENAME, note, org_chaos

REPORT = Path("docs/Chaos_Report.org")


def advice():
    return REPORT.read_text().partition("* What to do\n")[2].partition("\n* Why")[0].replace("~", "")


@pytest.mark.parametrize(
    ("criteria", "drawer", "parts"),
    [
        ({}, "", ["Nothing was run or attacked", "write a TODO heading"]),
        ({"TODO A": None}, "", ["Nothing was run or attacked", "org-chaos draft 'my note.org' --run COMMAND"]),
        ({}, ":TEST: true\n", ["nothing was attacked", "org-chaos draft --run COMMAND"]),
        ({"TODO A": None}, ":TEST: true\n", ["1 criterion has no experiment", "'my note.org' --run COMMAND"]),
        ({"TODO A": None, "TODO B": BY_RENAME}, ":TEST: true\n", ["1 criterion has no", "draft 'my note.org'\n"]),
    ],
)
def test_both_give_the_next_step_and_neither_says_to_proceed(criteria, drawer, parts):
    note(criteria, "my note.org", drawer)
    for text in (org_chaos("actuate").stdout, advice()):
        assert [part for part in parts if part not in text] == [] and "Proceed" not in text


def test_a_run_of_only_a_sentence_says_that_only_the_tests_ran():
    note({"TODO Sentence": None, "TODO Block": BY_RENAME}, drawer=":TEST: true\n")
    assert "only the TEST was run" in org_chaos("actuate", "--only", "sentence").stdout


def test_the_report_says_to_proceed_only_when_each_criterion_has_been_attacked():
    note({"TODO First": BY_RENAME, "TODO Second": None})
    org_chaos("actuate", "--only", "first")
    assert advice().startswith("1 criterion has no experiment")
    org_chaos("actuate")
    note({"TODO First": BY_RENAME, "TODO Second": BY_RENAME})
    org_chaos("actuate", "--only", "first")
    assert advice().startswith("1 criterion was left out") and "org-chaos actuate note.org" in advice()
    org_chaos("actuate", "--only", "second")
    assert advice().startswith("Proceed")
