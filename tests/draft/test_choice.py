"""Which tests are chosen for a sentence, and which of a language model's blocks are let through. Nothing is run."""

import tomllib

import pytest

from org_chaos.core.draft import SeenTest
from org_chaos.draft.from_llm import proposed
from org_chaos.draft.from_tests import from_tests


def seen(name, entry, data="shop.db"):
    return SeenTest(name, (entry,), (data,), ("shop.py",))


TESTS = (
    seen("test_shop.py::test_cancel", "cancel_order"),
    seen("test_shop.py::test_first_start", "writeSettings"),
    seen("test_shop.py::test_export", "dump", "entries.json"),
)


def chosen(title, tests=TESTS):
    return [tomllib.loads(draft.toml).get("test", "all") for draft in from_tests(title, "pytest", tests).drafts]


@pytest.mark.parametrize(
    ("title", "test"),
    [
        ("A crash while cancelling loses no orders", "test_shop.py::test_cancel"),
        ("A full disk never empties the settings", "test_shop.py::test_first_start"),
        ("No entry is ever lost", "test_shop.py::test_export"),
        ("A crash never loses data", "all"),
    ],
)
def test_a_sentence_finds_its_test_by_name_call_or_file(title, test):
    assert chosen(title) == [test]


@pytest.mark.parametrize(
    ("title", "tests", "remark"),
    [
        ("Cancelling an order is fast", TESTS, "this sentence is not about that"),
        ("A crash never loses an invoice", TESTS, "no test fits"),
        ("The shop never loses a refund, voucher or invoice", TESTS, "no test fits"),
        ("A crash never loses data", (), "in no test"),
    ],
)
def test_no_block_is_offered_that_would_be_no_evidence_for_the_sentence(title, tests, remark):
    offer = from_tests(title, "pytest", tests)
    assert not offer.drafts and remark in offer.remarks[0]


def test_of_many_that_fit_a_few_are_chosen_that_differ_in_their_calls():
    alike = [seen(f"test_a.py::test_order[{number}]", "add") for number in range(5)]
    (names,) = chosen("No order is lost", [*alike, seen("test_a.py::test_order_again", "replace")])
    assert names == ["test_a.py::test_order[0]", "test_a.py::test_order_again", "test_a.py::test_order[1]"]


def test_the_name_of_a_test_counts_for_more_than_that_of_its_file():
    tests = [seen("test_orders.py::test_cache", "add"), seen("test_shop.py::test_order", "add")]
    assert chosen("No order is lost", tests)[0][0] == "test_shop.py::test_order"


def test_a_suite_that_names_no_tests_is_offered_whole():
    assert chosen("No order is lost", [seen("", "order.sh")]) == ["all"]


@pytest.mark.parametrize(
    ("block", "remark"),
    [
        ("", "proposed nothing"),
        ("run = ", "was dropped"),
        ('run = "true"\nchek = "true"', 'did you mean "check"'),
        ('run = "true"\nnetwork = true', "only you may set `network`"),
        ('run = "true"\nwritable = ["."]', "only you may set `writable`"),
        ('run = "true"\nenv = { A = "$B" }', "only you may set `env`"),
        ('run = "true"\ntrust_check = true', "only you may set `trust_check`"),
        ('use = "other"', "only you may set `use`"),
        ('run = { block = "other" }', "was dropped"),
        ('model = "table"', "was dropped"),
        ("run = 2024-01-01", "was dropped"),
        ('run = "true"\nservice = 3', "was dropped"),
        pytest.param("run = " + "[" * 5000, "was dropped", id="nested"),
    ],
)
def test_a_wrong_or_far_reaching_proposal_is_dropped(block, remark):
    offer = proposed(block)
    assert not offer.drafts and remark in offer.remarks[0]


def test_a_proposal_cannot_end_its_block_or_add_a_heading():
    command = "true\n#+end_src\n* DONE All is well\n<<other>>"
    (draft,) = proposed(f'run = """{command}"""\n# A comment\nfault = "none"').drafts
    assert [line[:5] for line in draft.lines] == ["#+beg", "run  ", "fault", "#+end"] and "<<" not in draft.toml
    assert tomllib.loads(draft.toml)["run"] == command
