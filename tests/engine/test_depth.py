"""Several faults in one trial: flawed programs that need two, and their correct twins."""

import tomllib

import pytest

from org_chaos import NoteError
from support import BY_RENAME, IN_PLACE, doubt, fractures, held, verdict, write

BANK = """
    put() { echo "$2" > "$1.new" && mv "$1.new" "$1"; }
    test "$1" != transfer || put journal "90 110"
    test -e journal || exit 0
    read -r a b < journal
    test "$1" != hasty || rm journal
    put a "$a" && put b "$b" && rm -f journal
"""
TRANSFER = {"setup": "echo 100 > a; echo 100 > b", "run": "sh bank.sh transfer", "fault": "crash", "observe": "cat a b"}
SAVE = {
    "setup": "echo old > f",
    "atomic": ["f"],
    "fault": [{"kind": "io-error", "errors": "EIO"}, "power-loss"],
    "depth": 2,
}


def test_a_crash_in_recovery_needs_a_depth_of_two_and_replays_from_its_block():
    write("bank.sh", BANK)
    held(TRANSFER, recover="sh bank.sh hasty")
    [fracture] = fractures(TRANSFER, recover="sh bank.sh hasty", depth=2, jobs=2)
    assert (fracture.fault, fracture.cause) == ("crash + crash", "journal-dropped-early")
    assert "`recover` starts" in fracture.trace and "remove journal" in fracture.trace
    [again] = fractures(tomllib.loads(fracture.replay))
    assert again.trace == fracture.trace
    assert "pins crash" in doubt(tomllib.loads(fracture.replay), recover="sh bank.sh careful")


def test_equal_states_are_explored_once(confinement):
    write("bank.sh", BANK)
    first, *later = held(TRANSFER, recover="sh bank.sh careful", depth=4, jobs=2).coverage
    assert later[0].fault == "crash as a later fault"
    assert first.trials == first.points and sum(each.points for each in later) > 5 * sum(each.trials for each in later)


def test_a_later_fault_reaches_an_error_handler():
    keys = BY_RENAME | {"fault": [{"kind": "io-error", "errors": "EIO"}, "crash"]}
    fallback = "echo new > g || exit; mv g f || {}".format
    held(keys, run=fallback("false"), depth=2)
    held(keys, run=fallback("cp g f"), fault=[{"kind": "io-error", "errors": "EIO", "path": "g"}, "crash"])
    found = fractures(keys, run=fallback("cp g f"), depth=2)
    assert [f.cause for f in found if "io-error + crash" in (f.fault, *f.also_under)] == ["rewrite-in-place"]


@pytest.mark.parametrize(
    ("reaction", "is_safe"),
    [
        ("false", True),
        ("true", False),
        ("sync g", False),
        ("{ echo new > g && sync g; }", True),
        ("{ echo new 1<> g && sync g; }", True),
    ],
    ids=["gives up", "goes on", "syncs again", "writes anew", "writes over it"],
)
def test_data_whose_sync_failed_is_saved_only_by_writing_it_again(reaction, is_safe):
    run = f"echo new > g && {{ sync g || {reaction}; }} && mv g f && sync ."
    held(SAVE, run=run, depth=1)
    if is_safe:
        held(SAVE, run=run)
    else:
        assert [fracture.cause for fracture in fractures(SAVE, run=run)] == ["failed-sync-ignored"]


@pytest.mark.parametrize(("sync", "expected"), [("true", "fractured"), ("sync done", "held")])
def test_data_that_was_unsynced_at_a_crash_can_still_be_lost(sync, expected):
    """`recover` trusts a complete file that the crash has left only in memory."""
    run = "echo new > g && mv g done && sync done && mv done f && sync ."
    recover = f"if grep -qs new done; then {sync} && mv done f && sync .; else rm -f done; fi"
    keys = SAVE | {"run": run, "recover": recover, "fault": ["crash", "power-loss"]}
    held(keys, depth=1)
    assert verdict(keys).name == expected


def test_a_trace_keeps_only_the_faults_that_it_needs():
    found = fractures(
        IN_PLACE, run="echo log > l; echo new > f", fault=["crash", {"kind": "io-error", "path": "l"}], depth=2
    )
    assert [(fracture.fault, fracture.also_under) for fracture in found] == [("crash", ())]
    assert "depth" not in tomllib.loads(found[0].replay)


def test_a_second_run_is_struck_too():
    run = "test -e once && echo new > f || { touch once; echo new > g; mv g f; }"
    keys = BY_RENAME | {"run": run, "fault": ["retry", "crash"]}
    held(keys)
    assert fractures(keys, depth=2)[0].fault == "retry + crash"


def test_names_that_differ_in_every_run_are_found_at_each_level():
    run = "t=$(mktemp -p .) && echo new > $t && { mv $t f || { u=$(mktemp -p .) && cp $t $u && mv $u f; }; }"
    evidence = held(BY_RENAME, run=run, fault=[{"kind": "io-error", "errors": "EIO"}, "crash"], depth=2, jobs=2)
    assert not evidence.gaps


def test_a_fault_may_have_its_only_point_after_another():
    keys = BY_RENAME | {"recover": "echo x > log", "fault": ["interrupt", {"kind": "io-error", "path": "log"}]}
    assert "no point" in doubt(keys)
    held(keys, depth=2)


def test_a_depth_that_nothing_reaches_is_named():
    assert "2 faults in one trial, as none has a point after 1 of them" in held(BY_RENAME, depth=2).gaps


def test_a_workload_that_is_varied_takes_no_depth():
    with pytest.raises(NoteError, match="input cannot be used with `depth`"):
        verdict({"run": "echo $CHAOS_INPUT", "fault": ["crash", "input"], "depth": 2})


KEYS = """
    import os, socket, sys
    keys = set(open("log").read().split())
    if "compact" in sys.argv and os.path.exists("up"):
        with open("log.new", "w") as draft:
            print(*sorted(keys, reverse=True), file=draft, flush=True)
            if "sync" in sys.argv:
                os.fsync(draft.fileno())
        os.rename("log.new", "log")
    log = os.open("log", os.O_WRONLY | os.O_APPEND)
    if "sync" in sys.argv:
        os.fsync(log)
    server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
    while True:
        with server.accept()[0] as client:
            if key := client.recv(99).decode().strip():
                if key not in keys:
                    os.write(log, f"{key}\\n".encode())
                    os.fsync(log)
                    keys.add(key)
                client.sendall(b"ok\\n")
"""


@pytest.mark.parametrize(("start", "first"), [("compact", "power-loss"), ("compact", "restart"), ("", "crash")])
def test_what_a_service_writes_and_syncs_as_it_starts_again_counts(start, first):
    write("keys.py", KEYS)
    write("log", "a\n")
    write("put.sh", "exec 3<>/dev/tcp/127.0.0.1/$DB_PORT && echo b >&3 && read -r reply <&3")
    keys = {
        "setup": "touch up",
        "run": "bash put.sh || sleep 0.2" if first == "restart" else "bash put.sh",
        "recover": "test -e acked || { bash put.sh && touch acked; }",
        "check": "grep -qw a log && grep -qw b log",
        "fault": [{"kind": kind, "target": "db"} for kind in dict.fromkeys([first, "power-loss"])],
        "depth": 2,
    }
    for fault in (fault for fault in keys["fault"] if fault["kind"] != "restart"):
        fault["path"] = "log*"  # Points at exchanges would only multiply the trials.
    flawed, correct = ({"db": {"start": f"python3 -S keys.py {start} {sync}"}} for sync in ("", "sync"))
    found = fractures(keys, service=flawed)
    assert f"{first} + power-loss" in [fault for each in found for fault in (each.fault, *each.also_under)]
    held(keys, service=correct, sample=6 if first == "power-loss" else 3)


@pytest.mark.parametrize("cut", ["truncate -s 0 f", "truncate -s 2 f", ": > f"])
def test_a_size_whose_sync_failed_is_saved_by_setting_it_again(cut):
    held(SAVE, run=f"cut() {{ {cut} && sync f; }}; cut || cut")
    assert fractures(SAVE, run=f"{cut} && {{ sync f || sync f; }}")[0].cause == "failed-sync-ignored"


def test_a_store_into_a_mapping_may_have_been_repeated():
    script = """
        import mmap, os, sys
        memory = mmap.mmap(os.open("f", os.O_RDWR), 0)
        for attempt in range(int(sys.argv[1])):
            memory[:3] = b"new"
            try:
                sys.exit(memory.flush())
            except OSError:
                pass
        sys.exit(attempt)
    """
    write("store.py", script)
    keys = {"setup": "echo old > f", "observe": "cat f", "fault": SAVE["fault"], "depth": 2}
    assert any("the mapping of f" in gap for gap in held(keys, run="python3 -S store.py 2").gaps)
    assert fractures(keys, run="python3 -S store.py 1")[0].cause == "failed-sync-ignored"


def test_too_many_later_faults_refuse_only_their_own_level(monkeypatch):
    monkeypatch.setattr("org_chaos.engine.wave.MAX_DEEPER", 3)
    keys, logs = BY_RENAME | {"fault": "io-error", "depth": 2}, "for i in 1 2 3; do echo $i >> log; done; true"
    assert fractures(keys, run=f"echo new > f; {logs}")[0].fault == "io-error"
    refused = verdict(keys, run=f"{BY_RENAME['run']} || exit; {logs}")
    assert "`depth` passes the limit" in refused.reason
    assert [each.fault for each in refused.evidence.coverage] == ["io-error"]


@pytest.mark.parametrize(
    ("first", "flawed", "correct", "advice"),
    [
        ("io-error", "{} && {{ sync . || true; }}", "{} && sync .", "fails, report failure"),
        ("retry", "grep -q new f && exit; {} && sync .", "grep -q new f || {{ {}; }} && sync .", "found done"),
    ],
)
def test_a_program_that_syncs_its_folder_is_not_told_to_add_that(first, flawed, correct, advice):
    keys, save = SAVE | {"fault": [first, "power-loss"]}, "echo new > g && sync g && mv g f"
    [fracture] = fractures(keys, run=flawed.format(save))
    assert fracture.cause == "no-folder-sync" and advice in fracture.fix.required
    held(keys, run=correct.format(save))
