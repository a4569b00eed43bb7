"""Flawed programs beside their correct twins. Each criterion's EXPECT property is its known verdict."""

import re
import shutil
import subprocess
import sys

import pytest

import org_chaos
from org_chaos.org.parse import read
from places import ROOT
from support import needs

NOTES = sorted((ROOT / "tests" / "known_answers").glob("*.org"))
# That on etcd takes a minute, so `workloads/test_linearizable.py` runs one round of it.
EXAMPLES = sorted(note for note in (ROOT / "notes").glob("*.org") if note.stem not in ("org-skill-chaos", "etcd"))


def needs_what_it_runs(note):
    programs = ("sqlite3", "gcc", "flock", "git", "curl", "redis-server", "psql")
    needs(*(program for program in programs if f"{program} " in note.read_text()))
    for package in " ".join(re.findall(r"~pip install (.*?)~", note.read_text())).split():
        # This also compiles it, which a trial may not do.
        subprocess.run([sys.executable, "-c", f"import {package}"], check=True)


def verdicts(note, jobs=2, only=None):
    results = org_chaos.actuate(note, jobs=jobs, only=only)
    assert not results.problems
    return {result.criterion.title: result.verdict for result in results.projects[0].criteria}


def keywords(note):
    return {heading.title: heading.keyword for heading in read(note).root.subtree() if heading.keyword}


def reopened(name, tmp_path, sample=0):
    """A copy of one of our notes, as it was before it was first actuated. A `sample` goes to all that has held."""
    copy = tmp_path / "notes" / name
    copy.parent.mkdir()
    sections = re.split(r"(?m)^(?=\*+ )", (ROOT / "notes" / name).read_text())
    start = "#+begin_src chaos\n"
    sampled = start + f"sample = {sample}\n" * bool(sample)
    text = "".join(part.replace(start, sampled) if re.match(r"\*+ DONE ", part) else part for part in sections)
    text = re.sub(r"^(\*+) DONE ", r"\1 TODO ", text, flags=re.MULTILINE)
    copy.write_text(re.sub(r"^:CHAOS_.*\n", "", text, flags=re.MULTILINE))
    return copy


def keyword_after(heading, verdict):
    """Doubt takes back only a DONE that org-chaos set. An untested criterion is left alone."""
    if verdict == "fractured" or (verdict == "inconclusive" and heading.get("CHAOS_MARKED")):
        return "TODO"
    return "DONE" if verdict == "held" else heading.keyword


def check_known_answers(source, tmp_path):
    needs_what_it_runs(source)
    note = tmp_path / source.name
    shutil.copy(source, note)
    expected = {h.title: answer.value for h in read(note).root.subtree() if (answer := h.get("EXPECT"))}
    found = verdicts(note)
    assert {title: verdict.name for title, verdict in found.items()} == expected, found
    for heading in read(note).root.subtree():
        if cause := heading.get("EXPECT_CAUSE"):
            assert [fracture.cause for fracture in found[heading.title].fractures] == [cause.value]
    before = (heading for heading in read(source).root.subtree() if heading.keyword)
    assert keywords(note) == {heading.title: keyword_after(heading, expected[heading.title]) for heading in before}


@pytest.mark.parametrize("source", NOTES, ids=lambda note: note.stem)
def test_every_criterion_gets_its_known_verdict(source, tmp_path):
    check_known_answers(source, tmp_path)


@pytest.mark.parametrize("name", ["writers"])
@pytest.mark.parametrize("confinement", ["landlock"], indirect=True)
def test_the_verdicts_are_the_same_without_bubblewrap(name, confinement, tmp_path):
    check_known_answers(ROOT / "tests" / "known_answers" / f"{name}.org", tmp_path)


@pytest.mark.parametrize("source", EXAMPLES, ids=lambda note: note.stem)
def test_an_example_earns_the_keywords_that_it_shows(source, tmp_path):
    """`make chaos` tries all criteria, at all their points."""
    needs_what_it_runs(source)
    sample = {"git": 8, "sqlite": 8}.get(source.stem, int("[service." in source.read_text()))
    note = reopened(source.name, tmp_path, sample)
    only = {"bookings": "two customers", "git": "every crash"}.get(source.stem, "")
    found = verdicts(note, jobs=1, only=only or None)
    assert {found[title].name for title in found if only in title} == {"held", "fractured"}
    assert keywords(note) == {title: word if only in title else "TODO" for title, word in keywords(source).items()}


@pytest.mark.parametrize(
    "title",
    [
        *("Trigger Accuracy", "Chaos Gauntlet Execution", "Resilience Report Generation"),
        *("Tangling survives our own faults", "The report and the note survive our own faults"),
    ],
)
def test_our_own_criteria_become_done_by_exercising_ourselves(title, tmp_path):
    note = reopened("org-skill-chaos.org", tmp_path, sample=1 * title.endswith("our own faults"))
    results = org_chaos.actuate(note, only=title, jobs=2)
    assert keywords(note)[title] == "DONE", results


@pytest.mark.parametrize("confinement", ["landlock"], indirect=True)
def test_org_chaos_runs_inside_itself_without_bubblewrap(confinement, tmp_path):
    assert org_chaos.actuate(reopened("org-skill-chaos.org", tmp_path), only="Report Generation").exit_status == 0
