import json
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import org_chaos
from org_chaos.core.errors import Cancelled
from org_chaos.editor import completion, fractures, reviews, runs
from org_chaos.editor.edits import edits
from org_chaos.editor.request import Request
from org_chaos.editor.server import Backend
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError
from org_chaos.faults.registry import FAULTS
from org_chaos.pipeline.consent import ConsentNeeded
from org_chaos.pipeline.settings import Settings
from support import block, eventually, note, snapshot

QUICK = {"run": "true", "fault": "none"}
CODE = "#+begin_src sh :tangle a.sh\necho one\n#+end_src\n"


def actuate(backend=None, settings=None, **fields):
    request = Request({"name": "demo", "notes": str(Path.cwd()), **fields}, settings or Settings(jobs=1))
    return (backend or runs.Runs()).actuate(request)


def question(**fields):
    with pytest.raises(ConsentNeeded) as asked:
        actuate(**fields)
    return asked.value


@pytest.fixture
def agreed(monkeypatch):
    """A note that its user has agreed to. Only the way to its trials is of interest."""
    monkeypatch.setattr(runs, "tangle_and_attack", lambda *arguments: None)
    path = note({"TODO A": QUICK}, drawer=":TEST: true\n", rest=CODE)
    actuate(granted=question().digests, lasting=True)
    return path


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (":TEST: true", ":TEST: make", "make"),
        ('"true"', '"false"', "false"),
        ("echo one", "echo two", "echo two"),
        (":tangle a.sh", ":tangle b.sh", "b.sh"),
        (":tangle a.sh", ":tangle a.sh :tangle-mode o755", "755"),
        ('"none"', '{ kind = "race", with = "rival" }', "rival"),
        ('"none"', '{ kind = "matrix", vary = { LD_PRELOAD = ["", "x.so"] } }', "x.so"),
        ('"none"', '{ kind = "drift", same = ["one", "other"] }', "other"),
        *(
            ('"none"', f'"none"\n{line}', shown)
            for line, shown in [
                ('setup = "first"', "first"),
                ('recover = "mend"', "mend"),
                ('check = "look"', "look"),
                ('writable = "~/data"', "real files: ~/data"),
                ('[service.db]\nstart = "serve"', "start of db"),
                ("network = true", "use the network"),
                ('env = { A = "$TOKEN" }', "$TOKEN"),
                ('dialogue = [["> ", "typed"]]', "typed"),
                ('check = "a\\r\\u202eb\\n* Code"', "a\\r\\u202eb\n     "),
            ]
        ),
    ],
)
def test_any_change_to_what_would_run_needs_new_consent(agreed, tmp_path, old, new, shown):
    agreed.write_text(agreed.read_text().replace(old, new))
    before, asked = snapshot(tmp_path), question()
    assert len(asked.digests) == 1 and shown in asked.text.partition("(as you agreed before)")[0]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("new", ['"crash"\ntimeout = 5\natomic = "f"', '{ kind = "io-error", errors = "EIO", at = 2 }'])
def test_another_choice_of_trials_needs_no_new_consent(agreed, new):
    agreed.write_text(agreed.read_text().replace('"none"', new).replace("TODO A", "TODO Renamed"))
    assert actuate()["run"]


def test_consent_is_to_what_was_shown_and_not_to_what_came_after():
    path = note({"TODO A": QUICK})
    shown = question().digests
    path.write_text(path.read_text().replace('"true"', '"something else"'))
    assert "something else" in question(granted=shown, lasting=True).text


def test_a_new_run_of_a_project_ends_the_one_before():
    backend, steps, endings = runs.Runs(), [], []
    note({"TODO A": QUICK | {"run": "sleep 600"}})

    def slow():
        with pytest.raises(Cancelled):
            actuate(backend, Settings(jobs=1, on_progress=steps.append), granted=question().digests)
        endings.append("cancelled")

    threading.Thread(target=slow, daemon=True).start()
    eventually(lambda: len(steps) > 1)
    note({"TODO A": QUICK})
    assert actuate(backend, granted=question().digests)["summary"] == "1 held"
    eventually(lambda: endings)


def test_the_review_of_a_subtree_finds_tables_and_used_blocks_in_the_rest_of_the_note():
    base = {"model": "m", "state": {"n": 0}, "always": "n < 2"}
    text = f"* Mine\n{block({'use': 'base', 'fault': 'race'})}* PRIVATE\n#+name: m\n| actor | do |\n| a | n += 1 |\n"
    text += f"#+name: base\n{block(base)}{block(base | {'always': 'n < 1'})}"
    file = str(Path("n.org").absolute())
    request = Request({"file": file, "lens": "pressure", "buffers": [{"file": file, "text": text}]}, Settings())
    found = reviews.review(request)["text"]
    assert found.startswith("* Review: Mine") and found.count("💥") == 1 and "n < 1" not in found
    assert "PRIVATE" not in reviews.prompt(request)


@pytest.mark.parametrize("code", ["```inline``` code", "```\n```sh\n# comment\n```", "- ```\n  # comment\n  ```"])
def test_a_markdown_section_ends_at_the_next_heading_whatever_code_it_holds(code):
    file, text = str(Path("n.md").absolute()), f"# Mine\n{code}\nLast words.\n# PRIVATE\n"
    request = Request({"file": file, "lens": "pressure", "buffers": [{"file": file, "text": text}]}, Settings())
    prompt = reviews.prompt(request)
    assert "Last words." in prompt and "PRIVATE" not in prompt


def test_a_kept_fracture_names_the_table_that_broke():
    keys = {"model": "good", "state": {"n": 0}, "fault": "race", "always": "n < 2"}
    tables = "#+name: good\n| actor | do |\n| a | n = 1 |\n#+name: bad\n| actor | do |\n| a | n += 1 |\n"
    path = note({"TODO A": keys}, rest=block(keys | {"model": "bad"}) + tables).absolute()
    org_chaos.actuate(path)
    request = Request({"file": str(path), "line": path.read_text().split("\n").index("*** TODO A") + 1}, Settings())
    assert fractures.keep(request)["text"] == ""
    path.write_text(path.read_text().replace('"race"', '"none"'))
    assert '"bad"' in fractures.keep(request)["text"]
    path.write_text(path.read_text().replace("n += 1", "n += 2"))
    with pytest.raises(NoteError, match="several here could be it"):
        fractures.keep(request)


TEXTS = st.lists(st.sampled_from(["* TODO é\n", "* DONE é\n", ":END:\n", "\n", "x\r\n", "🙂", "\u2028"])).map("".join)


@given(TEXTS, TEXTS)
def test_edits_lead_from_one_text_to_the_other(old, new):
    for start, end, text in edits(old, new):
        old = old[:start] + text + old[end:]
    assert old == new


def test_edits_touch_only_what_changes():
    assert edits("* TODO a\nbody\n", "* DONE a\n:END:\nbody\n") == [(9, 9, ":END:\n"), (2, 6, "DONE")]


def offered(code):
    found = completion.complete(Request({"code": code}, Settings()))
    return {candidate["name"]: candidate["text"] for candidate in found["candidates"]}


def test_every_declared_key_and_fault_is_offered():
    assert offered("").keys() >= {key.name for key in CATALOGUE.keys}
    for code in ('fault = "', "fault = ['crash',\n  'p", 'fault = [{ kind = "crash" }, { kind = "'):
        assert offered(code).keys() == FAULTS.keys()
    for kind, fault in FAULTS.items():
        assert offered(f'fault = {{ kind = "{kind}", ').keys() == {"at", *(key.name for key in fault.keys)}


@pytest.mark.parametrize(
    ("code", "name", "text"),
    [
        ("run = 'a { [ #'\n  ch", "check", "check = "),
        ('run = """\nfault = "\n"""\natomic = ["a"]  # it\'s\nf', "fault", "fault = "),
        ("fault = cr", "crash", '"crash"'),
        ("fault = { k", "kind", "kind = "),
        ('fault = { kind = "io-error", errors = ["EIO", "', "ENOSPC", "ENOSPC"),
        ('run = "x"\n[service.db]\nst', "start", "start = "),
        ('model = "m"\nal', "always", "always = "),
        ('model = "m"\nfault = "r', "retry", "retry"),
        ("network = t", "true", "true"),
    ],
)
def test_completion_knows_where_it_is(code, name, text):
    assert offered(code)[name] == text


@pytest.mark.parametrize(
    "code", ['run = "ls ', 'run = "', "run = '''\nfa", "# fa", "env = { ", "timeout = ", "[other]\n"]
)
def test_nothing_is_offered_in_free_text(code):
    assert offered(code) == {}


def test_emacs_gets_its_own_remedy_and_the_users_words_stay():
    backend = Backend()
    request = {"token": backend.token, "method": "names", "notes": "pass --force"}
    assert json.loads(backend.request(json.dumps(request))) == {
        "error": "pass --force:1: this folder of notes does not exist; correct org-chaos-notes or ORG_CHAOS_NOTES"
    }
