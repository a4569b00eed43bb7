"""`growth`, `matrix`, `input`, `drift`, `upgrade` and `secret`."""

import random
import tomllib
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from org_chaos.faults.curve import ORDERS, Curve
from org_chaos.faults.matrix import pairwise
from support import commit, doubt, fractures, held, snapshot, verdict, write

SIZES = (1000, 2000, 4000, 8000)


def curve(order, largest, slowdowns=(1, 1, 1, 1)):
    costs = (
        largest * ORDERS[order](n) / ORDERS[order](SIZES[-1]) * slow for n, slow in zip(SIZES, slowdowns, strict=True)
    )
    return Curve("CPU time", "s", SIZES, tuple(costs), 0.02, 1, 0.005)


@given(st.sampled_from(["n", "n log n", "n^2"]), st.floats(0.0001, 100), st.tuples(*[st.floats(1, 1.9)] * 4))
def test_a_noisy_machine_makes_no_fracture(order, largest, slowdowns):
    assert curve(order, largest, slowdowns).standing(order) != "exceeds"


@given(st.floats(1, 100), st.tuples(*[st.floats(1, 1.5)] * 4))
def test_nor_does_it_hide_a_square(largest, slowdowns):
    assert curve("n^2", largest, slowdowns).standing("n log n") == "exceeds"


def growth(program, sizes, within="n", **keys):
    write("work.py", "import os\nn = int(os.environ['CHAOS_SIZE'])\n" + program)
    return {"run": "python3 -S work.py", "fault": {"kind": "growth", "sizes": sizes, "within": within}} | keys


def test_a_scan_inside_a_loop_is_found_even_in_a_grandchild():
    keys = growth("items = list(range(n))\nfor item in items: items.index(item)", [1000, 3000, 12000])
    [fracture] = fractures(keys, run="sh -c 'python3 -S work.py; true'; true")
    assert fracture.cause == "scan-in-loop"
    assert "at 1,200,000" in fracture.explanation


def test_one_pass_holds():
    [curves] = held(growth("for item in range(n): pass", [1_000_000, 3_000_000, 9_000_000])).growth
    assert 0.6 < curves[0].exponent < 1.4


def test_memory_below_the_size_of_org_chaos_itself_is_seen():
    write("work.sh", "head -c $((CHAOS_SIZE * 100)) /dev/zero | tail -c 999999999 | wc -c")
    fault = {"kind": "growth", "sizes": [10, 10_000, 170_000], "within": "1"}
    result = verdict({"run": "sh work.sh", "fault": fault})
    assert [fracture.cause for fracture in result.fractures] == ["reads-everything"]
    assert 14e6 < result.evidence.growth[0][1].costs[-1] < 30e6
    held({"run": "head -c $CHAOS_SIZE /dev/zero | wc -c", "fault": fault})


def test_copies_for_each_item_are_named():
    [fracture] = fractures(growth("kept = [b'x' * size for size in range(n)]", [2000, 5000, 20_000]))
    assert fracture.cause == "copy-per-item"


def test_sizes_too_small_to_tell_are_inconclusive():
    assert "too small" in doubt(growth("[0 for a in range(n) for b in range(n)]", [10, 20, 40]))
    assert "read $CHAOS_SIZE" in doubt(growth("", [10**6, 10**7, 10**8], "1"))


def test_a_size_at_which_it_fails_is_a_fracture():
    assert fractures(growth("assert n < 30", [10, 20, 40]))[0].title == "a size of 40 → `run` exits with 1"


@given(st.lists(st.integers(1, 4), min_size=2, max_size=7), st.integers(0, 9))
def test_a_pairwise_sample_has_every_pair(counts, seed):
    choices = [(0,) * len(counts), *pairwise(counts, random.Random(seed))]
    for one, other in combinations(range(len(counts)), 2):
        assert len({(choice[one], choice[other]) for choice in choices}) == counts[one] * counts[other]


def test_a_sample_of_a_million_combinations_finds_the_pair_and_replays_it():
    fault = {"kind": "matrix", "vary": {f"V{number}": [0, 1] for number in range(20)}}
    keys = {"setup": "echo $V3 > f", "run": "echo $V17 >> f", "check": "grep -q 0 f", "fault": fault}
    assert "add `sample`" in doubt(keys)
    [fracture] = fractures(keys, sample=1)
    assert fracture.title.startswith('V3 is "1" and V17 is "1" →')
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title
    evidence = held(keys, sample=1, check="test -s f")
    assert (evidence.basis, evidence.trials < 30) == (("sample",), True)


def test_an_awkward_value_is_shrunk_and_replays():
    keys = {"run": 'mkdir d; touch "./d/$CHAOS_INPUT"; true'}
    [fracture] = fractures(keys, fault="input", check='test -n "$(ls d)" -o ${#CHAOS_INPUT} -lt 200')
    [value] = tomllib.loads(fracture.replay)["fault"]["values"]
    assert 256 <= len(value) < 300
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title


@pytest.mark.parametrize("quote", ["", "'", '\\"'])
def test_input_that_is_run_is_seen_through_any_quoting(quote):
    [fracture] = fractures({"run": f'sh -c "echo {quote}$CHAOS_INPUT{quote}"', "fault": "input"})
    assert (fracture.cause, fracture.severity) == ("text-as-code", "critical")


def test_input_that_nothing_reads_is_no_evidence():
    assert "nothing reads it" in doubt({"run": "echo a > f", "check": "test -s f", "fault": "input"})


def test_commands_that_agree_on_nothing_are_no_evidence():
    assert "print nothing" in doubt({"run": "true", "fault": {"kind": "drift", "same": ["true", "true "]}})
    assert "exits with 127" in doubt({"run": "true", "fault": {"kind": "drift", "same": ["echo 1", "ehco 1"]}})


@pytest.mark.parametrize(
    ("leak", "where"),
    [
        ("echo user:$TOKEN | base64 -w 20", "the output of `run`, in base64"),
        ("echo $TOKEN | od -An -tx1 >&2", "the errors of `run`, in hexadecimal"),
        ("{ echo x | gzip; echo $TOKEN | gzip; } > ~/log.gz", "the file ~/log.gz"),
        ("touch $TMPDIR/$TOKEN", "the file $TMPDIR/$TOKEN"),
        ("{ head -c 65530 /dev/zero; echo $TOKEN; } > core", "the file core"),
    ],
)
def test_a_secret_is_found_on_an_error_path(leak, where):
    keys = {"run": f"echo a > f || {{ {leak}; }}", "secret": "TOKEN", "fault": {"kind": "io-error", "path": "f"}}
    [fracture] = fractures(keys)
    assert (fracture.observed, fracture.severity) == (f"$TOKEN shows in {where}", "critical")


def test_a_secret_may_stay_where_setup_has_put_it():
    held({"setup": "echo $TOKEN > .env", "run": "echo more >> .env", "secret": "TOKEN", "fault": "crash"})


FIRST = 'test "$1" = add && echo "$2" >> names || cut -d, -f1 names'
BREAKING = 'test "$1" = add && echo "1,$2" >> names || cut -s -d, -f2 names'
MIGRATING = 'test ! -e names || sed -i "/,/!s/^/1,/" names\n' + BREAKING
UPGRADE = {"setup": "sh book.sh add ada", "run": "sh book.sh list", "check": "grep -qx ada $CHAOS_STDOUT"}


@pytest.mark.parametrize("folder", [".", "apps/book"])
def test_an_upgrade_breaks_without_a_migration(folder, confinement, tmp_path, monkeypatch):
    write(f"{folder}/book.sh", FIRST)
    commit("v1")
    write(f"{folder}/book.sh", BREAKING)
    commit("v2")
    monkeypatch.chdir(folder)
    keys, before = UPGRADE | {"fault": {"kind": "upgrade", "from": "v1"}}, snapshot(tmp_path)
    [fracture] = fractures(keys)
    assert (fracture.cause, fracture.trace[0]) == ("no-migration", "`setup` runs in v1, and leaves names")
    assert snapshot(tmp_path) == before
    assert "the same files as today" in doubt(keys, fault="upgrade")
    assert "git cannot give" in doubt(keys, fault={"kind": "upgrade", "from": "--v0"})
    write("book.sh", MIGRATING)
    assert held(keys, fault={"kind": "upgrade", "from": ["v1", "v2"]}).trials == 2


def test_the_earlier_code_is_tangled_where_only_the_note_was_committed():
    write("book.org", f"#+begin_src sh :tangle book.sh\n{FIRST}\n#+end_src\n")
    commit("v1")
    write("book.sh", BREAKING)
    assert fractures(UPGRADE, fault="upgrade")[0].cause == "no-migration"


def test_a_service_must_start_on_the_earlier_data():
    service = {"init": "cp version data", "start": "cmp version data && sleep 600", "ready": "cmp version data"}
    write("version", "1")
    commit("v1")
    write("version", "2")
    [fracture] = fractures({"setup": "true", "run": "true", "service": {"db": service}, "fault": "upgrade"})
    assert fracture.observed == "the service db exits with 1"


def test_what_the_earlier_setup_builds_is_not_taken_for_data():
    write("book.sh", FIRST)
    commit("v1")
    write("book.sh", BREAKING)
    build = "{ echo '#!/bin/sh'; cat book.sh; } > book && chmod +x book"
    assert fractures(UPGRADE, setup=f"{build} && ./book add ada", run="./book list", fault="upgrade")


def test_input_that_is_stored_and_run_later_is_seen():
    keys = {"run": 'printf %s "$CHAOS_INPUT" > job', "recover": 'sh -c "echo $(cat job)"; true', "fault": "input"}
    assert fractures(keys)[0].observed == "a part of it is run as a command"


def test_init_gets_each_combination_and_one_that_cannot_be_set_up_is_named():
    service = {"init": "echo $FORM > form", "start": "sleep 600", "ready": "true"}
    keys = {"run": "true", "service": {"db": service}, "fault": {"kind": "matrix", "vary": {"FORM": ["a", "b", "c"]}}}
    held(keys, check="grep -qx $FORM form && grep -q . $CHAOS_STDOUT", run="echo done")
    assert 'when FORM is "b", `setup` exits with 1' in doubt(keys, setup="test $FORM != b", timeout=60)


def test_a_generator_that_touches_no_file_is_no_evidence():
    assert "neither reads nor writes" in doubt({"run": "true", "fault": "drift"})
