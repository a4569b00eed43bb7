import pytest

from support import fractures, held


@pytest.mark.parametrize("kind", ["crash", "io-error"])
@pytest.mark.parametrize(
    ("setup", "run"),
    [
        ("echo old > d; ln d e", "echo new > e"),
        ("echo old > d", "ln d t && mv t e && echo new > e"),
        ("echo old > e; ln -s e d", "echo new > d"),
        ("mkdir s; echo old > s/e; ln -s $PWD/s/e d", "echo new > d"),
    ],
)
def test_a_file_is_struck_by_any_of_its_names(kind, setup, run):
    keys = {"setup": setup, "run": run, "fault": {"kind": kind, "path": "d"}, "atomic": "d"}
    assert fractures(keys)[0].observed == "d is empty"


def test_a_name_that_no_longer_shares_the_file_is_spared():
    keys = {"setup": "echo old > d; ln d e", "atomic": "d", "fault": {"kind": "io-error", "path": "d"}}
    assert held(keys, run="rm e; echo x > e; echo new > t; mv t d").points == 1


def test_a_file_is_struck_when_its_folder_moves():
    keys = {"setup": "mkdir s t; echo old > s/d; echo new > t/d", "run": "mv s old; mv t s", "atomic": "s/d"}
    assert fractures(keys, fault={"kind": "crash", "path": "s/d"})[0].observed == "s/d is missing"


@pytest.mark.parametrize("kind", ["crash", "power-loss", "interrupt"])
def test_the_moment_after_the_last_call_is_a_point(kind):
    keys = {"setup": "echo a | tee a b; echo n | tee s t", "fault": {"kind": kind, "path": "a"}}
    found = fractures(keys, run="mv s a; mv t b", check="cmp a b && test -s a")
    assert any("rename t to b" in fracture.title for fracture in found)
    held(keys, run="mv s a; mv t b", check="grep -qx '[an]' a")


def test_the_moments_after_leave_the_other_points_their_numbers():
    keys = {"setup": "echo a | tee a b; echo n | tee s t", "run": "mv s a; mv t b", "atomic": ["a", "b"]}
    assert "at = 3" in fractures(keys, fault={"kind": "crash", "path": "a"})[0].replay  # The exit is the second.
    fractures(keys, fault={"kind": "crash", "path": "a", "at": 3})
