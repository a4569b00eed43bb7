"""Episodes that are processes, and the ways in."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from org_chaos.errors import NoteError
from support import doubt, fractures, held, needs, note, org_chaos, verdict, write

IN_PLACE = 'text=$(tr a-z A-Z < "$1"); echo "$text" > "$1"\n'
BY_RENAME = 'tr a-z A-Z < "$1" > "$1.new" && mv "$1.new" "$1"\n'
TEST = """\
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT INT TERM
for word in one two; do echo $word > $work/list; {program} $work/list; grep -q '^[A-Z]*$' $work/list || exit 1; done
"""


def project(code):
    write("bin/shout", code)
    write("tests/shout.sh", TEST.format(program="sh bin/shout"))
    return {"suite": "sh tests/shout.sh"}


def test_a_script_of_the_project_is_struck_and_the_test_is_not():
    [fracture] = fractures(project(IN_PLACE))
    assert (fracture.test, fracture.trace[0]) == ("tests/shout.sh", "tests/shout.sh starts bin/shout")
    assert fractures(tomllib.loads(fracture.replay))[0].id == fracture.id
    held(project(BY_RENAME))


def test_a_version_in_between_is_a_backup_too():
    steps = ("s/o/\\U&/g", "s/[nt]/\\U&/g", "s/[ew]/\\U&/g")
    held(project("".join(f"""sed -i.bak '{step}' "$1"\n""" for step in steps)), fault="crash")


def test_a_test_script_is_rerun_without_the_others(outside):
    project(BY_RENAME)
    write("tests/all.sh", f"echo >> {outside}/ran; echo made > fixture; sh tests/shout.sh")
    write("tests/shout.sh", "grep -q made fixture || exit 1\n" + TEST.format(program="sh bin/shout"))
    assert held({"suite": "sh tests/all.sh", "fault": "io-error", "writable": [str(outside)]}).trials > 5
    assert (outside / "ran").read_text() == "\n"


C = r"""
#include <ctype.h>
#include <stdio.h>
int main(int count, char **arguments) {
    char text[99] = "", draft[999];
    fgets(text, 99, fopen(arguments[1], "r"));
    for (char *c = text; *c; c++) *c = toupper(*c);
    sprintf(draft, "%s" ENDING, arguments[1]);
    FILE *file = fopen(draft, "w");
    return !file || fputs(text, file) < 0 || fclose(file) || rename(draft, arguments[1]);
}
"""


def test_a_binary_that_make_check_builds():
    needs("make", "cc")
    write("shout.c", C)
    write("tests/shout.sh", TEST.format(program="./shout"))
    write("Makefile", "CFLAGS = -DENDING='\"$(ENDING)\"'\ncheck: shout\n\tsh tests/shout.sh\n")
    assert fractures({"suite": "make check"})[0].trace[0] == "tests/shout.sh starts shout"
    held({"suite": "make check ENDING=.new"})


def test_a_one_liner_of_a_test_is_not_the_project():
    needs("perl")
    write("list", "one\n")
    write("t/a.sh", """perl -e 'open F, "list"; $_ = <F>; open G, ">list"; print G uc' list""")
    assert "no program of the project was seen" in doubt({"suite": "sh t/a.sh"})


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"run": "true"}, '"run" does not go with "suite"'),
        ({"atomic": ["f"]}, '"atomic" does not go with "suite"'),
        ({"fault": "race"}, "race cannot strike inside a test"),
        ({"fault": {"kind": "io-error", "reads": True}}, '"reads" does not go with "suite"'),
    ],
)
def test_keys_that_make_no_sense_with_a_suite(more, message):
    with pytest.raises(NoteError, match=message):
        verdict({"suite": "true"} | more)


def test_try_takes_a_suite():
    project(IN_PLACE)
    done = org_chaos("try", "--suite", "sh tests/shout.sh")
    assert (done.returncode, 'suite = "sh tests/shout.sh"' in done.stdout) == (1, True)
    assert "'--run' or '--suite'" in org_chaos("try").stderr


@pytest.mark.parametrize(("code", "answer"), [(IN_PLACE, "fractured"), (BY_RENAME, "held")])
def test_a_project_without_experiments_gets_the_gauntlet_and_no_heading(code, answer):
    project(code)
    path = note({"TODO Nothing is ever lost": None}, drawer=":TEST: sh tests/shout.sh\n")
    headings = [line for line in path.read_text().splitlines() if line.startswith("*")]
    criteria = json.loads(org_chaos("actuate", path, "--json").stdout)["projects"][0]["criteria"]
    assert [(c["title"], c["verdict"]) for c in criteria] == [
        ("Nothing is ever lost", "untested"),
        ("The Chaos Gauntlet", answer),
    ]
    assert [line for line in path.read_text().splitlines() if line.startswith("*")] == headings
    assert "The Chaos Gauntlet" in Path("docs/Chaos_Report.org").read_text()
    if answer == "fractured":
        assert "breaks again" in org_chaos("replay", "docs/Chaos_Report.org").stdout


def test_a_project_with_an_experiment_gets_no_gauntlet():
    note({"TODO Runs": {"run": "true", "fault": "none"}}, drawer=":TEST: true\n")
    assert "Gauntlet" not in org_chaos("actuate", "note.org").stdout


def test_it_works_under_landlock_too():
    write("store.py", "def add(p):\n    text = open(p).read()\n    open(p, 'w').write(text + text)\n")
    write("test_store.py", "import store\nopen('f', 'w').write('x')\nstore.add('f')\n")
    env = os.environ | {"ORG_CHAOS_SANDBOX": "landlock"}
    assert "At: store.py:3" in org_chaos("try", "--suite", "python3 test_store.py", env=env).stdout
