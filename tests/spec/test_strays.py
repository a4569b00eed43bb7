import pytest

import org_chaos
from support import BY_RENAME, IN_PLACE, block, note

FLAWED = block(IN_PLACE)


def result(path):
    return org_chaos.actuate(path).to_json()["projects"][0]["criteria"][0]


@pytest.mark.parametrize(
    "opener",
    ["#+begin_src choas", "#+begin_src chao", "#+begin_src", "#+begin_src toml", "#+begin_scr chaos", "#+begin_chaos"],
)
def test_a_block_that_was_meant_as_an_experiment_keeps_the_others_from_a_done(opener):
    found = result(note({"TODO Saved": BY_RENAME}, rest=FLAWED.replace("#+begin_src chaos", opener)))
    assert (found["verdict"], found["keyword"]) == ("inconclusive", "TODO")
    assert "the block at line 14 was not run" in found["reason"]


def test_a_done_is_taken_back_when_its_only_block_is_misspelt():
    path = note({"TODO Saved": BY_RENAME})
    assert result(path)["keyword"] == "DONE"
    path.write_text(path.read_text().replace("src chaos", "src choas"))
    assert result(path)["keyword"] == "TODO"


@pytest.mark.parametrize(
    "other",
    [
        FLAWED.replace("chaos", "toml :tangle settings.toml"),
        '#+begin_src toml\nrun = "fast"\ncolour = "red"\n#+end_src\n',
        "#+begin_example\n#+begin_src choas\n#+begin_chaos\n#+end_example\n",
        "".join(f"# {line}\n" for line in FLAWED.splitlines()),
    ],
)
def test_other_blocks_are_left_to_their_own_purpose(other):
    assert result(note({"TODO Saved": BY_RENAME}, rest=other))["verdict"] == "held"
