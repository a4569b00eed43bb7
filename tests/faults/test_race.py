import tomllib

import pytest

from support import doubt, fractures, held, needs, verdict, write

ADD = "read n < n; echo $((n + 1)) > n$CHAOS_COPY; mv n$CHAOS_COPY n"
COUNT = {"setup": "echo 0 > n", "run": ADD, "fault": "race", "check": "grep -qx 2 n"}


@pytest.mark.parametrize(
    "run",
    [
        f"flock lock sh -c '{ADD}'",
        f"(flock 9; {ADD}) 9> lock",
        f"until mkdir lock 2> /dev/null; do sleep 0.01; done; {ADD}; rmdir lock",
        "python3 -S fcntl_lock.py",
    ],
    ids=["flock", "flock on a descriptor", "polling", "fcntl"],
)
def test_a_lock_of_any_kind_holds(run):
    needs("flock")
    write(
        "fcntl_lock.py", f"import fcntl, os; f = open('lock', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); os.system({ADD!r})"
    )
    assert held(COUNT, run=run).trials > 2


def test_a_lock_that_is_released_too_early_breaks():
    needs("flock")
    assert fractures(COUNT, run="n=$(flock lock cat n); echo $((n + 1)) | flock lock tee n")


def test_a_race_replays_exactly_and_its_trace_says_who_did_what():
    fracture = fractures(COUNT)[0]
    keys = tomllib.loads(fracture.replay)
    assert {fractures(keys)[0].trace for _ in range(3)} == {fracture.trace}
    assert fracture.trace.index("copy 2: rename n2 to n") < fracture.trace.index("copy 1: rename n1 to n")
    assert "`order` pins race" in doubt(keys, check="grep -qx '[12]' n")


def test_orders_that_cannot_differ_are_skipped():
    run = "for n in 1 2 3 4 5; do echo $n >> own$CHAOS_COPY; done"
    assert held({"run": run, "fault": "race", "check": "cmp own1 own2 && grep -q 5 own1"}).trials == 2


def test_switches_bound_the_search():
    keys = {
        "run": "echo $CHAOS_COPY >> log; echo $CHAOS_COPY >> log",
        "check": "test $(uniq log | wc -l) -lt 4 -a -s log",
    }
    assert [verdict(keys, fault={"kind": "race", "switches": n}).name for n in (1, 2)] == ["held", "fractured"]


def test_no_switches_can_fracture_but_never_hold():
    fault = {"kind": "race", "switches": 0}
    assert "`switches = 0`" in doubt(COUNT, fault=fault)
    assert fractures(COUNT, fault=fault, run="echo $CHAOS_COPY > n")


def test_three_copies_each_report_their_status():
    needs("flock")
    check = 'grep -qx 3 n && test "$CHAOS_EXIT_1$CHAOS_EXIT_2$CHAOS_EXIT_3" = 000'
    held(COUNT, run=f"flock lock sh -c '{ADD}'", fault={"kind": "race", "copies": 3, "switches": 1}, check=check)


def test_a_copy_that_waits_for_something_unseen_yields():
    """Only if the reader yields can the writer reach it in time."""
    reader = (
        "import os, select; print(len(select.select([os.open('pipe', os.O_RDWR)], [], [], 2)[0]), file=open('n', 'w'))"
    )
    write("reader.py", reader)
    fault = {"kind": "race", "with": "echo 1<> pipe", "order": []}
    assert fractures({"setup": "mkfifo pipe", "run": "python3 -S reader.py", "fault": fault, "check": "grep -qx 0 n"})


def test_closing_another_descriptor_drops_an_fcntl_lock():
    write(
        "add.py",
        "import fcntl\nf = open('n', 'r+'); fcntl.lockf(f, fcntl.LOCK_EX)\n"
        "f.write(str(int(open('n').read()) + 1)); f.close()",
    )
    assert fractures(COUNT, run="python3 -S add.py")


def test_two_names_of_one_file_conflict():
    add = "read n < {0}; echo $((n + 1)) 1<> {0}".format
    assert fractures(COUNT, setup="echo 0 > n; ln n m", run=add("n"), fault={"kind": "race", "with": add("m")})


def test_children_that_outlive_their_copy_finish():
    run = "(sleep 0.1; echo x >> log) & echo y >> log"
    keys = {"run": run, "fault": {"kind": "race", "order": []}, "check": "test $(wc -l < log) = 4"}
    assert doubt(keys).startswith("`order` pins race")
