import re
import threading

import pytest

import org_chaos
from model.designs import KNOWN_ANSWERS, experiment, experiment_in, explored, heard
from org_chaos.core.errors import Cancelled
from org_chaos.engine.design import explore_model

CHECKOUT = """
    | actor | step          | when     | do           |
    | pay   | read the flag |          | seen = paid  |
    | pay   | charge card   | not seen | charged += 1 |
    | pay   | set the flag  | not seen | paid = True  |
"""
UNPAID = {"paid": False, "charged": 0}
COUNTER = "| step | do |\n| count | n += 1 |"


def test_a_trace_is_in_the_words_of_the_table():
    (fracture,) = explored(CHECKOUT, state=UNPAID, fault="retry", always={"Once": "charged <= 1"}).fractures
    assert fracture.trace == (
        "pay: read the flag (seen = False)",
        "pay: charge card (charged = 1)",
        'pay starts over before "set the flag"',
        "pay: read the flag (seen = False)",
        "pay: charge card (charged = 2)",
        '"Once" is broken: charged = 2',
    )


def test_a_skipped_row_is_a_step_because_others_can_come_before_it():
    table = "| actor | step | when | do |\n| a | help | ready | helped = True |\n| b | prepare | | ready = True |"
    (fracture,) = explored(table, state={"ready": False, "helped": False}, at_last="helped").fractures
    assert fracture.trace[0] == 'a skips "help", with ready = False'


def test_each_cause_is_a_fracture_and_faults_together_add_nothing_known():
    found = explored(CHECKOUT, state=UNPAID, fault=["retry", "race"], always="charged <= 1").fractures
    assert [(f.fault, f.cause) for f in found] == [("retry", "not-idempotent"), ("race", "check-then-act")]
    assert len({fracture.id for fracture in found}) == 2


def test_every_broken_invariant_is_reported_with_a_replay_of_its_own():
    found = explored(COUNTER, state={"n": 0}, always=["n < 2", "n < 4", "n >= 0"], max_states=50).fractures
    assert [len(fracture.trace) for fracture in found] == [3, 5]
    for fracture in found:
        (again,) = heard(experiment_in(f"#+begin_src chaos\n{fracture.replay}\n#+end_src")).fractures
        assert (again.id, again.trace) == (fracture.id, fracture.trace)


@pytest.mark.parametrize(
    ("title", "cause"),
    [
        ("The flag records every charge in a crash", "no-commit-point"),
        ("A lock that is looked at and then taken keeps writers apart", "check-then-act"),
        ("Two writers with a lock survive a crash", "stale-lock"),
        ("Transfers that lock in opposite orders both finish", "deadlock"),
        ("Philosophers who all start on the left get to eat", "deadlock"),
        ("Two-phase commit never blocks", "lost-hand-over"),
        ("Two adders add two", "lost-update"),
        ("Shipping whatever has a label never ships a refunded order", "unguarded-event"),
        ("An endless counter always fits in one digit", "unknown"),
    ],
)
def test_a_known_shape_gets_its_fix_and_no_other_does(title, cause):
    criteria = (c for result in org_chaos.scan(*KNOWN_ANSWERS).projects for c in result.project.criteria)
    (fracture,) = heard(next(c for c in criteria if c.title == title).experiments[0]).fractures
    assert (fracture.cause, fracture.fix is None) == (cause, cause == "unknown")


def test_rows_are_not_blamed_if_joining_them_would_not_help():
    (fracture,) = explored(CHECKOUT, state=UNPAID, fault="crash", at_last="charged == 5").fractures
    assert fracture.fix is None


def test_an_actor_can_wait_for_ever_while_events_go_on():
    table = "| actor | step | wait | do |\n| | tick | | hour = (hour + 1) % 12 |\n| owl | wake | hour == ALARM | |"
    keys = {"state": {"hour": 0}, "always": "hour < 12"}
    assert explored(table.replace("ALARM", "11"), **keys).name == "held"
    (fracture,) = explored(table.replace("ALARM", "12"), **keys).fractures
    assert fracture.observed == "owl waits for ever"


def test_a_retry_loses_the_actors_own_values_and_happens_once():
    assert explored("| actor | do |\n| a | n += 1 |", state={"n": 0}, fault="retry", always="n <= 2").name == "held"
    table = "| actor | when | do |\n| a | n == 0 | mine = 1 |\n| a | | n += mine |"
    assert explored(table, state={"n": 0}, always="n <= 1").name == "held"
    reason = explored(table, state={"n": 0}, fault="retry", always="n <= 9").reason
    assert re.match(r'note.org:4: .*retry.*"mine" is read before it is set', reason)


@pytest.mark.parametrize(
    ("table", "keys", "reason"),
    [
        ("| when | do |\n| n < 1 | n += 1 |", {}, "states no invariant"),
        ("| when | do |\n| n < 1 | n += 1 |", {"always": ["True", "limit == 1"]}, "cannot fail"),
        ("| when | do |\n| n < 1 | n += 1 |", {"always": "n < 2", "fault": "race"}, "race has no point"),
        ("| actor | do |\n| a | n += 1 |", {"always": "n < 2", "fault": "crash"}, "crash has no point"),
        ("| do |\n| n = 1 - n |", {"at_last": "n == 7"}, "`finally` was never tested"),
        ("| actor | when | do |\n| a | n < 1 | n = 1 |\n| a | n < 1 | n = 1 |", {"always": "n < 2"}, "never fires"),
        (COUNTER, {"always": "n >= 0", "max_states": 99}, "more than 99 states"),
        ("| do |\n| n = n * n + 2 |", {"always": "n >= 0"}, "a number beyond"),
        ("| do |\n| n = [n, n] |", {"always": "n != 1"}, "more than 1,000 items"),
        ("| do |\n| n = 'a' * (limit * 10 ** 15) |", {"always": "n != 1"}, "more than 1,000 items"),
        ("| do |\n| n = 9 ** (limit * 10 ** 15) |", {"always": "n != 1"}, "a number beyond"),
    ],
)
def test_what_shows_nothing_is_inconclusive(table, keys, reason):
    assert reason in explored(table, state={"n": 0, "limit": 1}, **keys).reason


def test_the_limit_is_exact():
    table, keys = "| when | do |\n| n < 9 | n += 1 |", {"state": {"n": 0}, "always": "n < 10"}
    assert [explored(table, max_states=most, **keys).name for most in (9, 10)] == ["inconclusive", "held"]


def test_a_failing_expression_is_inconclusive_unless_an_invariant_foresaw_it():
    table = "| step | when | do |\n| share | n > -1 | n -= 1; each = 6 // (n + 1) |"
    reason = explored(table, state={"n": 2, "each": 0}, always="each < 9").reason
    assert re.match(r'note.org:3: the row "share" fails after share, share: .*by zero', reason)
    assert explored(table, state={"n": 2, "each": 0}, always=["n > 0", "each < 9"]).name == "fractured"


@pytest.mark.parametrize("faults", [["retry", "crash"], ["crash", "retry"]])
def test_a_fracture_under_one_fault_outweighs_a_failing_expression_under_another(faults):
    table = "| actor | do |\n| a | item = queue[0]; queue = queue[1:] |\n| a | done += item |"
    keys = {"state": {"queue": [1], "done": 0}, "at_last": "done == 1"}
    assert "out of range (under retry)" in explored(table, fault="retry", **keys).reason
    verdict = explored(table, fault=faults, **keys)
    assert [fracture.fault for fracture in verdict.fractures] == ["crash"]
    assert any("under retry, as the row" in gap for gap in verdict.evidence.gaps)


def test_a_very_long_trace_shows_its_ends():
    (fracture,) = explored(COUNTER, state={"n": 0}, always="n < 5000").fractures
    assert len(fracture.trace) == 42 and fracture.trace[20] == "… 4,960 more steps"


@pytest.mark.parametrize("do", ["n += 1", "n = sum(1 for a in range(999) for b in range(999) for c in [n] if c)"])
def test_a_search_can_be_cancelled(do):
    cancel, endless = threading.Event(), experiment(f"| do |\n| {do} |", state={"n": 0}, always="n >= 0")
    with pytest.raises(Cancelled):
        explore_model(endless, "test", lambda *progress: cancel.set(), cancel)
