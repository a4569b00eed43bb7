"""Short cuts on long runs. Each saves trials or starts, and none may change a verdict."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from org_chaos import NoteError, actuate, scan
from org_chaos.core.cases import Case, Likeness
from org_chaos.core.plan import Plan
from org_chaos.engine.novelty import by_novelty, thinned
from org_chaos.engine.options import Budget
from org_chaos.org.parse import read
from org_chaos.pipeline.attack import attack
from org_chaos.pipeline.scan import unrun
from org_chaos.pipeline.settings import Settings
from support import BY_RENAME, IN_PLACE, fractures, held, needs, note, write

LOOP = "for n in $(seq 12); do echo $n > g && mv g f || exit 1; {}done"
WHOLE = {"setup": "echo 0 > f", "check": "grep -qx '[0-9]*[0-9]' f"}

LIKENESSES = st.builds(Likeness, *[st.sampled_from("ab")] * 3)


@given(st.lists(LIKENESSES, max_size=60), st.booleans())
def test_the_order_loses_no_case_and_begins_with_one_of_each_kind(likenesses, is_fine):
    cases = [Case(Plan(), point, likeness=likeness) for point, likeness in enumerate(likenesses)]
    ordered, kinds = by_novelty(cases, is_fine)
    assert sorted(ordered, key=lambda case: case.point) == cases
    assert sorted(case.likeness[:2] for case in ordered[:kinds]) == sorted({each[:2] for each in likenesses})
    assert {case.likeness for case in ordered[: len(set(likenesses))]} == set(likenesses)
    for likeness in likenesses:
        before, after = ([case for case in own if case.likeness == likeness] for own in (cases, thinned(cases, 5, 3)))
        assert (after[0], after[-1], len(after)) == (before[0], before[-1], len(before) if len(before) <= 5 else 3)


def test_the_gauntlet_lets_a_few_turns_stand_for_a_loop_and_says_so():
    evidence = held(WHOLE, run=LOOP.format(""))
    crash, errors, _ = evidence.coverage
    assert evidence.basis == ("sample",) and any("long loop under io-error" in gap for gap in evidence.gaps)
    assert crash.trials > 36 and errors.trials < 2 * errors.points


def test_a_named_fault_tries_them_all():
    evidence = held(WHOLE, run=LOOP.format(""), fault={"kind": "interrupt", "signals": "TERM"})
    assert not evidence.basis and evidence.trials == evidence.points >= 30


def test_one_turn_that_differs_is_not_left_out():
    run = LOOP.format("if test $n = 5; then cp f old; echo 5 > f || cp old f; rm old; fi; ")
    assert fractures(WHOLE, run=run)[0].also_under


def criterion(results):
    return results.to_json()["projects"][0]["criteria"][0]


def test_an_error_that_lasts_shares_the_run_of_a_single_one_if_no_call_follows(outside):
    keys = WHOLE | {"run": f"echo >> {outside}/runs; " + LOOP.format(""), "writable": [str(outside)]}
    trials = held(keys, fault={"kind": "io-error", "errors": "EIO"}).trials
    assert trials / 2 < len((outside / "runs").read_text()) < trials


def test_an_error_that_lasts_gets_its_own_run_if_a_call_follows():
    """Only in one turn of many does the handler rewrite the file, and then it needs one call to work."""
    handler = "{ test $n != 7 || { rm f; echo 7 > g && mv g f; }; exit 1; }"
    run = f"for n in $(seq 12); do echo $n > g || {handler}; mv g f || exit 1; done"
    (fracture,) = fractures(WHOLE, run=run, fault={"kind": "io-error", "errors": "ENOSPC"})
    assert "from then on" in fracture.title


def test_a_budget_gives_a_sample():
    path = note({"TODO A": WHOLE | {"run": "sleep 0.1; " + LOOP.format(""), "fault": "io-error"}})
    result = criterion(actuate(path, budget=4, jobs=1))
    assert (result["verdict"], result["basis"]) == ("held", ["sample"]) and 3 <= result["trials"] < 50
    assert ":CHAOS_BASIS: sample" in path.read_text()


def test_a_budget_that_is_too_small_earns_nothing_and_takes_nothing_away():
    path = note({"TODO A": BY_RENAME, "DONE B": BY_RENAME})
    results = actuate(path, budget=1e-6)
    assert results.exit_status == 3 and "the budget ran out" in criterion(results)["reason"]
    assert "TODO A" in path.read_text() and "DONE B" in path.read_text()
    assert not criterion(actuate(path, changed=True))["reused"]


def test_a_budget_forgets_neither_a_fracture_nor_that_a_result_is_stale():
    write("save.sh", BY_RENAME["run"])
    path = note({"TODO A": IN_PLACE, "TODO B": BY_RENAME | {"run": "sh save.sh"}})
    actuate(path), write("save.sh", IN_PLACE["run"])
    assert criterion(actuate(path, budget=1e-6))["verdict"] == "fractured"
    last = scan(path).to_json()["projects"][0]["criteria"]
    assert [(each["last_verdict"], each["stale"]) for each in last] == [("fractured", False), ("held", True)]


def test_a_race_is_not_cut_short_before_its_copies_have_overlapped():
    keys = {"run": "mkdir lock && sleep 0.05 && rmdir lock", "fault": "race", "check": "test $CHAOS_EXIT = 0"}
    path = note({"TODO A": keys | {"trust_check": True}})
    budget = Budget(share=time.monotonic(), end=time.monotonic() + 300)
    result = unrun(project := scan(path).projects[0].project)
    attack(result, read(project.note), [], Settings(jobs=1, budget=budget))
    assert result.criteria[0].fractures


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf")])
def test_a_budget_is_a_time(budget):
    with pytest.raises(NoteError, match="above 0"):
        actuate(note({"TODO A": BY_RENAME}), budget=budget)


def test_a_fracture_shows_at_once_and_outlives_ctrl_c():
    slow = IN_PLACE | {"run": "echo new > f; sleep 0.1; for n in $(seq 200); do echo > $n; done", "fault": "io-error"}
    path = note({"TODO First": BY_RENAME, "TODO Slow": slow, "TODO Last": BY_RENAME})
    command = ["org-chaos", "actuate", path, "--json", "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        said = ""
        while "💥" not in said or " left" not in said:
            said += run.stderr.readline() or pytest.fail(said)
        run.send_signal(signal.SIGINT)
        results = json.loads(run.communicate()[0])["projects"][0]["criteria"]
    assert run.returncode == 130 and [each["verdict"] for each in results] == ["held", "fractured", None]
    assert "💥" in Path("docs/Chaos_Report.org").read_text() and path.read_text().count("CHAOS_VERDICT") == 1
    assert "DONE First" in path.read_text()


def test_equal_states_are_checked_once_across_faults(outside):
    os.mkfifo(outside / "tickets")
    with open(outside / "tickets", "r+b", buffering=0) as tickets:
        tickets.write(b"\n" * 1000)
        check = f"read ticket < {outside}/tickets && grep -q . f"
        evidence = held(BY_RENAME, fault=["crash", "io-error"], recover="rm -f g", check=check, trust_check=True)
        assert 2 <= 1000 - len(tickets.read(1000)) < evidence.trials / 2


def test_a_check_that_reads_what_was_printed_sees_each_output():
    run = "if echo new > g; then mv g f; else echo failed; rm -f g; exit 1; fi || { echo lost; rm -f g; exit 1; }"
    keys = {"setup": "echo old > f", "run": run, "fault": "io-error"}
    assert fractures(keys, check="grep -q . f && ! grep -q lost $CHAOS_STDOUT")


def test_a_check_that_compares_times_sees_each_order():
    run = "echo 1 > a; sleep 0.02; echo 1 > b; sleep 0.02; echo 1 > a"
    assert fractures({"run": run + "; sleep 0.02; echo 1 > b", "fault": "interrupt", "check": "! test -s b -a a -nt b"})


def test_a_check_sees_a_time_that_was_not_copied():
    run = "touch lock; rm -f lock; cp src g && { touch -r src g; mv g f; }"
    check = "test $CHAOS_EXIT != 0 || ! test f -nt src"
    assert fractures({"setup": "echo x > src", "run": run, "fault": "io-error", "check": check, "trust_check": True})


BIG = "".join(f"def function_{number}():\n    return {number}\n" for number in range(1000))
SAVE = "import os, big\nopen('g', 'w').write(str(big.NEW))\nos.rename('g', 'f')\n"


def test_lent_byte_code_cannot_be_seen_and_never_hides_a_changed_source(confinement):
    write("big.py", BIG + "NEW = 1\n"), write("save.py", SAVE)
    check = (
        """test ! -e __pycache__ && sed -i 's/^NEW = 1/NEW = 2/' big.py && python3 -c 'import big; exit(big.NEW - 2)'"""
    )
    assert held({"run": "python3 save.py", "fault": "interrupt", "check": check, "trust_check": True}).trials > 4


SERVER = """
    import http.server, os, time
    class Handler(http.server.BaseHTTPRequestHandler):
        taken = 0
        def do_GET(self):
            Handler.taken += self.path == "/take"
            if self.path == "/page":
                Handler.taken = Handler.taken or os.path.exists("current/page")
            if self.path == "/lease":
                Handler.until = getattr(Handler, "until", time.monotonic() + 0.7)
                Handler.taken = time.monotonic() < Handler.until
            self.send_response(200), self.send_header("Content-Length", "1"), self.end_headers()
            self.wfile.write(b"%d" % min(Handler.taken, 9))
    print(file=open(os.environ["LOG"] + "/starts", "a"))
    http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
STEPS = "for n in 1 2 3; do echo $n > part$n; done"
ASK = "curl -sf 127.0.0.1:$WEB_PORT"


@pytest.fixture
def served(outside):
    needs("curl")
    write("server.py", SERVER)
    service = {"web": {"start": "python3 -S server.py"}}
    return {"service": service, "env": {"LOG": str(outside)}, "writable": str(outside), "setup": "echo old > f"}


def lines(path):
    return path.read_text().count("\n")


def test_crash_states_between_two_exchanges_take_one_run(served, outside):
    run = f"echo >> $LOG/runs; {ASK}/ > g && {STEPS} && mv g f"
    trials = held(served, run=run, fault="crash", atomic="f").trials
    assert lines(outside / "runs") < trials - 2 and trials > 10
    assert fractures(served, run=f"{ASK}/ > g && {STEPS} && cat g > f", fault="crash", atomic="f")


def test_a_service_that_was_only_read_is_not_started_again(served, outside):
    trials = held(served, run=f"x=$({ASK}/) && echo $x > g && mv g f", fault="io-error", atomic="f").trials
    assert lines(outside / "starts") < trials


@pytest.mark.parametrize("fault", ["crash", {"kind": "interrupt", "signals": "TERM"}], ids=["rebuilt", "kept"])
def test_a_service_that_changes_when_it_is_read_is_as_new_in_each_trial(served, fault):
    keys = served | {"run": f"{ASK}/ && {STEPS}", "fault": fault}
    held(keys, check=f'grep -q old f && test "$({ASK}/take)" = 1')
    # Only a service that an earlier check had changed would let the last state but one pass.
    assert fractures(keys, check=f'grep -q old f && test "$({ASK}/take)" != 1 -o ! -e part3 -o -s part3')


def test_a_service_that_remembers_a_file_is_not_kept(served):
    keys = served | {"setup": "mkdir one; touch one/page; ln -s one current", "fault": "io-error"}
    run = "touch a; rm -f a; rm current && ln -s one current"
    assert fractures(keys, run=run, check=f'test "$({ASK}/page)" = 1', trust_check=True)


def test_a_rebuilt_state_does_not_meet_a_service_for_which_time_has_passed(served):
    run = f"{ASK}/lease && touch a b && echo new > f && sleep 0.8"
    assert fractures(served, run=run, fault="crash", check=f'test -s f || test "$({ASK}/lease)" = 0', trust_check=True)
