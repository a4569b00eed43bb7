"""Programs that take their steps in another order each time. A counter stands in for chance, so each order comes."""

import tomllib

import pytest

from org_chaos.core.plan import ANY
from org_chaos.engine.order import shape_of
from support import doubt, fractures, held, write

PROGRAM = """
    import os, sys, tempfile
    with open(os.environ["RUNS"], "a") as runs:
        number = runs.tell()
        runs.write("x")
    def in_place(name):
        with open(name, "w") as file:
            file.write("new")
    def by_rename(name):
        descriptor, draft = tempfile.mkstemp(prefix=name + ".", dir=".")
        try:
            os.write(descriptor, b"new")
        finally:
            if sys.argv[1] == "careless" or os.path.getsize(draft) == 3:
                os.replace(draft, name)
        assert not os.path.exists(draft)
    for name in {order}:
        (in_place if sys.argv[1] == "in-place" else by_rename)(name)
"""
ROTATING = '"abcg"[number % 4 :] + "abcg"[: number % 4]'


@pytest.fixture
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counter")

    def keys(order, how, first=0):
        write("save.py", PROGRAM.format(order=order))
        (folder / "runs").write_text("x" * first)
        run = {"setup": "printf old | tee a b c g", "run": f"python3 -S save.py {how}"}
        return run | {"env": {"RUNS": str(folder / "runs")}, "writable": [str(folder)]}

    return keys


@pytest.mark.parametrize("first", range(4))
def test_the_cause_and_its_line_are_the_same_whatever_the_first_order(program, first):
    [fracture] = fractures(program(ROTATING, "in-place", first), fault="crash", atomic="g")
    assert (fracture.cause, fracture.source.line) == ("rewrite-in-place", 6)
    assert fracture.fix.current == "open g itself, then write it"


ONLY_B_FIRST = {"fault": "crash", "check": "grep -q . a && { grep -q old b || grep -q new a; }"}


def test_a_replay_waits_for_an_order_that_breaks(program):
    [fracture] = fractures(program('"ab" if number % 7 else "ba"', "rename") | ONLY_B_FIRST)
    assert fracture.cause == "no-commit-point"


def test_an_order_that_the_control_did_not_take_is_tried_and_its_block_replays(program):
    keys = program('"ab" if number % 2 else "ba"', "rename", first=1)
    [fracture] = fractures(keys | ONLY_B_FIRST)
    program('"ab" if number % 2 else "ba"', "rename", first=1)
    assert fractures(tomllib.loads(fracture.replay))[0].cause == fracture.cause == "no-commit-point"


def test_a_correct_program_holds_in_every_order_that_was_seen(program):
    evidence = held(program(ROTATING, "rename"), fault="crash", atomic="g")
    assert any(gap.startswith("every order") for gap in evidence.gaps)
    assert not any("order" in gap for gap in held(program('"abg"', "rename"), fault="crash", atomic="g").gaps)


def test_a_control_that_fails_in_another_order_is_no_evidence(program):
    keys = program('"ab" if number % 2 else "bca"', "rename", first=1)
    assert "passes only sometimes" in doubt(keys, fault="crash", check="grep -q old c")


def test_a_made_up_name_is_found_in_any_order(program):
    keys = {"fault": {"kind": "io-error", "path": "g*", "errors": "EIO"}, "atomic": "g"}
    assert not any("did not reach" in gap for gap in held(program(ROTATING, "rename") | keys).gaps)
    assert fractures(program(ROTATING, "careless") | keys)[0].observed == "g is empty"


def test_threads_give_one_cause_for_the_file_that_the_check_needs():
    write(
        "save.py",
        """
        import threading
        emptied = threading.Barrier(3)
        def save(name):
            with open(name, "w") as file:
                emptied.wait()
                file.write("new")
        for name in "agz":
            threading.Thread(target=save, args=[name]).start()
        """,
    )
    keys = {"setup": "echo old | tee a g z", "run": "python3 -S save.py", "fault": "crash", "check": "test -s g"}
    [fracture] = fractures(keys)
    assert (fracture.fix.current, fracture.source.line) == ("open g itself, then write it", 4)


@pytest.mark.parametrize(
    ("name", "others", "shape"),
    [
        ("project/g.ab12.tmp", ["project/a.ab13.tmp", "project/g.a992.tmp"], f"project/g.{ANY}.tmp"),
        ("tmp/tmpab1/g", ["tmp/tmpac1", "tmp/tmpac1/g"], f"tmp/{ANY}/g"),
    ],
)
def test_a_shape_keeps_only_whole_words(name, others, shape):
    assert shape_of(name, others) == shape


@pytest.mark.parametrize(("joined", "expected"), [("", fractures), ("data.join()", held)])
def test_a_thread_that_is_nearly_always_first_is_not_relied_on(joined, expected):
    write(
        "save.py",
        f"""
        import os, threading
        data = threading.Thread(target=os.rename, args=["new-data", "data"])
        data.start()
        {joined}
        os.rename("new-index", "index")
        """,
    )
    check = "grep -q . index && { grep -q old index || grep -q new data; }"
    setup = "echo old | tee data index; echo new | tee new-data new-index"
    expected({"setup": setup, "run": "python3 -S save.py", "fault": "crash", "check": check})
