import pytest

from histories import experiment, files, trial
from org_chaos.checkers.atomic import Atomic, Ends, Versions
from org_chaos.checkers.commands import CheckPasses, NoHang, RunSucceeds, ServicesRestart
from org_chaos.checkers.conduct import Blame, NoLeak
from org_chaos.checkers.emptied import NothingEmptied, Voids
from org_chaos.checkers.observe import Excuse, Observe, Views
from org_chaos.core.effects import Damaged, Failed, Injected, Killed, Signalled
from org_chaos.core.history import Outage, Result
from org_chaos.core.trial import Baseline, Unknown, Valid, Violation

KILLED = Result(137, signalled=True, killed=True)


def judged(checker, *steps, expected=None, control=(), **keys):
    return checker(experiment(**keys)).check(trial(*steps), Baseline(trial(*control), (expected,)))


def summary(*arguments, **keys):
    found = judged(*arguments, **keys)
    return found.summary if isinstance(found, Violation) else found


@pytest.mark.parametrize(
    ("ending", "now", "expected"),
    [
        (KILLED, {"a": b"1", "b": b"1"}, Valid()),
        (KILLED, {"a": b"2", "b": b"2"}, Valid()),
        (KILLED, {"a": b"2", "b": b"1"}, "a is new, but b is still as before"),
        (KILLED, {"b": b"1"}, "a is missing"),
        (Result(0), {"a": b"1", "b": b"1"}, "`run` succeeded, but a and b are still as before"),
    ],
)
def test_atomic_files_are_all_old_or_all_new(ending, now, expected):
    ends = Ends({"a": b"1", "b": b"1"}, {"a": b"2", "b": b"2"})
    assert summary(Atomic, ending, Versions(now), expected=ends, atomic=("a", "b")) == expected


def test_a_file_that_the_fault_damaged_is_not_held_against_the_program():
    ends = Ends({"a": b"1"}, {"a": b"2"})
    assert judged(Atomic, Result(1), Versions({"a": b"x"}, still_damaged=("a",)), expected=ends) == Valid()
    assert summary(Atomic, Result(1), Versions({"a": b"x"}), expected=ends) == "a is neither as before nor as after"


def test_a_file_is_not_emptied_if_the_control_or_the_fault_empties_it_too():
    voids = Voids(files(f=""))
    assert summary(NothingEmptied, voids) == "f is empty"
    assert judged(NothingEmptied, voids, control=[Voids(files(f=None))]) == Valid()
    assert judged(NothingEmptied, Injected(Damaged("project/f", files(f="")["project/f"])), voids) == Valid()


def test_only_a_failure_of_its_own_must_name_its_cause():
    assert judged(Blame, Injected(Killed()), KILLED, blame="disk") == Valid()
    assert judged(Blame, Injected(Signalled(15)), Result(143), blame="disk") == Valid()
    assert judged(Blame, Injected(Failed("EIO")), Result(1, stderr=b"bad disk"), blame="disk") == Valid()
    assert judged(Blame, Injected(Failed("EIO")), Result(139, signalled=True), blame="disk").harm == "blame"
    assert judged(Blame, Injected(Killed()), KILLED, "run", Result(1), blame="disk").harm == "blame"


def test_a_process_leaks_only_after_a_signal():
    assert judged(NoLeak, Injected(Signalled(15)), Result(survivors=("sleep 9",))).harm == "leak"
    assert judged(NoLeak, Injected(Failed("EIO")), Result(survivors=("sleep 9",))) == Valid()


def test_any_command_can_hang():
    found = summary(NoHang, KILLED, "recover", Result(137, hung_after=2), "recover", Result())
    assert found == "`recover` has not ended after 2 s"


def test_every_copy_must_succeed_and_the_check_is_its_last_run():
    assert summary(RunSucceeds, 1, Result(0), 2, Result(3)) == "`run` exits with 3"
    assert judged(CheckPasses, "check", Result(1, b"no")).printed == "no"
    assert judged(ServicesRestart, Outage("db exits with 1")).harm == "restart"


def test_what_observe_prints_needs_an_excuse_only_if_it_is_unexpected():
    def observed(ending, printed, *excuse, before=b"old"):
        return judged(Observe, ending, "observe", printed, *excuse, expected=Views(before, b"new"), observe="show")

    assert observed(KILLED, Result(0, b"half"), Excuse(True)) == Valid()
    assert "now: half" in observed(KILLED, Result(0, b"half"), Excuse(False)).printed
    assert observed(Result(0), Result(0, b"old"), Excuse(False)).summary.startswith("`run` succeeded, but")
    assert observed(KILLED, Result(1), Excuse(False)).summary == "`observe` exits with 1"
    assert isinstance(observed(KILLED, Result(1), Excuse(False), before=None), Unknown)
    assert isinstance(observed(Result(0), Result(0, b"odd"), Excuse(False, is_complete=False)), Unknown)
