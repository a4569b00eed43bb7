import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from manual import MARKED, PAGES, filled, own_keys
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.faults.registry import FAULTS
from places import ROOT
from support import commit, fractures, held, needs, org_chaos, write

MANUAL = "".join(page.read_text() for page in PAGES)
TWINS = re.findall(r"```chaos\n([^`]*)```\n\nReplace `(.*?)` with `(.*?)` to get `(.*?)`", MANUAL)


def prepared(block):
    needs(*(program for program in ("curl", "flock") if program in block))
    if "book.sh" in block:
        write("book.sh", 'test "$1" != add || echo "$2" >> names')
        commit("v1")
        actions = 'add) echo "1,$2" >> names;; list) cut -s -d, -f2 names;; migrate) sed -i "/,/!s/^/1,/" names;;'
        write("book.sh", f"case $1 in {actions} esac")
    return tomllib.loads(block)


def fenced(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_tables_agree_with_the_declarations():
    assert filled(MANUAL) == MANUAL, "run tests/manual.py"
    marked = {name for found in MARKED.finditer(MANUAL) for name in found[2].split()}
    assert [kind for kind in FAULTS if kind not in marked and (own_keys(kind) or f"# {kind}\n" not in MANUAL)] == []


def test_every_cause_is_listed():
    source = "".join(file.read_text() for file in (ROOT / "py/org_chaos/diagnosis/causes").glob("*.py"))
    causes = set(re.findall(r'Hypothesis\(\s*"([a-z-]+)"', source))
    listed = (ROOT / "docs/running.md").read_text().partition("## List of causes")[2].partition("\n## ")[0]
    assert causes == set(re.findall(r"^- `([a-z-]+)`:", listed, re.MULTILINE))


EXPERIMENTS = [block for block in fenced("chaos", MANUAL) if "run" in tomllib.loads(block)]  # Models have own tests.


@pytest.mark.parametrize("block", EXPERIMENTS, ids=lambda block: re.sub(r"\W+", " ", block)[:40])
def test_each_experiment_in_the_manual_holds(block):
    held(prepared(block))


def test_no_suggested_change_escapes_its_test():
    assert len(TWINS) == len(re.findall(r"^Replace `.*` with `", MANUAL, re.MULTILINE)) > 0


@pytest.mark.parametrize(("block", "old", "new", "cause"), TWINS, ids=[twin[3] for twin in TWINS])
def test_each_change_that_the_manual_suggests_has_the_cause_that_it_names(block, old, new, cause):
    assert block.count(old) == 1
    assert cause in [fracture.cause for fracture in fractures(prepared(block.replace(old, new)))]


def test_the_note_in_the_readme_gives_the_answer_that_it_shows():
    readme = (ROOT / "README.md").read_text()
    write("ledger.org", fenced("org", readme)[0])
    answer = re.sub(r"^ +", "", org_chaos("actuate", "ledger").stdout, flags=re.MULTILINE)
    assert fenced("text", readme)[0] in answer


def test_the_tutorial_goes_as_it_says():
    steps = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
    statuses = []
    for language, text in steps:
        if language == "console":
            for command, excerpt in re.findall(r"^\$ (.*)\n([^$]*)", text, re.MULTILINE):
                done = subprocess.run(command.split(), capture_output=True, text=True, timeout=300)
                assert [line for line in excerpt.splitlines() if line not in done.stdout] == [], done
                statuses.append(done.returncode)
        elif language == "org":
            write("chaos.org", Path("chaos.org").read_text() + text)
        elif text.startswith("# "):
            write(text.split()[1], text)
        else:
            write("tally.py", re.sub(r"def add.*?\n(?=\n\n)", text, Path("tally.py").read_text(), flags=re.DOTALL))
    assert statuses == [0, 0, 0, 1, 0, 1, 0]
    assert "*** DONE Two at once both count" in Path("chaos.org").read_text()
    assert subprocess.check_output(["python3", "tally.py"], text=True) == "3\n"


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *PAGES):
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_examples_of_extensions_are_whole_and_typed():
    examples = fenced("python", (ROOT / "docs/developing.md").read_text())
    assert len(examples) == 3
    for number, example in enumerate(examples):
        write(f"example{number}.py", example)
    arguments = ["--strict", "--follow-imports=silent", f"--cache-dir={ROOT}/.mypy_cache/examples", "."]
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *arguments], env={"MYPYPATH": ROOT / "py"}, capture_output=True
    )
    assert checked.returncode == 0, checked.stdout.decode()


def test_no_two_keys_share_a_name():
    names = [key.name for key in CATALOGUE.keys]
    assert len(names) == len(set(names))
