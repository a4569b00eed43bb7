import json

import pytest

from support import doubt, fractures, held, needs, org_chaos

STAMPED = {"setup": "echo 1 $$ > f", "fault": "crash", "observe": "cut -d' ' -f1 f"}
SAFE = "echo 2 $(date +%N) > g && mv g f"
ADD = "read n < n; echo $((n + 1)) > n$CHAOS_COPY; mv n$CHAOS_COPY n"
COUNT = {"setup": "echo 0 > n", "observe": "cat n"}


def test_only_the_meaning_is_compared():
    held(STAMPED, run=SAFE)
    [fracture] = fractures(STAMPED, run="echo 2 $(date +%N) > f")
    assert (fracture.cause, fracture.printed.splitlines()[0]) == ("rewrite-in-place", "now: nothing")


def test_a_success_must_show():
    assert fractures(STAMPED, run=f"{SAFE}; true", fault="io-error")[0].observed.startswith("`run` succeeded, but")


def test_it_may_find_the_data_under_another_name():
    held(STAMPED, run="echo 2 > g; mv f old; mv g f; rm old", observe="cat f old 2>&- | head -c 1")


@pytest.mark.parametrize(
    ("observe", "reason"),
    [
        ("wc -l < f", "prints the same before and after"),
        ("cat f", "two controls print different things"),
        ("grep -o '^2' f", "fails before `run`"),
        ("false", "the control fails"),
    ],
)
def test_one_that_can_show_nothing_is_no_evidence(observe, reason):
    assert reason in doubt(STAMPED, run=SAFE, observe=observe)


def test_a_run_that_refuses_a_damaged_file_is_not_to_blame():
    fault = {"kind": "damage", "path": "f", "how": ["empty", "missing"]}
    held(STAMPED, run=f"grep -q ^1 f && {SAFE}", fault=fault)
    assert fractures(STAMPED, run=f"grep -q ^1 f && {SAFE} || {{ echo 0 > f; false; }}", fault=fault)


def test_copies_may_end_as_in_any_order_one_after_another():
    needs("flock")
    append = "cp log l$CHAOS_COPY; echo $CHAOS_COPY >> l$CHAOS_COPY; mv l$CHAOS_COPY log"
    keys = {"setup": "touch log", "observe": "cat log", "fault": {"kind": "race", "switches": 1}}
    held(keys, run=f"flock lock sh -c '{append}'")
    assert fractures(keys, run=append)[0].cause == "lost-update"


def test_a_copy_that_fails_may_be_left_out():
    needs("flock")
    held(COUNT, run=f"flock -n lock sh -c '{ADD}'", fault={"kind": "race", "switches": 1})


def test_among_many_copies_two_orders_stand_for_all_only_if_they_agree():
    needs("flock")
    load = {"kind": "load", "copies": 6}
    held(COUNT, run=f"flock lock sh -c '{ADD}'", fault=load)
    assert fractures(COUNT, run=ADD.replace(";", "; sleep 0.1;", 1), fault=load)
    shuffled = "sleep 0.$((CHAOS_COPY % 2 * 2)); echo $CHAOS_COPY >> n"
    assert "too many to try each" in doubt(COUNT, run=shuffled, fault=load)


def test_try_takes_observe_and_depth():
    arguments = ["--setup", STAMPED["setup"], "--run", SAFE, "--recover", "echo 3 > x; rm x", "--fault", "crash"]
    found = json.loads(org_chaos("try", *arguments, "--observe", STAMPED["observe"], "--depth", 2, "--json").stdout)
    assert found["verdict"] == "held" and len(found["coverage"]) == 2 and "depth   = 2" in found["block"]


@pytest.mark.parametrize("invariant", [{"observe": "cat f 2>&-; true"}, {"atomic": "f"}])
def test_with_services_each_setup_must_leave_the_same(invariant):
    keys = invariant | {"run": "rm f", "fault": "crash", "service": {"idle": {"start": "sleep 99", "ready": "true"}}}
    assert "no one state before `run`" in doubt(keys, setup="date +%N > f")
    held(keys, setup="echo 1 > f")
    assert fractures(keys, setup="echo 1 > f", run="echo 2 > f; rm f")


INDEXED = {"setup": "echo 1 > f", "run": "echo 2 > g && mv g f", "recover": "cp f index", "fault": "crash"}


@pytest.mark.parametrize("observe", ["cat f index 2>&-; true", "cat index"])
def test_what_recover_adds_to_an_untouched_state_counts_as_before(observe):
    held(INDEXED, observe=observe)
    assert fractures(INDEXED, observe=observe, run="echo 2 > f")
    assert fractures(INDEXED, observe=observe, run="echo 2 > g && mv g f; true", fault="io-error")


def test_a_recover_that_does_harm_excuses_nothing():
    wipe = "grep -q 2 f || : > f; cp f index"
    assert "after `recover` with no `run`: nothing" in fractures(INDEXED, observe="cat f", recover=wipe)[0].printed
    assert "fails before `run`" in doubt(INDEXED, observe="cat index", recover=wipe)
    assert fractures(INDEXED, observe="cat f", recover="grep -q 2 f || echo 1 >> f")
    assert "`recover` wipes out" in doubt(INDEXED, observe="cat f", recover=": > f")
    held(INDEXED, observe="cat f", recover=INDEXED["run"])
