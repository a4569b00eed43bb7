import tomllib

import pytest

from org_chaos.core.verdict import Evidence, Fractured, Held
from support import BY_RENAME, IN_PLACE, doubt, fractures, held, verdict, write


def test_one_run_gives_all_states_and_only_distinct_ones_are_checked(outside):
    log = outside / "log"
    run = f"echo run >> {log}; for n in 1 2 3 4 5; do mkdir lock; rmdir lock; done"
    evidence = held(
        {"setup": "touch f", "run": run, "fault": "crash", "check": "test -e f", "writable": [str(outside)]}, jobs=1
    )
    assert (evidence.points, evidence.trials, log.read_text()) == (11, 3, "run\n")


def test_many_points_with_one_cause_are_one_fracture_with_the_earliest_trace():
    (fracture,) = fractures(IN_PLACE, run="for n in 1 2 3 4 5; do echo $n; done > f", fault=["crash", "interrupt"])
    assert fracture.trace == (
        "open f for writing, which empties it",
        "kill -9 before it can write 2 bytes to f",
        "f is empty",
    )
    assert fracture.failed_trials > 5 and fracture.also_under == ("interrupt",)


def test_a_long_trace_keeps_only_what_matters():
    (fracture,) = fractures(IN_PLACE, run="for n in $(seq 30); do echo x > other$n; done; echo new > f")
    assert fracture.trace[:2] == ("… 60 other operations", "open f for writing, which empties it")


def test_the_replay_block_of_a_fracture_breaks_again():
    (fracture,) = fractures(IN_PLACE)
    keys = tomllib.loads(fracture.replay)
    assert keys["fault"] == {"kind": "crash", "at": 2, "step": "write f"}
    assert fractures(keys)[0].trace == fracture.trace


def test_a_failure_that_does_not_replay_is_inconclusive(outside):
    check = f"test -s f && {{ test $CHAOS_EXIT = 0 || ! mkdir {outside}/failed_once; }}"
    assert "did not happen again in 3 replays" in doubt(BY_RENAME, check=check, writable=[str(outside)])


def test_a_hang_is_a_fracture_with_a_timeout():
    fracture = fractures(BY_RENAME, recover="test ! -e g || sleep 100", timeout=2, fault={"kind": "crash", "at": 2})[0]
    assert fracture.observed == "`recover` has not ended after 2 s"


def test_a_hang_is_only_inconclusive_without_a_timeout():
    reason = doubt(BY_RENAME, check="test -s f && { test ! -e g || sleep 100; }", fault={"kind": "crash", "at": 2})
    assert "state a `timeout`" in reason


def test_each_of_many_quick_trials_is_made_once_though_one_turns_slow(outside):
    check = f"n=$(wc -l < f); echo $n >> {outside}/seen; test $n != 40 || sleep 0.6"
    keys = {"setup": ": > f", "run": "for n in $(seq 120); do echo; done >> f", "fault": "crash", "check": check}
    held(keys, jobs=2, trust_check=True, writable=[str(outside)])
    assert sorted(map(int, (outside / "seen").read_text().split()))[:121] == list(range(121))


def test_a_sample_follows_the_seed_and_is_recorded():
    keys = IN_PLACE | {"run": "for n in $(seq 20); do echo $n; done > f", "sample": 1}
    traces = [getattr(verdict(keys, seed=seed), "fractures", None) for seed in (1, 1, 2)]
    assert traces[0] == traces[1] != traces[2]
    assert (held(BY_RENAME, sample=2).basis, held(BY_RENAME, sample=99).basis) == (("sample",), ())


def test_a_path_narrows_the_points():
    run = "echo x > a.log; echo x > b.log; " + BY_RENAME["run"]
    assert held(BY_RENAME, run=run, fault={"kind": "crash", "path": "*.log"}).points == 5
    assert "no point" in doubt(BY_RENAME, fault={"kind": "crash", "path": "*.log"})


def test_a_pin_beyond_the_last_point_says_how_many_there_are():
    assert "it has 4 points" in doubt(BY_RENAME, fault={"kind": "crash", "at": 9})


def test_the_wrong_states_that_a_check_accepts_are_named():
    assert held(BY_RENAME, check="test -e f").blind_spots == (
        "the touched files and the output are empty",
        "they are garbage",
    )


def test_a_failing_control_shows_its_last_words():
    assert "`setup` exits with 3 (no config)" in doubt(BY_RENAME, setup="echo no config >&2; exit 3")


def test_the_check_sees_the_output_and_status_at_the_kill():
    seen = '$(cat "$CHAOS_STDOUT" "$CHAOS_STDERR" | xargs) $CHAOS_EXIT'
    check = f'test "{seen}" = "$(test -d d && echo a b c 0 || echo a c 137)"'
    held({"run": "echo a; echo c > /dev/stderr; mkdir d; echo b", "fault": "crash", "check": check})


def test_a_dialogue_works_under_a_file_fault():
    assert fractures(IN_PLACE, run="printf 'Text? '; read text; echo $text > f", dialogue=[["Text? ", "new"]])
    assert 'never shows the prompt "Name?"' in doubt(BY_RENAME, dialogue=[["Name?", "Ada"]])


def test_a_borrowed_secret_is_kept_out_of_a_fracture(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    write("fail.sh", 'echo "bad $TOKEN"; exit 1')
    (fracture,) = fractures({"run": "sh fail.sh", "fault": "none", "env": {"TOKEN": "$MY_TOKEN"}})
    assert "hunter2" not in repr(fracture) and fracture.printed == "bad $MY_TOKEN"


def test_a_verdict_cannot_be_made_without_its_evidence():
    with pytest.raises(ValueError, match="without a trial"):
        Held(Evidence())
    with pytest.raises(ValueError, match="needs a fracture"):
        Fractured((), Evidence())


def test_a_replay_block_finds_its_point_in_another_order_and_under_another_name():
    save = "for f in {}; do if [ $f = {} ]; then echo new > $f; else echo new > $f.new; mv $f.new $f; fi; done".format
    keys = {"setup": "for f in a b c; do echo old > $f; done", "check": "test -s a -a -s b -a -s c", "fault": "crash"}
    replay = tomllib.loads(fractures(keys, run=save("a b c", "b"))[0].replay)
    for order in ("b c a", "c a b"):
        assert fractures(replay, run=save(order, "b"))
    assert "without pins" in doubt(replay, run=save("c a b", "none"))
    made_up = fractures(keys, run="t=$(mktemp -p .); mv a $t; echo new > $t; mv $t a")[0]
    assert fractures(tomllib.loads(made_up.replay))
