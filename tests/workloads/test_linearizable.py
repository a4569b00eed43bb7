import re
import shutil
import tomllib

import pytest

import org_chaos
from org_chaos.errors import NoteError
from places import ROOT
from support import doubt, fractures, held, needs, note, verdict, write

IN_PLACE = "flock l sh -c 'echo $CHAOS_VALUE > v'"
RENAMED = "flock l sh -c 'echo $CHAOS_VALUE > new && mv new v'"
SYNCED = "flock l sh -c 'echo $CHAOS_VALUE > new && sync new && mv new v && sync .'"
LOCKED_READ = "flock l cat v"
CAS = 'test "$(cat v)" = $CHAOS_OLD || exit 1; sleep $1; echo $CHAOS_VALUE > n$$ && mv n$$ v || exit 2'


def file(write, read=LOCKED_READ, fault="none", **more):
    return {"linearizable": {"write": write, "read": read, "seconds": 0.4, **more}, "fault": fault}


def redis(options, fault):
    needs("redis-server")
    cli = "redis-cli -e -p $DB_PORT"
    return file(f"{cli} set x $CHAOS_VALUE", f"{cli} get x", fault, seconds=0.1) | {
        "service": {"db": {"start": f"redis-server --port $PORT --save '' {options}"}},
        "sample": 1,
    }


def test_a_reader_without_the_lock_meets_an_empty_file():
    [fracture] = fractures(file("flock l sh -c '{ sleep 0.01; echo $CHAOS_VALUE; } > v'", "cat v"), sample=1)
    assert (fracture.cause, fracture.fault) == ("value-not-written", "none")
    assert fracture.trace[-2] == "read gives nothing" and len(fracture.trace) <= 5
    assert "rests on timing" in fracture.aftermath
    assert "sample" in held(file(IN_PLACE), sample=1).basis


def test_a_crash_of_the_clients_empties_a_file_that_is_written_in_place():
    [fracture] = fractures(file(IN_PLACE, fault="crash", seconds=1.5), sample=1)
    assert fracture.cause == "write-lost"
    assert re.search(r"\* +kill -9 of the clients", fracture.timeline)
    held(file(RENAMED, fault="crash"), sample=1)


def test_a_power_cut_takes_a_write_that_was_not_synced_and_that_replays():
    [fracture] = fractures(file(RENAMED, fault="power-loss", seconds=0.3), sample=1)
    assert fractures(tomllib.loads(fracture.replay), seed=5)[0].cause == fracture.cause == "write-lost"
    held(file(SYNCED, fault="power-loss"), sample=1)


def test_a_cas_needs_the_lock():
    write("cas", CAS)
    assert fractures(file(RENAMED, "cat v", cas="sh cas 0.03", seconds=1), sample=1)
    held(file(RENAMED, "cat v", cas="flock l sh cas 0"), sample=1)


def test_the_latest_write_by_the_clock_does_not_win_once_that_goes_back():
    stamped = "flock l sh -c 'echo $(date +%s%N) $CHAOS_VALUE >> v'"
    latest = "flock l sh -c '{} v | tail -n 1 | cut -d\" \" -f2'"
    back = {"kind": "clock", "by": -60}
    assert fractures(file(stamped, latest.format("sort -n"), back), sample=1)[0].cause == "wall-clock-trusted"
    held(file(stamped, latest.format("cat"), back), sample=1)


def test_a_service_that_keeps_no_log_loses_the_value_in_a_restart():
    [fracture] = fractures(redis("", "restart"))
    assert fracture.severity == "critical" and "db is killed" in fracture.trace
    faults = ["restart", "freeze", {"kind": "power-loss", "target": "db"}]
    held(redis("--appendonly yes --appendfsync always", faults), depth=2)
    held(redis("", "down"))


def test_three_nodes_of_etcd_start_together_and_hold_under_a_partition():
    needs("etcd", "etcdctl")
    for script in ("node.sh", "kv.sh"):
        shutil.copy(ROOT / "tangle/etcd" / script, script)
    keys = dict(org_chaos.scan(ROOT / "notes/etcd.org").projects[0].project.criteria[0].experiments[0].written)
    held(keys, sample=1, linearizable=keys["linearizable"] | {"seconds": 0.5})


def test_an_operation_that_never_ends_is_a_hang():
    read = "test $(cat v || echo 0) -lt 125 || sleep 600; cat v"
    assert "has not ended" in fractures(file(RENAMED, read, seconds=2), timeout=1, sample=1)[0].observed


def test_a_history_in_which_nothing_is_read_is_no_evidence():
    assert "`read` exits with 3 (no)" in doubt(file(RENAMED, "echo no; exit 3", seconds=0.1))


def test_a_store_that_a_crash_leaves_unreadable_is_no_evidence():
    write("v", "1\n")
    keys = file("flock l sh -c 'test -s v && { sleep 0.01; echo $CHAOS_VALUE; } > v'", "flock l grep . v", "crash")
    assert "from then on `read` exits with 1" in doubt(keys, sample=1)


def test_recover_comes_between_a_kill_and_the_next_read():
    write("v", "1\n")
    keys = file("flock l sh -c 'cp v new && mv new old && echo $CHAOS_VALUE > v && rm old'", fault="crash")
    held(keys, recover="test ! -e old || mv old v", sample=1)
    assert "`recover` exits with 1" in fractures(keys, recover="test ! -e old && test ! -e new", sample=1)[0].observed


def test_a_cas_that_never_works_is_no_evidence():
    assert "`cas` exits with 127" in doubt(file(RENAMED, cas="no-such-program", seconds=0.1))


def test_a_node_that_answers_no_read_is_named():
    keys = redis("", "none")
    keys["service"]["db"]["count"] = 2
    cli = "redis-cli -e -p $DB1_PORT"
    keys["linearizable"] |= {"write": f"{cli} set x $CHAOS_VALUE", "read": f"test $CHAOS_NODE = 1 && {cli} get x"}
    assert any(gap.startswith("reads at db2") for gap in held(keys).gaps)


def test_a_write_that_the_sandbox_refuses_is_no_fracture(outside):
    keys = file(f"echo $CHAOS_VALUE > {outside}/value; true", f"cat {outside}/value; true", seconds=0.1)
    assert "writable" in doubt(keys, sample=1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"linearizable": {"write": "x"}}, 'has no "read"'),
        (file("x", client=2), 'unknown key "client" in linearizable'),
        (file("x", clients=0), '"clients" must be'),
        (file("x") | {"run": "x"}, '"run" does not go with'),
        (file("x", fault="retry"), "retry does not go with"),
    ],
)
def test_a_wrong_table_is_refused(keys, message):
    with pytest.raises(NoteError, match=message):
        verdict(keys)


def test_the_commands_are_listed_for_consent_and_may_be_blocks():
    block = "#+name: get\n#+begin_src sh\ncat the-value\n#+end_src\n"
    path = note({"TODO One": {"linearizable": {"write": "put", "read": {"block": "get"}}}}, rest=block)
    [experiment] = org_chaos.scan(path).projects[0].project.criteria[0].experiments
    assert list(experiment.commands) == ["write", "read"] and "cat the-value" in experiment.commands["read"]
    assert [fault.kind for fault in experiment.faults] == ["crash"]
