import pytest

from support import doubt, held

DAMAGE = {
    "setup": "mkdir d && echo old > d/f && ln -s d/f link",
    "run": "echo a > g",
    "check": "grep -q a g",
    "fault": {"kind": "damage", "path": "d/f", "how": "empty"},
}


def test_damage_to_a_file_that_nothing_looks_at_is_no_evidence(confinement):
    assert "no command after `setup` looks at d/f" in doubt(DAMAGE)


@pytest.mark.parametrize("look", ["cat d/f", "test -s link", "ls d", "echo new > t; mv t d/f", "mv d e"])
def test_any_look_at_the_damaged_file_counts(look):
    held(DAMAGE, run=f"{look}; echo a > g")


def test_a_look_by_recover_counts():
    held(DAMAGE, recover="test -e d/f")
