import random
import tomllib
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from org_chaos.workloads.matrix import pairwise
from support import doubt, fractures, held


@given(st.lists(st.integers(1, 4), min_size=2, max_size=7), st.integers(0, 9))
def test_a_pairwise_sample_has_every_pair(counts, seed):
    choices = [(0,) * len(counts), *pairwise(counts, random.Random(seed))]
    for one, other in combinations(range(len(counts)), 2):
        assert len({(choice[one], choice[other]) for choice in choices}) == counts[one] * counts[other]


def test_a_sample_of_a_million_combinations_finds_the_pair_and_replays_it():
    fault = {"kind": "matrix", "vary": {f"V{number}": [0, 1] for number in range(20)}}
    keys = {"setup": "echo $V3 > f", "run": "echo $V17 >> f", "check": "grep -q 0 f", "fault": fault}
    assert "add `sample`" in doubt(keys)
    [fracture] = fractures(keys, sample=1)
    assert fracture.title.startswith('V3 is "1" and V17 is "1" →')
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title
    evidence = held(keys, sample=1, check="test -s f", run=f"echo ${' $'.join(fault['vary'])} >> f")
    assert (evidence.basis, evidence.trials < 30) == (("sample",), True)


def test_init_gets_each_combination_and_one_that_cannot_be_set_up_is_named():
    service = {"init": "echo $FORM > form", "start": "sleep 600", "ready": "true"}
    keys = {"run": "true", "service": {"db": service}, "fault": {"kind": "matrix", "vary": {"FORM": ["a", "b", "c"]}}}
    held(keys, check="grep -qx $FORM form && grep -q . $CHAOS_STDOUT", run="echo done")
    assert 'when FORM is "b", `setup` exits with 1' in doubt(keys, setup="test $FORM != b", timeout=60)
