"""Each cause, on a program that has that flaw."""

import pytest

from support import IN_PLACE, fractures, needs, write

OLD = {"setup": "echo old > f"}
WHOLE = OLD | {"check": "grep -qx -e old -e new f"}
PROMISED = OLD | {"check": 'grep -qx -e new -e "$(test -s "$CHAOS_STDOUT" && echo new || echo old)" f'}
RENAME = "echo new > g && mv g f"
LOCKED = f"mkdir f.lock && {RENAME} && rmdir f.lock"
COUNT = {"setup": "echo 0 > n", "fault": "race", "check": "grep -qx 2 n"}
ADD = "read n < n; echo $((n + 1)) > n$CHAOS_COPY; mv n$CHAOS_COPY n"
BOTH_SUCCEED = {"fault": "race", "check": "test $CHAOS_EXIT = 0 && test -s f"}
SQL = "python3 -c \"import sqlite3; d = sqlite3.connect('db', isolation_level=None); {}\"".format

FLAWS = {
    "rewrite-in-place": IN_PLACE,
    "remove-before-replace": IN_PLACE | {"run": "echo new > g; rm f; mv g f"},
    "no-commit-point": IN_PLACE | {"run": f"{RENAME}; echo new > g; mv g h", "atomic": ["f", "h"]},
    "acknowledged-before-written": PROMISED | {"run": f"echo saved; {RENAME}", "fault": "crash"},
    "stale-lock": WHOLE | {"run": LOCKED, "recover": LOCKED, "fault": "crash"},
    "leftover": OLD | {"run": RENAME, "fault": "crash", "check": "test -s f && test ! -e g"},
    "torn-append": OLD | {"run": "printf ne >> f; echo w >> f", "fault": "crash", "check": "test $(wc -c < f) != 6"},
    "several-transactions": {
        "setup": SQL("d.execute('create table t (n)')"),
        "run": SQL("d.execute('insert into t values (1)'); d.execute('insert into t values (-1)')"),
        "check": SQL("assert not d.execute('select sum(n) from t').fetchone()[0]"),
        "fault": "crash",
    },
    "rename-before-sync": WHOLE | {"run": RENAME, "fault": "power-loss"},
    "no-folder-sync": PROMISED | {"run": "echo new > g; sync g; mv g f; echo saved", "fault": "power-loss"},
    "acknowledged-before-durable": {
        **OLD,
        "run": "echo new >> f; echo saved",
        "check": 'grep -q old f && { test ! -s "$CHAOS_STDOUT" || grep -q new f; }',
        "fault": "power-loss",
    },
    "no-barrier": {
        **OLD,
        "run": "echo new >> f; mkdir complete",
        "check": "grep -q old f && { test ! -d complete || grep -q new f; }",
        "fault": "power-loss",
    },
    "swallowed-error": IN_PLACE | {"run": "echo new > g; mv g f; true", "fault": "io-error"},
    "ignored-short-write": {
        "run": "python3 -c \"import os; os.write(os.open('f', os.O_CREAT | os.O_WRONLY), b'new\\n')\"",
        "check": "test $CHAOS_EXIT != 0 || grep -qx new f",
        "fault": "io-error",
    },
    "destructive-clean-up": WHOLE | {"run": f"trap 'rm -f f g; exit 1' TERM INT; {RENAME}", "fault": "interrupt"},
    "leaked-child": WHOLE
    | {"run": f"setsid sleep 60 & sleep 0.2; {RENAME}; kill $!; wait", "fault": {"kind": "interrupt", "at": 1}},
    "not-idempotent": OLD | {"run": "echo new >> f", "fault": "retry", "check": "test $(grep -c new f) = 1"},
    "lost-update": COUNT | {"run": ADD},
    "gives-up-at-lock": COUNT | {"run": f"flock -n lock sh -c '{ADD}'"},
    "deadlock": BOTH_SUCCEED
    | {
        "setup": "echo x > f; touch a b",
        "run": "flock a flock b true",
        "fault": {"kind": "race", "with": "flock b flock a true", "switches": 1},
        "timeout": 2,
    },
    "check-then-act": {
        "run": "test -e seat || { echo $CHAOS_COPY > seat; echo booked; }",
        "check": 'test $(wc -l < "$CHAOS_STDOUT") = 1 && test -s seat',
        "fault": "race",
    },
    "shared-temporary-name": BOTH_SUCCEED | {"run": RENAME},
    "half-written-read": BOTH_SUCCEED | OLD | {"run": "echo new > f", "fault": {"kind": "race", "with": "grep -q . f"}},
    "silence-as-consent": WHOLE
    | {"run": "printf 'Keep? '; read a; test x$a = xy || rm f", "dialogue": [["Keep? ", "y"]], "fault": "hangup"},
    "damage-trusted": OLD
    | {
        "run": "cat f",
        "check": 'test $CHAOS_EXIT != 0 || grep -qx old "$CHAOS_STDOUT"',
        "fault": {"kind": "damage", "path": "f"},
    },
    "only-copy": OLD
    | {"run": "grep -x old f", "check": 'grep -q old "$CHAOS_STDOUT"', "fault": {"kind": "damage", "path": "f"}},
    "hidden-cause": {
        "run": "sort /dev/null 2> /dev/null",
        "blame": "sort",
        "fault": {"kind": "missing", "program": "sort"},
    },
    "unbounded-need": {
        "run": "python3 -c 'print(len(bytearray(300_000_000)))'",
        "check": 'grep -q 300 "$CHAOS_STDOUT"',
        "fault": {"kind": "limit", "memory": 100},
    },
}


@pytest.mark.parametrize("cause", FLAWS)
def test_a_flaw_gets_its_own_cause_and_no_other(cause):
    needs("flock", "setsid")
    found = fractures(FLAWS[cause])
    assert [fracture.cause for fracture in found] == [cause], found
    assert found[0].fix.current and found[0].fix.required


def test_an_unknown_pattern_invents_no_fix():
    (fracture,) = fractures(OLD, run="chmod 600 f; chmod 644 f", fault="crash", check="ls -l f | grep -q r--r--")
    assert (fracture.cause, fracture.fix) == ("unknown", None)


def test_a_cause_that_fits_the_trace_but_not_the_facts_is_not_named():
    """The lock is there when the check fails, but it is not why."""
    run = "mkdir f.lock; chmod 600 f; chmod 644 f; rmdir f.lock"
    assert [f.cause for f in fractures(OLD, run=run, fault="crash", check="ls -l f | grep -q r--r--")] == ["unknown"]


def test_a_copy_with_a_status_that_means_success_has_not_given_up():
    needs("flock")
    found = fractures(COUNT, run=f"{ADD}; flock n true; exit 3", success=[3])
    assert [fracture.cause for fracture in found] == ["lost-update"]


def test_severity_follows_what_was_seen():
    causes = ("rewrite-in-place", "no-commit-point", "leftover")
    assert [fractures(FLAWS[cause])[0].severity for cause in causes] == ["critical", "major", "minor"]


def test_the_aftermath_says_whether_the_data_is_gone_and_whether_a_run_heals_it():
    (gone,) = fractures(IN_PLACE, run='text=$(cat f); echo "$text and new" > f')
    assert "The data of f is gone" in gone.aftermath and "does not heal" in gone.aftermath
    (kept,) = fractures(FLAWS["remove-before-replace"], run="echo new > g; rm -f f; mv g f")
    assert kept.aftermath == "The new content of f is still in g. Running it again heals it."


def test_a_fracture_shows_what_the_check_printed_and_how_the_file_differs():
    (fracture,) = fractures(OLD, run="echo new > f", fault="crash", check="test -s f || { echo f is blank; false; }")
    assert fracture.printed == "f is blank"
    assert fracture.difference.splitlines()[-1] == "-old" and "(0 bytes)" in fracture.difference


def test_the_breaking_step_of_a_python_program_has_its_own_source_line():
    write("pkg/störe.py", "from pathlib import Path\n\n\ndef save():\n    Path('f').write_text('new')\n")
    (fracture,) = fractures(IN_PLACE, run="python3 -c 'from pkg import störe; störe.save()'")
    assert (fracture.source.file, fracture.source.line) == ("pkg/störe.py", 5)
