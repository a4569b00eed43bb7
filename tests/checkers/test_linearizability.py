from random import Random

import pytest

from jepsen import by_brute_force, call, from_log
from org_chaos.checkers.linearizability import SearchLimit, is_linearizable, witness


def history(random, size, values, slips):
    """Of a real register, whose clients overlap and sometimes hear nothing, with that share of wrong answers."""
    calls, value, ends = [], "", random.sample(range(1, 1000), 2 * size)
    spans = [
        (8000 * n - random.randrange(20) * 1000 + ends.pop(), 8000 * n + 1000 * random.randrange(1, 20) + ends.pop())
        for n in range(4, size + 4)
    ]
    for invoked, completed in spans:
        kind, new, old = random.choice(["read", "write", "cas"]), random.choice(values), random.choice([value, *values])
        outcome = "refused" if kind == "cas" and (old != value) != (random.random() < slips) else "ok"
        new = new if kind != "read" or random.random() < slips else value
        is_heard = random.random() < 0.75
        value = new if kind != "read" and outcome == "ok" and (is_heard or random.random() < 0.5) else value
        calls.append(call(kind, new, invoked, completed, outcome if is_heard else "unknown", old * (kind == "cas")))
    return sorted(calls, key=lambda one: one.invoked)


def test_the_search_agrees_with_brute_force_and_each_witness_is_itself_a_violation():
    random, answers = Random(1), []
    for _ in range(1000):
        calls = history(random, random.randint(1, 9), "abcdef"[: random.randint(2, 6)], slips=0.4)
        answers.append(answer := by_brute_force(calls))
        assert is_linearizable(calls) == answer, calls
        if not answer:
            shown = witness(calls)
            forgotten = [
                one._replace(op=one.op._replace(outcome="unknown"))
                for one in calls
                if one.op.may_write and one not in shown
            ]
            assert not by_brute_force([*shown, *forgotten]), calls
    assert 100 < answers.count(False) < 900


def test_a_failed_write_may_take_effect_at_any_later_time_but_only_once():
    calls = [call("write", "a", 0, 1, "unknown"), call("write", "b", 2, 3), call("read", "a", 4, 5)]
    assert is_linearizable(calls)
    assert not is_linearizable([*calls, call("write", "c", 6, 7), call("read", "a", 8, 9)])


def test_a_long_history_shrinks_to_the_stale_read_and_its_two_writes():
    calls = []
    for n in range(500):
        calls += [call("write", str(n), 4 * n, 4 * n + 1), call("read", str(n - (n == 300)), 4 * n + 2, 4 * n + 3)]
    assert [one.op[:2] for one in witness(calls)] == [("write", "299"), ("write", "300"), ("read", "299")]


def test_a_search_stops_at_its_limit():
    crowd = [call("write", str(n), n, 100 + n) for n in range(20)]
    with pytest.raises(SearchLimit):
        is_linearizable([*crowd, call("read", "never", 200, 201)], limit=1000)


def test_a_log_of_jepsen_is_read():
    lines = ["0 :invoke :write 1", "0 :info :write :timed-out", "1 :invoke :cas [1 2]", "1 :ok :cas [1 2]"]
    log = "".join(f"INFO jepsen.util - {line}\n" for line in (*lines, "2 :invoke :read nil", "2 :ok :read VALUE"))
    assert [is_linearizable(from_log(log.replace("VALUE", value))) for value in ("2", "1", "nil")] == [
        True,
        False,
        False,
    ]
