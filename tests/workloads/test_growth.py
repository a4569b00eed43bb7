from hypothesis import given
from hypothesis import strategies as st

from org_chaos.core.curve import ORDERS, Curve
from support import doubt, fractures, held, verdict, write

SIZES = (1000, 2000, 4000, 8000)


def curve(order, largest, slowdowns=(1, 1, 1, 1)):
    costs = (
        largest * ORDERS[order](n) / ORDERS[order](SIZES[-1]) * slow for n, slow in zip(SIZES, slowdowns, strict=True)
    )
    return Curve("CPU time", "s", SIZES, tuple(costs), 0.02, 1, 0.005)


@given(st.sampled_from(["n", "n log n", "n^2"]), st.floats(0.0001, 100), st.tuples(*[st.floats(1, 1.9)] * 4))
def test_a_noisy_machine_makes_no_fracture(order, largest, slowdowns):
    assert curve(order, largest, slowdowns).standing(order) != "exceeds"


@given(st.floats(1, 100), st.tuples(*[st.floats(1, 1.5)] * 4))
def test_nor_does_it_hide_a_square(largest, slowdowns):
    assert curve("n^2", largest, slowdowns).standing("n log n") == "exceeds"


def growth(program, sizes, within="n", **keys):
    write("work.py", "import os\nn = int(os.environ['CHAOS_SIZE'])\n" + program)
    return {"run": "python3 -S work.py", "fault": {"kind": "growth", "sizes": sizes, "within": within}} | keys


def test_a_scan_inside_a_loop_is_found_even_in_a_grandchild():
    keys = growth("items = list(range(n))\nfor item in items: items.index(item)", [1000, 3000, 12000])
    [fracture] = fractures(keys, run="sh -c 'python3 -S work.py; true'; true")
    assert fracture.cause == "scan-in-loop"
    assert "at 1,200,000" in fracture.explanation


def test_one_pass_holds():
    [curves] = held(growth("for item in range(n): pass", [1_000_000, 3_000_000, 9_000_000])).growth
    assert 0.6 < curves[0].exponent < 1.4


def test_memory_below_the_size_of_org_chaos_itself_is_seen():
    write("work.sh", "head -c $((CHAOS_SIZE * 100)) /dev/zero | tail -c 999999999 | wc -c")
    fault = {"kind": "growth", "sizes": [10, 10_000, 170_000], "within": "1"}
    result = verdict({"run": "sh work.sh", "fault": fault})
    assert [fracture.cause for fracture in result.fractures] == ["reads-everything"]
    assert 14e6 < result.evidence.growth[0][1].costs[-1] < 30e6
    held({"run": "head -c $CHAOS_SIZE /dev/zero | wc -c", "fault": fault})


def test_copies_for_each_item_are_named():
    [fracture] = fractures(growth("kept = [b'x' * size for size in range(n)]", [2000, 5000, 20_000]))
    assert fracture.cause == "copy-per-item"


def test_sizes_too_small_to_tell_are_inconclusive():
    assert "too small" in doubt(growth("[0 for a in range(n) for b in range(n)]", [10, 20, 40]))
    assert "read $CHAOS_SIZE" in doubt(growth("", [10**6, 10**7, 10**8], "1"))


def test_a_size_at_which_it_fails_is_a_fracture():
    assert fractures(growth("assert n < 30", [10, 20, 40]))[0].title == "a size of 40 → `run` exits with 1"
