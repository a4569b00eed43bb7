from support import BY_RENAME, held


def test_an_atomic_name_that_is_never_there_is_reported():
    keys = BY_RENAME | {"run": "echo new > g && mv g f && echo new > h", "fault": "none"}
    [gap] = held(keys, atomic=["f", "hh"]).gaps
    assert gap == "`atomic` on a file hh, as there is none before or after the control"
    assert not held(keys, atomic=["f", "h*"]).gaps
