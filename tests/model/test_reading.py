import pytest
from hypothesis import given
from hypothesis import strategies as st

from model.designs import experiment, experiment_in, explored
from org_chaos.errors import NoteError
from org_chaos.spec.expression import assignments
from org_chaos.spec.values import Calculator
from support import block

PLAIN = "| actor | step | when | do |\n|---+---+---+---|\n| a | go | n < 1 | n += 1 |"
KEYS = {"state": {"n": 0}, "always": "n < 2"}


def problem(table, **keys):
    with pytest.raises(NoteError) as caught:
        experiment(table, **KEYS | keys)
    (only,) = caught.value.problems
    return str(only)


@pytest.mark.parametrize(
    "table",
    [
        "  | Actor | STEP | When | Do |\n  | <5> | <l> | | |\n  | a | go | n < 1 | n += 1\n  | | | | |",
        "#+caption: A design\n|-\n| do | when | step | actor | note |\n| ~n += 1~ | =n < 1= | go | a | why |",
        "| actor | step | when | do |\r\n| :-- | --- | :---: | --: |\r\n|\ta\t| go | `n < 1` | n\xa0+= 1 |",
    ],
)
def test_a_table_as_people_type_it_is_the_same_table(table):
    assert experiment(table, **KEYS).placeless == experiment(PLAIN, **KEYS).placeless


def test_an_edit_of_the_table_is_an_edit_of_the_experiment():
    assert experiment(PLAIN.replace("+= 1", "+= 2"), **KEYS).placeless != experiment(PLAIN, **KEYS).placeless


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        ("n = 1 |", "compare with =="),
        ("n && n |", 'write "and"'),
        ("n == “a” |", "straight quotes"),
        ("| n + 1", "not an assignment"),
        ("| n = m", '"m" is read before it is set'),
        ("| nn = 1", 'never reads it; did you mean "n"?'),
        ("n or | n | n = 1", "under no column"),
        ("| n = 1 / 0", "cannot be computed"),
        ("| n = 9 ** 9 ** 9", "refused"),
        ("| n = 'a' * 10 ** 12", "refused"),
        ("| n = len(range(10 ** 12))", "refused"),
        ("| n = 1e999", "refused"),
        ("| n = '%999999999d' % 1", "% takes numbers"),
        ("| n = " + "-" * 900 + "1", "too deeply"),
        ("| n = __import__('os')", 'cannot call "__import__"'),
        ("| n = open('f', 'w')", 'cannot call "open"'),
        ("| import os", "not an assignment"),
        ("| n.real = 1", "not a name"),
        *((f"| n = {text}", "not in the part") for text in ("n.__class__", "(lambda: 1)()", "f'{n}'", "(m := 1)")),
        *((f"| n = {text}", "not in the part") for text in ("1 << n", "[*n]", "max(n, key=n)", "'{0}'.format(n)")),
    ],
)
def test_a_mistake_in_a_row_is_reported_with_its_line(cells, complaint):
    found = problem(f"{PLAIN}\n| a | again | {cells} |")
    assert found.startswith("note.org:5: ") and complaint in found


@pytest.mark.parametrize(
    ("table", "keys", "line", "complaint"),
    [
        (PLAIN.replace("when", "wen"), {}, 2, 'unknown column "wen"; did you mean "when"?'),
        ("| a | go | n += 1 |", {}, 2, "names its columns"),
        ("| step | do |", {}, 2, "no rows"),
        (f"{PLAIN}\n#+name: m\n{PLAIN}", {}, 5, "rename one"),
        (PLAIN, {"model": "mm"}, 6, 'no table is named "mm"; did you mean "m"?'),
        (PLAIN, {"model": [{"stp": "go"}]}, 6, 'did you mean "step"?'),
        (PLAIN, {"state": {"n": 0, "in": 1}}, 7, "cannot be a name"),
        (PLAIN, {"state": {"n": [0] * 1001}}, 7, "refused"),
        (PLAIN, {"always": {"Small": "m < 2"}}, 8, '"m" is not in state'),
        (PLAIN, {"always": {"Small": True}}, 8, '"always" must be'),
        (PLAIN, {"fault": "power-loss"}, 9, "choose from crash, none, race, retry"),
        (PLAIN, {"idle": "aa"}, 9, 'no actor is named "aa"'),
        (PLAIN, {"run": "true"}, 9, 'unknown key "run" for a model'),
    ],
)
def test_a_mistake_elsewhere_is_reported_with_its_line(table, keys, line, complaint):
    found = problem(table, **keys)
    assert found.startswith(f"note.org:{line}: ") and complaint in found


@pytest.mark.parametrize(
    ("test", "remedy"),
    [
        *((test, 'with "and"') for test in ("n <= 1, n >= 0", "n <= 1,", "n > 0 and [n < 2]", "{n < 2}")),
        *((test, "all(…)") for test in ("[c < 2 for c in [n]]", "(c < 2 for c in [n])", "list(c < 2 for c in [n])")),
        *((test, "x in [0, 1]") for test in ("n == 0 or 1", "n == 0 or 'a'", "not (n or -1)", "n or true")),
        ("all(c == 0 or 1 for c in [n])", "x in [0, 1]"),
        ("'n < 2'", "is a text"),
    ],
)
def test_a_condition_that_is_true_by_its_form_is_refused(test, remedy):
    for line, found in ((8, problem(PLAIN, always=test)), (4, problem(PLAIN.replace("n < 1", test)))):
        assert found.startswith(f"note.org:{line}: ") and remedy in found


@pytest.mark.parametrize(
    "test", ["queue", "1 - n", "not [c for c in [n] if c]", "(n or 2) == 2", "n == 0 or False", "False if n else True"]
)
def test_any_other_value_may_be_a_condition(test):
    table = "| actor | do |\n| a | n += 1; queue = [] |"
    (fracture,) = explored(table, state={"n": 0, "queue": [1]}, always=test).fractures
    assert len(fracture.trace) == 2


def test_a_used_block_need_not_be_complete_but_the_user_must():
    base = f"#+name: m\n{PLAIN}\n#+name: base\n{block(KEYS)}"
    assert experiment_in(base + block({"use": "base", "model": "m"})).model == experiment(PLAIN, **KEYS).model
    with pytest.raises(NoteError, match='has no "model"'):
        experiment_in(base + block({"use": "base"}))


@pytest.mark.parametrize(
    ("do", "then"),
    [
        ("a, b = b, a", "(a, b) == (2, 1)"),
        ("a = b = a + 5; b += a", "a == 6 and b == 12"),
        ("queue += [a]; queue = queue[1:]", "queue == [8, 1]"),
        ("queue[-1] *= 2", "queue == [7, 16] and queue.count(7) == 1"),
        ("owed['ann'][0] -= 1; owed['bob'] = []", "owed == {'bob': [], 'ann': [2]} and owed.get('cy') is None"),
        (r"a = set(queue) \vert{} {9}", "a - {7} == {8, 9} and all(a > 6 for a in a)"),
        ("a = {n % 2 for n in queue if n}; b = true", "sorted(a) == list(range(2)) and b"),
    ],
)
def test_assignments_mean_what_they_mean_in_python(do, then):
    keys = {"state": {"a": 1, "b": 2, "queue": [7, 8], "owed": {"ann": [3]}}}
    assert explored(f"| actor | do |\n| x | {do} |", **keys, at_last=then).name == "held"
    assert explored(f"| actor | do |\n| x | {do} |", **keys, at_last=f"not ({then})").name == "fractured"


SIGNS = st.sampled_from(["+", "-", "*", "//", "%", "<", "<=", "==", "!=", "and", "or", "&", "^", "if y else"])
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "y", "0", "3", "True"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, SIGNS, inner)
        | st.builds(str.format, st.sampled_from(["({})", "(not {})", "-({})", "abs({})", "max(1, {})"]), inner)
    ),
    max_leaves=8,
)


@given(EXPRESSIONS, st.integers(-5, 5), st.integers(-5, 5))
def test_an_expression_has_the_value_that_python_gives_it(text, x, y):
    try:
        expected, code = eval(text, {"x": x, "y": y}), assignments(f"z = {text}")[0].value.code(lambda name: name)
    except ZeroDivisionError:
        return
    except ValueError as error:
        assert "by zero" in str(error)
    else:
        assert eval(code, Calculator().namespace() | {"x": x, "y": y}) == expected
