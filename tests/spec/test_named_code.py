import signal
import subprocess
import tomllib
from pathlib import Path

import pytest

from org_chaos.editor import blocks, completion
from org_chaos.editor.request import Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.org.parse import read
from org_chaos.pipeline.consent import deeds
from org_chaos.pipeline.settings import Settings
from org_chaos.spec.discover import projects_in
from places import ROOT
from support import BY_RENAME, IN_PLACE, fractures, held, needs, note, org_chaos, write

IT = {"block": "it"}
PROGRAMS = {"js": "node", "sqlite": "sqlite3", "emacs-lisp": "emacs", "python": "python3"}


def source(header, code, name="it"):
    return f"#+name: {name}\n#+begin_src {header}\n{code}\n#+end_src\n"


def project(keys, rest, **more):
    return projects_in(read(note({"TODO It": keys}, rest=rest, **more)), CATALOGUE)[0]


def experiment(keys, rest, **more):
    found = project(keys, rest, **more)
    assert found.problems == ()
    return found.criteria[0].experiments[0]


def ran(key, header, code, rest="", drawer="", **options):
    needs(PROGRAMS.get(language := header.split()[0], language))
    command = experiment({"run": "true", key: IT}, source(header, code) + rest, drawer=drawer).commands[key]
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, timeout=60, **options)


def problem(keys, rest, **more):
    (only,) = project(keys, rest, **more).problems
    return Path(only.file).read_text().split("\n")[only.line - 1], only.message


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("sh", "grep -qxE 'old|new' f"),
        ("bash", "[[ $(<f) =~ ^(old|new)$ ]]"),
        ("python", "return open('f').read() in ('old\\n', 'new\\n')"),
        ("python", "from pathlib import *\nassert Path('f').read_text().strip() in ('old', 'new')"),
        ("js", "return /^(old|new)/.test(await require('fs').promises.readFile('f', 'utf8'))"),
        ("perl", "open my $f, '<', 'f' or die; <$f> =~ /^(old|new)$/"),
        ("ruby", "%w[old new].include? File.read('f').chomp"),
        ("emacs-lisp", '(with-temp-buffer (insert-file-contents "f") (looking-at "old\\\\|new")) ; Enough.'),
        ("awk :in-file f", "/^(old|new)$/ { seen = 1 } END { exit !seen }"),
        ('sqlite :db ":memory:"', "-- Whole?\nSELECT rtrim(readfile('f'), char(10)) IN ('old', 'new');"),
    ],
)
def test_a_check_in_each_language_tells_the_flawed_program_from_its_twin(header, code):
    needs(PROGRAMS.get(language := header.split()[0], language))
    check = experiment({"run": "true", "check": IT}, source(header, code)).check
    keys = {"setup": IN_PLACE["setup"], "fault": "crash", "check": check}
    assert "`check` exits with 1" in fractures(keys, run=IN_PLACE["run"])[0].trace
    held(keys, run=BY_RENAME["run"])


@pytest.mark.parametrize(
    ("header", "code", "passes"),
    [
        ("python", "return 1", False),
        ("python", "return 0", False),
        ("python", "if 1 > 2:\n    return True", False),
        ("python", "if 2 > 1:\n    return\nassert False", True),
        ("python", "def f():\n    return False\nf()", True),
        ("python :return ok", "ok = False", False),
        ("python :results output", "return True", False),
        ("python", "not Python at all", False),
        ("js", "return null", False),
        ("js", "await new Promise(() => {})", False),
        ("js", "throw new Error('no')", False),
        ("js", "require('assert').ok(1)", True),
        ("emacs-lisp :results output", "nil", True),
        ("sqlite :db d", "PRAGMA integrity_check; SELECT 1;", True),
        ("sqlite :db d", "SELECT 1; SELECT 0;", False),
        ("sqlite :db d", "SELECT 1 WHERE 0;", False),
        ("sqlite :db d", "SELECT 1; SELECT NULL;", False),
        ("sqlite :db d", "SELECT 1; SELECT * FROM absent;", False),
        ('sh :shebang "#!/bin/bash -e"', "false\ntrue", False),
    ],
)
def test_what_a_check_must_give(header, code, passes):
    assert (ran("check", header, code).returncode == 0) == passes


TABLE = "#+name: rows\n| a | 1 |\n| b | 2 |\n"


@pytest.mark.parametrize(
    ("header", "code", "output"),
    [
        ("python", "return False", "False"),
        ("python :var t=rows", "return t  (ref:label)", "[['a', 1], ['b', 2]]"),
        ("python", 'return """é\n b"""', "é\n b"),
        (
            'python :python "python3 -O" :preamble "import os" :prologue "x = os.sep"',
            "return x, __debug__",
            "('/', False)",
        ),
        ("bash :var t=rows", "echo ${t[b]}", "2"),
        ('sh :var t=rows :cmdline one "t w o" :epilogue "echo end"', 'echo $t "$2" $#', "a 1 b 2 t w o 2\nend"),
        ("js :var t=rows", "return [[[t[1]]]].flat(3).join()", "b,2"),
        ('perl :var t=rows x="it\'s $5"', '"$t->[1][0] $x"', "b it's $5"),
        ('ruby :var t=rows x="#{1}"', "t[1][0] + x", "b#{1}"),
        ("emacs-lisp :var t1=rows", "(cadr t1)", '("b" 2)'),
        ('awk :var x="a b"', "BEGIN { print x }", "a b"),
        (
            "sqlite :db d :var n=1 nn=2 :colnames yes",
            "SELECT $n a, $nn b;\n.mode list\nSELECT 3 c, 4 d;",
            "a,b\n1,2\nc|d\n3|4",
        ),
        ("sh :noweb eval", "<<PART>>", "woven"),
    ],
)
def test_observe_prints_the_value_under_the_header_arguments(header, code, output):
    done = ran("observe", header, code, TABLE + source("sh", "echo woven", "part"))
    assert (done.stdout, done.stderr, done.returncode) == (output + "\n", "", 0)


def test_results_are_inherited_word_by_word():
    drawer = ":header-args:perl: :results output\n"
    assert ran("observe", "perl :results silent", "print 'a'", drawer=drawer).stdout == "a"


def test_input_status_and_signals_are_the_blocks_own():
    assert ran("run", "sh", "cat\necho after", input="typed\n").stdout == "typed\nafter\n"
    assert ran("run", "python", "raise SystemExit(int(input()))", input="7\n").returncode == 7
    assert ran("run", "python", "return False").returncode == 1
    assert ran("run", "perl", "kill 'TERM', $$").returncode == -signal.SIGTERM


def test_a_block_adds_no_point_and_its_replay_needs_no_note():
    flawed = experiment(IN_PLACE | {"run": IT}, source("bash", IN_PLACE["run"]))
    twin = experiment(BY_RENAME | {"run": IT}, source("bash", "# padding\n" * 12_000 + BY_RENAME["run"]))
    Path("note.org").unlink()
    assert held(twin.written).points == held(BY_RENAME).points
    assert fractures(tomllib.loads(fractures(flawed.written)[0].replay))


def test_editing_the_block_edits_the_experiment_and_needs_new_consent():
    old, new = (experiment({"run": IT}, source("sh", code)) for code in ("echo old", "echo new"))
    before, after = (deeds(Path(), None, [("It", each)], []).parts[0] for each in (old, new))
    assert old.placeless != new.placeless
    assert before.digest != after.digest and "echo new" in after.text


def test_services_and_faults_take_blocks():
    keys = {"run": "true", "service": {"db": {"start": IT}}}
    keys["fault"] = [{"kind": "race", "with": IT}, {"kind": "drift", "same": [IT, "true"]}]
    commands = experiment(keys, source("sh", "sleep 9")).commands
    assert [name for name in commands if "sleep 9" in commands[name]] == ["start of db", "with", "same 1 of fault 2"]


def test_dir_starts_from_the_note_and_stays_in_the_copy():
    write("app/sub/f", "inside")
    text = note({"TODO It": {"run": IT}}, "notes/n.org", rest=source("sh :dir ../app/sub", "cat f")).read_text()
    path = write("notes/n.org", text.replace("PROJECT_PATH: .", "PROJECT_PATH: ../app"))
    command = projects_in(read(path), CATALOGUE)[0].criteria[0].experiments[0].run
    write("copy/sub/f", "copied")
    assert subprocess.check_output(["sh", "-c", command], cwd="copy") == b"copied"


@pytest.mark.parametrize(
    ("header", "code", "message"),
    [
        ("pyton", "1", 'no interpreter is known for "pyton", the language of "it"; did you mean "python"?'),
        ("python :session", "1", ":session needs Emacs"),
        ("python :var x=(+ 1 2)", "1", "needs Lisp"),
        ("python", "1 == 2", 'put "assert" before it'),
        ("python", "1 < 2 and 1 == 2", 'put "assert" before it'),
        ("sh :eval never", "true", "forbids running"),
        ("sh :dir ..", "true", "outside the project folder"),
        ("sh :shebang #!/usr/bin/perl", "true", "names no known shell"),
        ("sh", "", "is empty"),
        ("sqlite", "SELECT 1", "name its file with :db"),
        pytest.param("sh", "# é\n" * 26_000, "tangle it to a file", id="large"),
    ],
)
def test_a_block_that_cannot_be_run_is_refused_at_its_line(header, code, message):
    line, said = problem({"run": "true", "check": IT}, source(header, code))
    assert line == f"#+begin_src {header}" and message in said and "--eval" not in said


@pytest.mark.parametrize(
    ("wish", "message"), [({"block": "leger"}, 'did you mean "ledger"?'), ({"blok": "ledger"}, '{ block = "NAME" }')]
)
def test_a_wrong_name_is_refused_at_its_key(wish, message):
    line, said = problem({"run": "true", "check": wish}, source("sh", "true", "ledger"))
    assert line.startswith("check") and message in said


WOVEN = "#+begin_src chaos\n<<common>>\ncheck = '''\n<<sound>>\n'''\n{}#+end_src\n"
NOWEB = ":header-args: :noweb yes\n"
PARTS = source("toml", 'run = "a"\nsetup = "b"', "common") + source("sh", "one\ntwo", "sound")


def test_noweb_in_a_chaos_block_follows_inherited_header_arguments():
    woven = experiment(None, WOVEN.format("") + PARTS, drawer=NOWEB)
    assert woven.commands == {"setup": "b", "run": "a", "check": "one\ntwo\n"}
    assert experiment(None, "#+begin_src chaos\nrun = '<<sound>>'\n#+end_src\n" + PARTS).run == "<<sound>>"


@pytest.mark.parametrize(
    ("more", "old", "new", "line", "message"),
    [
        ("", "name: sound", "name: sounds", "<<sound>>", 'refers to nothing; did you mean "sounds"?'),
        ("", "two", "<<absent>>", "<<absent>>", "refers to nothing"),
        ("", "setup =", "stup =", "<<common>>", 'unknown key "stup"'),
        ("", '"b"', "b", "<<common>>", "bad TOML"),
        ("depth = 0\n", "", "", "depth = 0", '"depth" must be'),
        ("depth\n", "", "", "depth", "bad TOML"),
    ],
)
def test_a_mistake_around_noweb_has_its_line(more, old, new, line, message):
    found, said = problem(None, WOVEN.format(more) + PARTS.replace(old, new), drawer=NOWEB)
    assert found == line and message in said


def test_the_editor_knows_blocks():
    path = note({"TODO It": None}, rest=WOVEN.format("").replace("chaos", "chaos :noweb yes") + PARTS)

    def request(code):
        buffers = [{"file": str(path), "text": path.read_text()}]
        return Request({"code": code, "file": str(path), "line": 9, "buffers": buffers}, Settings())

    def offered(code):
        return [candidate["text"] for candidate in completion.complete(request(code))["candidates"]]

    assert offered("check = { ") == offered("[service.db]\nstart = { b") == ["block = "]
    assert offered('check = { block = "s') == ["sound"]
    assert blocks.mistakes(request('<<common>>\ncheck = { block = "sound" }')) == []
    assert [mistake["line"] for mistake in blocks.mistakes(request('<<common>>\ncheck = { block = "x" }'))] == [2]


def test_the_example_in_the_manual_holds_and_names_its_blocks():
    example = (ROOT / "docs/experiments.md").read_text().partition("```org\n")[2].partition("```")[0]
    note({}, rest=example)
    assert "check: # block ledger-is-sound" in org_chaos("actuate", "--dry-run").stdout
    assert org_chaos("actuate").returncode == 0
    assert "block ledger-is-sound" in Path("docs/Chaos_Report.org").read_text()
    note({}, rest=example.replace("ledger.new && mv ledger.new ", ""))
    assert org_chaos("actuate").returncode == 1
    Path("note.org").unlink()
    assert org_chaos("replay", "docs/Chaos_Report.org").returncode == 1
