"""With a `depth`, faults strike in each order of the copies. Each flaw here survives either of its faults alone."""

import tomllib

import pytest

from support import fractures, held, needs, write

RACE = {"kind": "race", "switches": 1}
PUBLISH = "echo ok > new$CHAOS_COPY && sync new$CHAOS_COPY && mv new$CHAOS_COPY done"
SAVED = {
    "fault": [RACE, {"kind": "power-loss", "strict": True}],
    "check": "! grep -q saved $CHAOS_STDOUT || grep -q ok done",
}
TRUSTS_THE_OTHER = f"test -e done || {{ {PUBLISH} && sync .; }}; echo saved"


def test_a_copy_acknowledges_what_the_other_has_not_synced():
    held(SAVED, run=TRUSTS_THE_OTHER)
    (fracture,) = fractures(SAVED, run=TRUSTS_THE_OTHER, depth=2)
    assert fracture.fault == "race + power-loss"
    assert fracture.title.startswith("2 copies run at once, then ")
    assert fractures(tomllib.loads(fracture.replay))[0].id == fracture.id
    evidence = held(SAVED, run=f"test -e done || {{ {PUBLISH}; }}; sync .; echo saved", depth=2, sample=10)
    assert "power-loss under race" in [tried.fault for tried in evidence.coverage]


@pytest.mark.parametrize("copies", [RACE, {"kind": "load", "copies": 2}], ids=lambda fault: fault["kind"])
def test_an_error_handler_removes_the_work_of_the_other(copies):
    write(
        "save.sh",
        """
        mkdir d && own=yes && mkdir d/cache
        echo ok > d/$1 && echo $1 && exit
        test -z $own || rm -rf $2
        exit 1
        """,
    )
    write("check.sh", "for n in $(cat $CHAOS_STDOUT); do grep -q ok d/$n || exit; done; test $CHAOS_EXIT$n != 0")
    keys = {"fault": [copies, {"kind": "io-error", "errors": "EIO", "path": "d/c?"}], "check": "sh check.sh"}
    save = "sh save.sh c${{CHAOS_COPY:-0}} {}"
    held(keys, run=save.format("d"))
    (fracture,) = fractures(keys, run=save.format("d"), depth=2)
    assert fracture.fault == f"{copies['kind']} + io-error"
    assert fractures(tomllib.loads(fracture.replay))[0].id == fracture.id
    held(keys, run=save.format("d/c${CHAOS_COPY:-0}"), depth=2, sample=4)


def test_two_workers_share_one_record_of_the_job_in_hand():
    needs("redis-server", "redis-cli")
    write("r", 'exec redis-cli -e -p $REDIS_PORT "$@"')
    write("take", "local job = redis.call('lpop', 'jobs') return job and redis.call('set', ARGV[1], job) and job")
    work = 'job=$(sh r --eval take , {0}) && sh r sadd done "$job"'
    everywhere = "{ sh r lrange jobs 0 -1; sh r smembers done; sh r mget in in1 in2; }"
    keys = {
        "setup": "sh r rpush jobs a b",
        "fault": [RACE, "reset"],
        "check": f"test $({everywhere} | sort -u | grep -c .) = 2",
        "service": {"redis": {"start": "redis-server --bind 127.0.0.1 --port $PORT --save ''"}},
        "depth": 2,
    }
    assert "race + reset" in [each.fault for each in fractures(keys, run=work.format("in"))]
    held(keys, run=work.format("in$CHAOS_COPY"), sample=4)


def test_a_pause_after_another_fault_is_named_as_not_tried():
    faults = [{"kind": "pause", "seconds": 0.05}, {"kind": "io-error", "errors": "EIO"}]
    evidence = held(
        {"setup": "echo a > log", "run": "echo a >> log", "fault": faults, "check": "grep -q a log"}, depth=2
    )
    assert any("a pause that follows another fault" in gap for gap in evidence.gaps)


def test_a_retry_runs_all_copies_again():
    keys = {"run": "echo c$CHAOS_COPY >> log", "fault": [RACE, "retry"], "depth": 2}
    evidence = held(keys, check="grep -qx c log || { grep -qx c1 log && grep -qx c2 log; }")
    assert "retry under race" in [tried.fault for tried in evidence.coverage]


def test_a_hangup_meets_one_terminal():
    run = "printf 'Add? '; read n && flock . sh -c \"echo $n >> log\" && echo added"
    keys = {"dialogue": [["Add? ", "5"]], "run": run, "setup": "touch log", "fault": [RACE, "hangup"], "depth": 2}
    evidence = held(keys, check="test $(grep -cx 5 log) = $(grep -c added $CHAOS_STDOUT)")
    assert "hangup under race" in [tried.fault for tried in evidence.coverage]
