import pytest

from support import doubt, fractures, held, needs, write


def test_commands_that_agree_on_nothing_are_no_evidence():
    assert "print nothing" in doubt({"run": "true", "fault": {"kind": "drift", "same": ["true", "true "]}})
    assert "exits with 127" in doubt({"run": "true", "fault": {"kind": "drift", "same": ["echo 1", "ehco 1"]}})


def test_a_generator_that_touches_no_file_is_no_evidence():
    assert "neither reads nor writes" in doubt({"run": "true", "fault": "drift"})


def test_a_generator_that_fails_is_a_failing_control():
    assert "the control fails" in doubt({"run": "exit 3", "fault": "drift"})


def test_one_run_is_enough_to_hold(outside):
    write("copy", "1\n")
    held({"run": f"echo 1 | tee copy >> {outside}/runs", "fault": "drift", "writable": [str(outside)]})
    assert (outside / "runs").read_text() == "1\n"


@pytest.mark.parametrize("copy", ["a", "z"])
def test_a_make_with_nothing_to_do_does_not_vouch_for_a_stale_copy(copy):
    needs("make")
    write("Makefile", f"{copy}: source\n\tcp source {copy}\n")
    keys = {"setup": f"echo new > source; echo old > {copy}", "run": "make", "fault": "drift"}
    assert f"with other times it changes {copy}; make it ignore them" in doubt(keys)
    held(keys, setup="echo new > source; make")


def test_a_generator_that_writes_only_what_differs_holds():
    keys = {"setup": "echo 1 | tee source > copy", "run": "cmp -s source copy || cp source copy", "fault": "drift"}
    held(keys)
    assert fractures(keys, setup="echo 1 > source; echo 2 > copy")[0].cause == "two-owners"
