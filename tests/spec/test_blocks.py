import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import org_chaos
from org_chaos.spec import toml
from support import write

HEAD = "* P :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: .\n:END:\n** TODO C\n#+name: self\n#+begin_src chaos\n"


def problems(*lines):
    note = write("note.org", HEAD + "\n".join(lines) + "\n#+end_src\n")
    return [str(problem) for problem in org_chaos.scan(note).problems]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("check = true false", "bad TOML"),
        ("check = “true”", "straight quotes"),
        ('run = "again"', "only once"),
        ('chek = "true"', 'unknown key "chek"; did you mean "check"?'),
        ('fault = "crsh"', 'unknown fault "crsh"; did you mean "crash"?'),
        ('fault = { kind = "crash", pth = "a" }', 'unknown key "pth" for the fault crash; did you mean "path"?'),
        ("fault = { at = 1 }", 'a table with its "kind"'),
        ("fault = []", '"fault" must be'),
        ('fault = { kind = "crash", at = 0 }', "a whole number from 1"),
        ('fault = { kind = "io-error", errors = ["ENOSPACE"] }', 'did you mean "ENOSPC"?'),
        ('fault = "missing"', "exactly one of program, module and variable"),
        ('fault = "damage"', "needs the file"),
        ('fault = "hangup"', "dialogue"),
        ('fault = "limit"', "needs memory, files or cpu"),
        ('fault = "race"\natomic = ["a"]', "cannot be judged by `atomic`"),
        ('blame = "("', "regular expression"),
        ("timeout = true", "a number of seconds"),
        ('use = "slef"', 'did you mean "self"?'),
        ('use = "self"', "cycle"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_a_remedy(line, complaint):
    (problem,) = problems('run = "true"', line)
    assert problem.startswith("note.org:9: ") and complaint in problem


def test_every_mistake_is_listed():
    found = problems('rum = "true"', 'fault = ["crash",', '  "nope"]', "sample = -1")
    assert [problem.split(":")[1] for problem in found] == ["8", "10", "11"]


def test_an_experiment_needs_something_to_run():
    assert problems('fault = "crash"')[0].startswith('note.org:7: this experiment has no "run"')


@given(st.text(), st.text(min_size=1))
def test_any_text_survives_being_written_as_toml(text, key):
    keys = {"run": text, "env": {key: text}, "fault": [{"kind": "x", "strict": True, "at": 1}]}
    written = toml.dumps(keys)
    assert tomllib.loads(written) == keys and len(written.splitlines()) == len(keys)


def test_a_block_that_never_ends_is_a_mistake():
    (problem,) = org_chaos.scan(write("note.org", HEAD + 'run = "true"\n')).problems
    assert str(problem).startswith("note.org:7: this chaos block has no #+end_src")


def test_services_and_variables_add_to_those_that_are_used():
    shared = '#+name: s\n#+begin_src chaos\nenv.A = "1"\n[service.db]\ninit = "i"\nstart = "old"\n#+end_src\n'
    own = 'use = "s"\nrun = "x"\nenv.B = "2"\n[service.web]\nstart = "w"\n[service.db]\nstart = "new"\n#+end_src\n'
    [project] = org_chaos.scan(write("note.org", shared + HEAD + own)).projects
    [experiment] = project.project.criteria[0].experiments
    assert experiment.env == {"A": "1", "B": "2"}
    assert [service[:4] for service in experiment.services] == [("db", "new", "i", None), ("web", "w", None, None)]
