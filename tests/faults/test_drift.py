from support import doubt


def test_commands_that_agree_on_nothing_are_no_evidence():
    assert "print nothing" in doubt({"run": "true", "fault": {"kind": "drift", "same": ["true", "true "]}})
    assert "exits with 127" in doubt({"run": "true", "fault": {"kind": "drift", "same": ["echo 1", "ehco 1"]}})


def test_a_generator_that_touches_no_file_is_no_evidence():
    assert "neither reads nor writes" in doubt({"run": "true", "fault": "drift"})
