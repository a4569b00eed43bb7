"""Results as lines of text, for a terminal or for `#+RESULTS:`."""

from collections import Counter
from collections.abc import Iterator

from org_chaos.core.verdict import Fracture, Fractured, Held, Inconclusive, Verdict
from org_chaos.errors import short_path
from org_chaos.report.advice import next_step
from org_chaos.report.phrases import why_stale
from org_chaos.report.results import CriterionResult, ProjectResult, Results
from org_chaos.words import count, listing

_TEST_OUTPUT_LINES = 15


def tally(results: Results) -> str:
    names = Counter(c.verdict.name for project in results.projects for c in project.criteria if c.verdict)
    order = ("held", "fractured", "inconclusive", "untested")
    chosen = [each for project in results.projects for each in project.criteria]
    remarks = {
        "not run again, as nothing has changed": sum(bool(each.reused) for each in chosen),
        "stale already, by an edit during the run": sum(bool(each.changes) for each in chosen),
        "left out for having held last time": sum(project.left_out for project in results.projects),
    }
    remark = "; ".join(f"{number} {what}" for what, number in remarks.items() if number)
    verdicts = ", ".join(f"{names[name]} {name}" for name in order if names[name])
    return f"{verdicts} ({remark})" if verdicts and remark else verdicts or remark or "Nothing was tested."


def verdict_lines(verdict: Verdict) -> Iterator[str]:
    """The verdict's name and its evidence, then what there is to explain."""
    evidence = verdict.evidence
    faults = listing((tried.fault for tried in evidence.coverage if tried.trials), 20)
    amount = f"survived {sum(tried.survived for tried in evidence.coverage):,} of {count(evidence.trials, 'trial')}"
    if all(tried.unit == "state" for tried in evidence.coverage):
        amount = count(evidence.trials, "state")
    extent = f" ({faults}: {amount})" if faults else ""
    rests = f", resting on a {' and a '.join(evidence.basis)}" if evidence.basis and isinstance(verdict, Held) else ""
    yield verdict.name + extent + rests
    if isinstance(verdict, Inconclusive):
        yield verdict.reason
    yield from (f"Warning: {warning}" for warning in evidence.warnings)
    for fracture in verdict.fractures if isinstance(verdict, Fractured) else ():
        yield from fracture_lines(fracture)


def fracture_lines(fracture: Fracture) -> Iterator[str]:
    yield f"💥 {fracture.title} [{fracture.severity}, {fracture.id}]"
    for number, step in enumerate(fracture.trace, 1):
        yield f"   {number}. {step}"
    yield from (f"      {line}".rstrip() for line in fracture.timeline.splitlines())
    for line in fracture.printed.splitlines()[-3:]:
        yield f"      | {line}"
    if fracture.source:
        yield f"   At: {fracture.source.file}:{fracture.source.line}"
    yield f"   Why: {fracture.explanation}"
    if fracture.fix:
        yield f"   Fix: {fracture.fix.required}"


def project_lines(result: ProjectResult, commands: bool = False, tested: bool = False) -> Iterator[str | Verdict]:
    """A verdict stands for its own lines, which a terminal colours."""
    project = result.project
    state = f"not ready: {result.reason}" if result.reason else "ready"
    place = f"{short_path(project.note)}:{project.line or 1}"
    yield f"{project.name} ({place}): {'has mistakes' if project.problems else state}"
    for line in result.test_output.strip().splitlines()[-_TEST_OUTPUT_LINES:]:
        yield f"  | {line}"
    if result.test_output:
        yield "  Nothing is attacked until the tests pass. Fix them, or leave them out of :TEST: in the note."
    if commands and project.test:
        yield f"  TEST: {project.test}"
    for criterion in result.criteria:
        yield from _criterion_lines(criterion, commands)
    if (
        tested
        and not result.left_out
        and not result.reason
        and (step := next_step(result.to_json(), short_path(project.note)))
    ):
        yield f"  {step}"
    for notice in result.all_notices:
        yield f"  Note: {notice}"
    if result.report:
        yield f"  Report: {short_path(result.report)}"


def _criterion_lines(result: CriterionResult, commands: bool) -> Iterator[str | Verdict]:
    criterion = result.criterion
    yield "  " + f"{criterion.keyword}{f' → {result.marked}' if result.marked else ''} {criterion.title}".lstrip()
    if result.verdict:
        yield result.verdict
    if result.reused:
        yield "    Not run again: nothing that it rests on has changed."
    if result.changes:
        last = f"{result.last_verdict} last time, but " if result.last_verdict else ""
        yield f"    stale: {last}{why_stale(result.changes)}"
    elif result.last_verdict:
        known = "nothing that it rests on has changed"
        elsewhere = "the files that the report names are the same; that run was made elsewhere"
        yield f"    {result.last_verdict} last time, and {known if result.record else elsewhere}"
    for experiment in criterion.experiments if commands else ():
        yield f"    fault: {', '.join(fault.kind for fault in experiment.faults)}"
        yield from (
            f"      {name}: {command}".replace("\n", "\n        ") for name, command in experiment.commands.items()
        )
        yield from (f"      may write to: {path}" for path in experiment.writable)
        yield from ["      may use the network"] * experiment.network
