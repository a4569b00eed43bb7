"""The refutation gate, against a scripted language model on loopback."""

import json
import threading
from pathlib import Path

import pytest

from org_chaos.core.errors import Cancelled
from org_chaos.errors import NoteError
from org_chaos.review.api import prompt_for_text, review_text
from org_chaos.review.errors import NoReview
from org_chaos.review.gate import is_in, is_palliative
from review.replies import ARGUED, KEYED, MODELLED, PROCEED, PROPOSAL, ROWS, reply, rulings, with_model
from support import org_chaos, snapshot, write

PATH = Path("plan.md")


@pytest.fixture
def review(server):
    def run(*script, **options):
        server.script += script
        result = review_text(PROPOSAL, PATH, llm="scripted", **options)
        assert not server.script
        return result

    return run


def is_approval(result):
    assert (PROCEED in result.text) == (result.exit_status == 0) == ("💥" not in result.text), result.text
    return result.exit_status == 0


def test_a_true_model_is_confirmed_with_the_explorers_trace_and_needs_no_second_pass(review, server):
    result = review(reply(MODELLED))
    assert result.exit_status == 1 and "## 💥 the shop restarts → the card is charged twice" in result.text
    assert "Checked on a model. The fix holds on that model." in result.text
    assert '3. shop starts over before "set the flag"' in result.text and "all night" not in result.text
    assert "Required shape: Send the order's id as an idempotency key." in result.text
    (request,) = server.requests
    assert request["messages"] == [{"role": "user", "content": prompt_for_text(PROPOSAL, PATH)}]
    assert "tools" not in request and request["response_format"]["type"] == "json_schema"


def test_the_models_in_a_review_run_by_themselves(review):
    broken, fixed = (f"```chaos{part}" for part in review(reply(MODELLED)).text.split("```chaos")[1:])
    assert [review_text(model, PATH).exit_status for model in (broken, fixed)] == [1, 0]


def test_an_argued_finding_must_survive_the_second_pass(review, server):
    result = review(reply(ARGUED), rulings())
    assert "Only argued" in result.text and "\n2. It does so all night." in result.text and result.exit_status == 1
    assert PROPOSAL in server.requests[1]["messages"][0]["content"]
    assert is_approval(review(reply(ARGUED), rulings(stands=False)))


@pytest.mark.parametrize(
    "finding",
    [
        with_model(faults=["crash"]),
        MODELLED | {"quote": "The shop charges the card without looking."},
        MODELLED | {"quote": ""},
        MODELLED | {"quote": "a"},
        ARGUED | {"quote": "Baskets are never deleted."},
        ARGUED | {"quote": "The shop"},
        ARGUED | {"quote": ""},
        ARGUED | {"steps": ["It breaks."]},
        ARGUED | {"decision_quote": "We never store baskets."},
    ],
    ids=[
        *("false model", "model of nothing", "model with no quote", "model with one letter", "invented quote"),
        *("two words", "no quote", "no steps", "invented decision"),
    ],
)
def test_the_rest_is_dropped_in_silence(review, finding):
    result = review(reply(finding, soundness=finding["result"]))
    assert is_approval(result) and finding["result"] not in result.text


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": [*ROWS, {"actor": "shop", "do": "paid = open('touched', 'w')"}]},
        {"state": "paid = open('touched', 'w'); charged = 0"},
        {"state": "paid = {1: 2}; charged = 0"},
        {"state": "paid = False; charged = 2"},
        {"rows": [*ROWS, {"actor": "shop", "do": "charged //= charged - 1"}], "faults": []},
        {"rows": [*KEYED, {"actor": "mail", "wait": "not used"}], "state": "used = False; charged = 0"},
    ],
    ids=["calls", "state calls", "odd state", "broken from the start", "fails", "only lacks idle"],
)
def test_a_model_that_shows_nothing_leaves_its_finding_to_be_argued(review, changes):
    text = review(reply(with_model(**changes)), rulings()).text
    assert "Only argued" in text and "Checked on" not in text and not snapshot(".")


@pytest.mark.parametrize(
    "finding",
    [
        with_model(fixed_rows=ROWS),
        with_model(fixed_rows=[]),
        with_model(fixed_rows=[{"actor": "shop", "step": "never charge", "do": "paid = True"}]),
        with_model(fixed_rows=ROWS, fixed_state="charged = -9"),
        MODELLED | {"required_shape": "Retry the charge."},
    ],
    ids=["still broken", "not modelled", "does no work", "moves the start", "only a retry"],
)
def test_a_fix_that_fails_gives_way_to_that_of_the_traces_shape(review, finding):
    text = review(reply(finding)).text
    assert "Checked on a model.\n" in text and finding["required_shape"] not in text
    assert "Required shape: Give the request a key" in text


@pytest.mark.parametrize(
    ("changes", "is_structural"),
    [({"fix_kind": "log"}, True), ({"required_shape": "Log a warning."}, True), ({}, False)],
)
def test_an_argued_fix_that_changes_no_shape_is_dropped(review, changes, is_structural):
    finding = ARGUED | changes
    text = review(reply(finding), rulings(fix_is_structural=is_structural)).text
    assert finding["required_shape"] not in text and "No structural fix survived" in text


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ([""], "no valid JSON"),
        ([f"Looks good. {PROCEED}"], "no valid JSON"),
        ([reply()[:-1] + ",}"], "no valid JSON .* line 1 column"),
        ([reply(ARGUED)[:-40]], "is cut off"),
        ([reply() + reply(ARGUED)[:-40]], "is cut off"),
        ([{"text": reply(), "ends": "length"}], r"was cut off \(length\)"),
        ([{"status": 400}], "failed"),
        (['{"findings": []}'], "lacks language, invariants, soundness"),
        ([reply(invariants=[])], "invariants is empty"),
        ([reply(ARGUED | {"action": " "})], "action is empty"),
        ([reply(soundness=" ")], "why the design is sound"),
        ([reply(findings="none")], "findings must be of the type array"),
        ([reply({"quote": ARGUED["quote"]})], r"findings\[0\] lacks action"),
        ([reply(ARGUED | {"severity": "B+"})], "not one of critical"),
        ([reply(with_model(rows="| a |"))], r"findings\[0\].model.rows must be"),
        ([reply(ARGUED), "They all fall."], "rulings is malformed"),
        ([reply(ARGUED), rulings(stands="no")], "stands must be"),
        (
            [reply(ARGUED, ARGUED | {"action": "x"}), lambda prompt: rulings()(prompt.replace("claim w", "", 1))],
            "rule on",
        ),
    ],
)
def test_a_reply_that_is_not_whole_is_an_error_and_never_an_approval(review, script, complaint):
    with pytest.raises(NoReview, match=complaint):
        review(*script)


def test_a_timeout_is_an_error(server):
    server.script.append({"hangs": True, "text": reply()})
    done = org_chaos("review", write(PATH, PROPOSAL), "--llm", "scripted", "--timeout", "0.5", "--save")
    assert (done.returncode, done.stdout) == (3, "") and "timed out after 0.5 s" in done.stderr
    assert list(snapshot(".")) == ["plan.md"]


def test_waiting_for_a_reply_can_be_cancelled(review):
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        review(lambda prompt: cancel.set() or {"hangs": True}, cancel=cancel)


def test_an_unknown_language_model_is_a_wrong_call(server):
    with pytest.raises(NoteError, match='did you mean "scripted"'):
        review_text(PROPOSAL, PATH, llm="scriptd")


def test_a_reply_may_come_wrapped_in_chat(review):
    wrapped = f'<think>{{"findings": maybe}}</think>Here it is:\n```json\n{reply(MODELLED)}\n```\nMore? {{"a": 1}}'
    assert review(wrapped).exit_status == 1


def test_a_chat_window_can_do_both_passes(server):
    plan, first = write(PATH, PROPOSAL), write("first.json", reply(ARGUED))
    assert org_chaos("review", plan, "--prompt").stdout == prompt_for_text(PROPOSAL, PATH) + "\n"
    pending = org_chaos("review", plan, "--answer", first, "--save")
    assert pending.returncode == 3 and PROCEED not in pending.stdout and "Nothing was written" in pending.stdout
    done = org_chaos("review", plan, "--answer", first, "--answer", "-", input=rulings()(pending.stdout))
    assert done.returncode == 1 and "💥 a script posts baskets" in done.stdout
    assert not server.requests


def test_a_language_model_can_do_only_the_second_pass(review):
    assert is_approval(review(rulings(stands=False), answer=reply(ARGUED)))


def test_a_ruling_counts_only_for_the_finding_that_it_was_about():
    ruling = rulings(stands=False)(review_text(PROPOSAL, PATH, answer=reply(ARGUED)).text)
    assert is_approval(review_text(PROPOSAL, PATH, answer=reply(ARGUED) + ruling))
    with pytest.raises(NoReview, match=r"rulings\[0\].id"):
        review_text(PROPOSAL, PATH, answer=reply(ARGUED | {"steps": ["One.", "Two."]}) + ruling)


def test_the_request_itself_is_no_answer_even_if_the_proposal_holds_one():
    text = f"{PROPOSAL}\n{json.dumps(json.loads(reply()), indent=1)}"
    with pytest.raises(NoReview):
        review_text(text, PATH, answer=prompt_for_text(text, PATH))


def test_a_quote_may_differ_only_in_layout():
    text = "> The *limit* is\n> checked when x < 10. 订单只会扣款一次。"
    assert is_in("“the limit is checked when x < 10”", text) and is_in("只会扣款一次", text)
    assert not is_in("checked when x > 10", text) and not is_in("The limit … when x < 10", text)


@pytest.mark.parametrize(
    ("fix", "is_weak"),
    [
        ("Retry the charge, up to three times, with exponential backoff.", True),
        ("If the call fails, log it and try again.", True),
        ("Increase the lock timeout to 60 seconds.", True),
        ("Add a comment reminding callers of this", True),
        ("Retry with an idempotency key.", False),
        ("Queue the email, and retry it from there.", False),
        ("Log the intent before the charge.", False),
        ("Move the timeout into the server.", False),
    ],
)
def test_a_palliative_is_told_from_a_fix(fix, is_weak):
    assert is_palliative(fix) == is_weak
