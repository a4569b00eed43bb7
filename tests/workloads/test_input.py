import tomllib

import pytest

from support import doubt, fractures, held, needs


def test_an_awkward_value_is_shrunk_and_replays():
    keys = {"run": 'mkdir d; touch "./d/$CHAOS_INPUT"; true'}
    [fracture] = fractures(keys, fault="input", check='test -n "$(ls d)" -o ${#CHAOS_INPUT} -lt 200')
    [value] = tomllib.loads(fracture.replay)["fault"]["values"]
    assert 256 <= len(value) < 300
    assert fractures(tomllib.loads(fracture.replay))[0].title == fracture.title


@pytest.mark.parametrize("quote", ["", "'", '\\"'])
def test_input_that_is_run_is_seen_through_any_quoting(quote):
    [fracture] = fractures({"run": f'sh -c "echo {quote}$CHAOS_INPUT{quote}"', "fault": "input"})
    assert (fracture.cause, fracture.severity) == ("text-as-code", "critical")


def test_input_that_nothing_reads_is_no_evidence():
    assert "nothing reads it" in doubt({"run": "echo a > f", "check": "test -s f", "fault": "input"})


def test_input_that_is_stored_and_run_later_is_seen():
    keys = {"run": 'printf %s "$CHAOS_INPUT" > job', "recover": 'sh -c "echo $(cat job)"; true', "fault": "input"}
    assert fractures(keys)[0].observed == "a part of it is run as a command"


def test_a_name_that_perl_opens_as_a_pipe_is_seen():
    needs("perl")
    keys = {"fault": "input", "check": "grep -q ok $CHAOS_STDOUT"}
    assert fractures(keys, run="""perl -e 'open F, $ENV{CHAOS_INPUT}; print "ok"'""")[0].cause == "text-as-code"
    held(keys, run="""perl -e 'open F, "<", $ENV{CHAOS_INPUT}; print "ok"'""")
