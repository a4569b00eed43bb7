"""Protocols with known answers, through the whole pipeline and beside SPIN."""

import re
import shutil

import pytest

import org_chaos
from model.designs import KNOWN_ANSWERS, heard
from model.promela import promela, spin
from org_chaos.org.parse import read
from places import ROOT
from support import needs, write
from support import org_chaos as command

by_note = pytest.mark.parametrize("source", KNOWN_ANSWERS, ids=lambda note: note.stem)


@by_note
def test_each_criterion_gets_its_known_verdict_and_a_shortest_trace(source, tmp_path):
    note = shutil.copy(source, tmp_path)
    results = org_chaos.actuate(note).projects[0].criteria
    headings = {heading.title: heading for heading in read(tmp_path / source.name).root.subtree()}
    assert len(results) == source.read_text().count(":EXPECT:")
    for result in results:
        heading = headings[result.criterion.title]
        assert result.verdict.name == heading.get("EXPECT").value, result
        assert (heading.keyword == "DONE") == (result.verdict.name == "held") == bool(heading.get("CHAOS_BASIS"))
        if steps := heading.get("EXPECT_STEPS"):
            assert min(len(fracture.trace) for fracture in result.fractures) == int(steps.value) + 1


@by_note
def test_spin_finds_the_same_verdicts_and_the_same_number_of_states(source, tmp_path):
    needs("spin", "gcc")
    compared = set()  # The compiler is slow, so each note gives one model that holds and one that breaks.
    for criterion in org_chaos.scan(source).projects[0].project.criteria:
        (experiment,) = criterion.experiments
        verdict = heard(experiment)
        if verdict.name == "inconclusive" or verdict.name in compared:
            continue
        compared.add(verdict.name)
        last = verdict.evidence.coverage[-1]
        is_broken, states = spin(promela(experiment.model, last.fault), tmp_path)
        assert is_broken == (verdict.name == "fractured"), criterion.title
        assert is_broken or states == last.points, criterion.title
    assert compared == {"held", "fractured"}


def test_a_fracture_replays_from_the_report_without_its_note(tmp_path):
    note = shutil.copy(KNOWN_ANSWERS[1], tmp_path)
    fractures = [f for result in org_chaos.actuate(note).projects[0].criteria for f in result.fractures]
    (tmp_path / KNOWN_ANSWERS[1].name).unlink()
    done = command("replay", "docs/Chaos_Report.org")
    assert done.returncode == 1 and done.stdout.count("breaks again") == len(fractures) == 4
    assert all(step in done.stdout for fracture in fractures for step in fracture.trace)


def test_a_project_with_only_models_needs_no_worker(tmp_path, monkeypatch):
    monkeypatch.setattr("org_chaos.runner.pool.open_pool", None)
    assert org_chaos.actuate(shutil.copy(KNOWN_ANSWERS[0], tmp_path)).exit_status == 1
    report = (tmp_path / "docs" / "Chaos_Report.org").read_text().partition("* Saved results")[0]
    assert "held on a model" in report and "two failures" not in report and "trials" not in report


def test_the_note_in_the_manual_gives_the_answer_that_it_shows():
    manual = (ROOT / "docs" / "design.md").read_text()
    note, answer = (re.search(rf"^```{kind}\n(.*?)^```", manual, re.M | re.S)[1] for kind in ("org", "text"))
    write("checkout.org", note)
    printed = re.sub(r"^    ", "", command("actuate", "checkout.org").stdout, flags=re.M)
    assert answer in printed


def test_the_manual_lists_every_cause():
    causes = re.findall(r'Flaw\(\s*"([a-z-]+)"', (ROOT / "py/org_chaos/model/shapes.py").read_text())
    listed = (ROOT / "docs" / "design.md").read_text().partition("### Causes")[2].partition("\n#")[0]
    assert set(causes) == set(re.findall(r"^- `([a-z-]+)`:", listed, re.M))
