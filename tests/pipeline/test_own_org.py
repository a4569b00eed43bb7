from pathlib import Path

import pytest

from org_chaos import actuate
from org_chaos.org.parse import read
from org_chaos.pipeline.settings import Settings
from org_chaos.pipeline.single import run_block
from support import BY_RENAME, IN_PLACE, block, note, org_chaos

REPORT = Path("docs/Chaos_Report.org")


def test_a_block_under_an_unknown_keyword_is_named_and_fails_strict():
    note({"TODO A": BY_RENAME, "NEXT B": IN_PLACE})
    done = org_chaos("actuate", "note.org", "--strict", "--junit", "out.xml")
    said = "chaos block at line 20 belongs to no criterion"
    assert done.returncode == 3 and said in done.stdout and said in Path("out.xml").read_text()
    assert "belongs to no criterion" in REPORT.read_text() and "Proceed" not in REPORT.read_text()
    assert org_chaos("actuate", "note.org").returncode == 0 and "line 20 belongs" in org_chaos("scan").stdout


@pytest.mark.parametrize(
    ("rest", "is_stray"),
    [
        ("* Elsewhere\n", True),
        ("* TODO Outside the project\n", True),
        ("** NEXT Later\n#+name: later\n", True),
        ("** Shared\n#+name: shared\n", False),
        ("** COMMENT Not yet\n", False),
        ("** DROPPED Given up\n#+TODO: TODO | DONE DROPPED\n", False),
        ("**** Below a criterion\n", False),
    ],
)
def test_which_blocks_belong_to_none(rest, is_stray):
    note({"TODO A": BY_RENAME}, rest=rest + block(IN_PLACE))
    assert bool(actuate("note.org", dry_run=True).projects[0].project.strays) == is_stray


def test_nothing_says_to_proceed_while_a_criterion_is_untested():
    note({"TODO A": BY_RENAME, "TODO B": None})
    for only in ("A", None):
        actuate("note.org", only=only)
        assert "Proceed" not in REPORT.read_text()


@pytest.mark.parametrize(
    "old", [": fractured (crash)\n: 💥 x\n", "#+begin_example\nfractured (crash)\nx\n#+end_example\n"]
)
def test_an_old_result_does_not_contradict_a_new_done(old):
    path = note({"TODO A": BY_RENAME}, rest=f"\n#+RESULTS:\n{old}Prose.\n")
    actuate(path)
    marked = path.read_text()
    assert "DONE A" in marked and marked.endswith("#+RESULTS:\n: held (crash: survived 4 of 4 trials)\nProse.\n")
    actuate(path)
    assert path.read_text() == marked


def test_so_is_a_named_one_that_stands_elsewhere_in_a_drawer():
    old = "* Log\n#+RESULTS: x\n:results:\nfractured\n:end:\n"
    actuate(path := note({"TODO A": None}, rest=f"#+name: x\n{block(BY_RENAME)}{old}"))
    assert path.read_text().endswith("#+RESULTS: x\n: held (crash: survived 4 of 4 trials)\n")


def test_a_result_that_is_not_ours_stays():
    path = note({"TODO A": BY_RENAME}, rest="#+RESULTS:\n: fractured bones\n")
    actuate(path)
    assert path.read_text().endswith(": fractured bones\n")


def test_a_fracture_has_one_id_in_a_block_and_in_the_report():
    path = note({"TODO A": IN_PLACE})
    (alone,) = run_block(read(path), 8, Settings(jobs=1)).fractures
    actuate(path)
    assert f":CUSTOM_ID: {alone.id}" in REPORT.read_text()
