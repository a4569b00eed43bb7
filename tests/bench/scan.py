"""The scan benchmark: finding 10 projects among 10,000 notes, beside loading each note with orgparse."""

import json
import random
import sys
import tempfile
from pathlib import Path

from timing import ORG_CHAOS, compile_package, median, ratio, timed

NOTES, PROJECTS, FOLDERS, ROUNDS, TARGET = 10_000, 10, 100, 7, 10
WORDS = "the a of to and meeting read build garden paper idea call plan write fix about with next week notes"
PROJECT = """\
* Project {number}
:PROPERTIES:
:BUILD: t
:PROJECT_PATH: .
:END:
** TODO The file is always whole
#+begin_src chaos
run    = "echo new > f"
fault  = "crash"
atomic = ["f"]
#+end_src
"""
PEER = """\
import pathlib, sys, orgparse
notes = (orgparse.load(path) for path in pathlib.Path(sys.argv[1]).rglob("*.org"))
print(sum(node.get_property("BUILD") is not None for note in notes for node in note[1:]))
"""


def note(dice):
    """About 2 KB: a few headings with keywords, tags, dates, drawers and prose."""

    def words(count):
        return " ".join(dice.choices(WORDS.split(), k=count))

    lines = [f"#+title: {words(4)}"]
    for _ in range(dice.randint(3, 12)):
        lines.append(f"{dice.choice(['*', '**', '** TODO', '** DONE'])} {words(4)}{dice.choice(['', ' :home:'])}")
        lines += ["SCHEDULED: <2030-01-01 Tue>"] * (dice.random() < 0.2)
        lines += [":PROPERTIES:", f":ID: {dice.getrandbits(64):x}", ":END:"] * (dice.random() < 0.3)
        lines += [words(14) for _ in range(dice.randint(1, 6))]
    return "\n".join(lines) + "\n"


def main():
    compile_package()
    dice = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(NOTES):
            path = Path(folder, str(number // (NOTES // FOLDERS)), f"{number}.org")
            path.parent.mkdir(exist_ok=True)
            path.write_text(note(dice) + PROJECT.format(number=number) * (number % (NOTES // PROJECTS) == 0))
        rounds = [timed([ORG_CHAOS, "scan", folder, "--json"]) for _ in range(ROUNDS)]
        theirs, count = timed([sys.executable, "-c", PEER, folder])
    assert len(json.loads(rounds[0][1])["projects"]) == int(count) == PROJECTS
    ours = median(timing for timing, _ in rounds)
    print(f"{NOTES:,} notes  orgparse {theirs}  org-chaos scan {ours}  {ratio(theirs, ours, TARGET)}")


if __name__ == "__main__":
    main()
