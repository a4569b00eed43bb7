import json
import subprocess
import sys

from histories import files, trial
from org_chaos.core.calls import FileCall
from org_chaos.core.plan import Injection, Plan, triggers
from org_chaos.faults.disk.io_error import Fail
from org_chaos.fs.timeline import Timeline
from places import ROOT

A, B = FileCall("write", "project/a"), FileCall("write", "project/b")


def test_a_trigger_finds_its_call_in_any_order():
    wanted = triggers(trial(A, B, A).history)[3]
    seen = triggers(trial(B, B, A, B, A).history)
    assert [place for place, trigger in seen.items() if wanted.matches(trigger)] == [5]
    assert [place for place, trigger in seen.items() if wanted._replace(subject=None).matches(trigger)] == [3]


def test_a_plan_is_plain_json():
    plan = Plan((("A", "1"),), (Injection(0, triggers(trial(A).history)[1], Fail("EIO", "once")),), ((0, 2),))
    assert json.loads(json.dumps(plan)) == [
        [["A", "1"]],
        [[0, ["run", 1, "", "write", "project/a", 1, 1], ["EIO", "once"], None]],
        [[0, 2]],
    ]


def digest(*steps):
    history = trial(*steps, A).history
    return Timeline(history, files(a="old").get).go_to(len(history) - 1).digest({})


def test_a_state_is_known_by_its_files_and_not_by_the_way_there():
    assert digest(files(a="x"), A, files(a="old")) == digest()
    assert (
        len({digest(), digest(files(a=None, b="old")), digest(files(a="x", b="y")), digest(files(a="y", b="x"))}) == 4
    )


def test_a_state_has_the_same_name_in_every_process():
    code = "from core.test_plan import digest, files; print(digest(files(b='y')).hex())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tests", text=True)
    assert printed.strip() == digest(files(b="y")).hex()
