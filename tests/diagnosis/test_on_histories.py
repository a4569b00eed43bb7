from histories import file, files, trial
from org_chaos.core.calls import FileCall
from org_chaos.core.effects import Failed, Injected, Killed, Lost, Overlapped, Rerun, Spoiled
from org_chaos.core.history import Exit, Result
from org_chaos.core.message import Message
from org_chaos.core.trial import Violation
from org_chaos.diagnosis.diagnose import diagnose, symptoms
from org_chaos.diagnosis.failure import Failure
from org_chaos.diagnosis.trace import trace

F, G = "project/f", "project/g"
EMPTY, WRITE = FileCall("empty", F), FileCall("write", F, size=3, offset=0)
KILL, KILLED = Injected(Killed(), "kill", ("kill",), on=-1), Result(137, signalled=True, killed=True)
WRONG = Violation("state", "`check`", "`check` exits with 1")


def failure(broken, control, point=None, violation=WRONG, before=None):
    return Failure(broken, violation, control, (before or files(f="old")).get, None, point)


def cause(*arguments, helps=lambda intervention: True, **more):
    return diagnose(failure(*arguments, **more), helps).cause


def test_a_cause_is_named_only_if_mending_it_helps():
    control = trial(EMPTY, WRITE, Result(), left=files(f="new"))
    broken = trial(EMPTY, WRITE, KILL, KILLED, left=files(f=""))
    assert cause(broken, control, 2, helps=lambda mend: mend.files == {F: file("old")}) == "rewrite-in-place"
    assert cause(broken, control, 2, helps=lambda mend: False) == "unknown"


def test_a_cause_follows_from_the_effect_whatever_fault_had_it():
    control = trial(WRITE, Result(), left=files(f="new"))
    assert cause(trial(WRITE, Injected(Failed("EIO"), "x", on=-1), Result(0)), control, 1) == "swallowed-error"
    assert (
        cause(trial(WRITE, Injected(Failed("EIO", taken=1), "x", on=-1), Result(0)), control, 1)
        == "ignored-short-write"
    )
    again = trial(
        WRITE, Result(), Injected(Killed(), "x"), Injected(Rerun()), "run", WRITE, Result(), left=files(f="newnew")
    )
    assert cause(again, control, 2) == "not-idempotent"


def test_a_request_that_is_sent_again_is_told_from_a_reply_that_is_trusted():
    pay, cut = Message("shop", 1, b"PAY 5\n"), Injected(Spoiled("shop", "cut"), "x", on=-1)
    control = trial(pay, Result())
    assert cause(trial(pay, cut, pay, Result()), control) == "no-idempotency-key"
    assert cause(trial(pay, cut, Result()), control) == "reply-trusted"


def test_a_lost_update_needs_another_copy_between_the_read_and_the_write():
    read, both = FileCall("read", F), (Injected(Overlapped(True), "x"),)
    ends = (1, Result(), 2, Result())
    assert cause(trial(*both, 1, read, 2, read, WRITE, 1, WRITE, *ends), trial()) == "lost-update"
    assert cause(trial(*both, 1, read, WRITE, 2, read, WRITE, *ends), trial()) == "unknown"


def test_a_second_sync_is_named_as_no_cure():
    sync, lost = FileCall("sync", F), Lost(whole={F: file("new")}, data={F: 1}, failed_syncs={F: 2})
    broken = trial(
        WRITE, sync, Injected(Failed("EIO"), "x", on=-1), sync, Result(), Injected(Killed(), "y"), Injected(lost)
    )
    found = diagnose(failure(broken, trial()), lambda mend: True)
    assert (found.cause, found.culprit) == ("failed-sync-ignored", 2) and "syncs again" in found.explanation


def test_a_hang_and_a_poor_message_have_causes_of_their_own():
    broken, control = (
        trial(EMPTY, WRITE, KILL, KILLED, left=files(f="")),
        trial(EMPTY, WRITE, Result(), left=files(f="new")),
    )
    assert symptoms(failure(broken, control, 2, Violation("blame", "", ""))) == ("blame", "hidden-cause")


def test_a_trace_tells_the_events_of_every_phase_in_their_order():
    remove = FileCall("remove", G)
    broken = trial(
        EMPTY, WRITE, KILL, KILLED, "recover", remove, Exit(0), Result(), Injected(Killed(), "cut", ("cut",))
    )
    broken.history.record("recover", Result())
    found = failure(broken, trial())
    assert trace(found, diagnose(found, lambda mend: False), "run").lines == (
        "open f for writing, which empties it",
        "kill",
        "`recover` starts",
        "remove g",
        "`recover` exits with 0",
        "cut",
        "`recover` is run again, and exits with 0",
        "`check` exits with 1",
    )
