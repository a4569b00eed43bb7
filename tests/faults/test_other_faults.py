"""The settings of the faults. Their flawed programs and twins are among the known answers."""

import pytest

from support import BY_RENAME, doubt, fractures, held, write


def test_the_gauntlet_is_crash_io_error_and_interrupt():
    keys = {name: value for name, value in BY_RENAME.items() if name != "fault"}
    assert [tried.fault for tried in held(keys).coverage] == ["crash", "io-error", "interrupt"]


def test_an_error_that_lasts_finds_what_a_single_one_does_not():
    keys = BY_RENAME | {"run": "printf n > g || printf n > g || rm f; mv g f"}
    assert "from then on" in fractures(keys, fault={"kind": "io-error", "errors": "ENOSPC"})[0].title


def test_a_full_disk_still_lets_a_program_clean_up():
    keys = BY_RENAME | {"run": "echo new > g && mv g f || { rm -f g; false; }", "check": "test -s f && test ! -e g"}
    held(keys, fault={"kind": "io-error", "errors": ["ENOSPC"]})
    assert fractures(keys, fault={"kind": "io-error", "errors": ["EIO"]})


def test_reads_fail_only_when_asked():
    keys = BY_RENAME | {"run": 'echo "$(cat f) and new" > g && mv g f'}
    held(keys, fault="io-error")
    assert "open f" in fractures(keys, fault={"kind": "io-error", "reads": True})[0].title


def test_only_the_named_signals_are_sent():
    keys = BY_RENAME | {"run": "trap 'rm f' HUP; echo new > g; mv g f; echo new > h"}
    held(keys, fault="interrupt")
    assert "SIGHUP" in fractures(keys, fault={"kind": "interrupt", "signals": ["SIGHUP"]})[0].title


def test_dying_of_the_signal_is_no_failure_to_blame():
    held(BY_RENAME, fault="interrupt", blame="never printed")


def test_a_retry_is_shut_out_by_a_stale_lock():
    run = "mkdir lock && echo new > g && mv g f && rmdir lock"
    keys = {"run": run, "fault": "retry", "check": "test $CHAOS_EXIT = 0 && grep -qx new f"}
    assert [fracture.cause for fracture in fractures(keys)] == ["stale-lock"]


def test_damage_is_not_blamed_on_a_program_that_refuses_it():
    held(
        BY_RENAME,
        run="grep -qx old f && " + BY_RENAME["run"],
        fault={"kind": "damage", "path": "f", "how": ["empty", "missing"]},
    )


def test_an_unreadable_file_is_unreadable_even_for_root():
    keys = {"setup": "echo x > f", "run": "cat f", "check": 'grep -qx x "$CHAOS_STDOUT"'}
    assert fractures(keys, fault={"kind": "damage", "path": "f", "how": "unreadable"})


@pytest.mark.parametrize("dependency", [{"program": "sort"}, {"module": "json"}, {"variable": "UNSET"}])
def test_a_dependency_that_is_never_used_is_no_evidence(dependency):
    assert "no point" in doubt({"run": "python3 -c pass", "blame": "x", "fault": {"kind": "missing", **dependency}})


def test_a_missing_program_leaves_its_neighbours_working():
    write("go.py", "import click, subprocess; subprocess.run(['org-chaos', '--version'], check=True)")
    held({"run": "python3 go.py", "blame": "Error.*'org-chaos'", "fault": {"kind": "missing", "program": "org-chaos"}})


def test_a_share_of_a_core_is_what_the_program_gets():
    write(
        "work.py",
        "import time\nstart = time.monotonic()\nwhile time.process_time() < 0.1: pass\nprint(time.monotonic() - start)",
    )
    keys = {"run": "python3 -S work.py", "check": 'test -s "$CHAOS_STDOUT"', "timeout": 1}
    assert fractures(keys, fault={"kind": "limit", "cpu": 0.01})[0].observed == "`run` has not ended after 1 s"


def test_the_end_of_input_lasts_for_all_later_prompts():
    run = "printf 'A? '; read a; printf 'B? '; read b && echo $a > g && mv g f"
    assert held(BY_RENAME, run=run, dialogue=[["A? ", "x"], ["B? ", "y"]], fault="hangup").trials == 6


def test_a_short_write_ends_in_the_part_that_needs_new_space():
    keys = {
        "setup": "echo aaaaaaaaaa > f",
        "run": r"printf 'aaaaaaaaaa\nbbbb\n' 1<> f",
        "fault": "io-error",
        "atomic": ["f"],
    }
    assert fractures(keys)[0].cause == "rewrite-in-place"
