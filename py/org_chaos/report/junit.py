"""Results as JUnit XML: a suite for each project, and a case for each criterion."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from org_chaos.core.verdict import Fractured, Held, Inconclusive
from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.files import write_atomically
from org_chaos.report.phrases import stray
from org_chaos.report.quoting import printable
from org_chaos.report.results import CriterionResult, ProjectResult, Results
from org_chaos.report.text import verdict_lines

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}


class Outcome(NamedTuple):
    """A result in the terms of a test runner. Only a criterion that held passes."""

    kind: Literal["failure", "error", "skipped"] | None
    message: str = ""
    details: str = ""


class _Case(NamedTuple):
    name: str
    outcome: Outcome
    line: int
    seconds: float = 0.0


def outcome(project: ProjectResult, chosen: CriterionResult, strict: bool) -> Outcome:
    verdict = chosen.verdict
    if not verdict:
        return _unrun(project)
    details = "\n".join(verdict_lines(verdict))
    if isinstance(verdict, Held):
        return Outcome(None, details=details)
    if isinstance(verdict, Fractured):
        return Outcome("failure", verdict.fractures[0].title, details)
    if isinstance(verdict, Inconclusive):
        return Outcome("error", f"inconclusive: {verdict.reason}", details)
    return Outcome("error" if strict else "skipped", "untested: the criterion has no experiment")


def case_name(title: str, earlier: int) -> str:
    """A name of its own for each of several cases with one title. pytest would split it at `::`."""
    return re.sub(":{2,}", ":", legal(title)) + (f" ({earlier + 1})" if earlier else "")


def _unrun(project: ProjectResult) -> Outcome:
    if not project.reason:
        return Outcome("skipped", "not run")
    return Outcome(
        "skipped" if project.project.waiting else "error", f"not ready: {project.reason}", project.test_output
    )


def check_place(path: Path) -> None:
    """`--junit note.org`, with the file's name forgotten, must not cost the note."""
    if path.is_dir():
        raise NoteError(Problem("this is a folder; give --junit the name of a file", path))
    if path.is_file() and path.stat().st_size and b"<testsuite" not in path.read_bytes()[:4096]:
        raise NoteError(Problem("this file is not JUnit XML, and will not be overwritten; give --junit another", path))


def write(results: Results, path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(render(results))  # A pipe or a device, which must not be replaced.
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, render(results))
    except OSError as error:
        raise NoteError(Problem(f"cannot write this file: {error.strerror}", path)) from None


def render(results: Results) -> bytes:
    from xml.etree import ElementTree  # Every run loads this module, and few write XML.

    root = ElementTree.Element("testsuites", name="org-chaos")
    for project in results.projects:
        _add_suite(root, project.project.name, project.project.note, _cases(project, results.strict))
    for file in dict.fromkeys(problem.file for problem in results.problems):
        own = (problem for problem in results.problems if problem.file == file)
        cases = [_Case(str(problem), Outcome("error", problem.text()), problem.line) for problem in own]
        _add_suite(root, f"Mistakes in {short_path(file) if file else 'the call'}", file, cases)
    _add_totals(root)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _cases(project: ProjectResult, strict: bool) -> list[_Case]:
    cases = [
        _Case(
            case_name(*chosen.criterion.identity),
            outcome(project, chosen, strict),
            chosen.criterion.line,
            chosen.seconds,
        )
        for chosen in project.criteria
    ]
    kind: Literal["error", "skipped"] = "error" if strict else "skipped"
    cases += (_Case(f"The block at line {line}", Outcome(kind, stray(line)), line) for line in project.project.strays)
    return cases or ([_Case("TEST", _unrun(project), project.project.line or 1)] if project.failure else [])


def _add_suite(root: "Element", name: str, file: str | os.PathLike[str] | None, cases: list[_Case]) -> None:
    suite = _add(root, "testsuite", name=name)
    for case in cases:
        place = {"file": short_path(file), "line": str(case.line)} if file else {}
        element = _add(suite, "testcase", name=case.name, classname=name, time=f"{case.seconds:.3f}", **place)
        if case.outcome.kind:
            _add(element, case.outcome.kind, case.outcome.details, message=case.outcome.message)
        else:
            _add(element, "system-out", case.outcome.details)
    _add_totals(suite)


def _add(parent: "Element", tag: str, text: str = "", /, **attributes: str) -> "Element":
    element = parent.makeelement(tag, {name: legal(value) for name, value in attributes.items()})
    element.text = legal(text)
    parent.append(element)
    return element


def _add_totals(element: "Element") -> None:
    cases = element.findall(".//testcase")
    element.set("tests", str(len(cases)))
    for total, tag in _TOTALS.items():
        element.set(total, str(len(element.findall(f".//{tag}"))))
    element.set("time", f"{sum(float(case.attrib['time']) for case in cases):.3f}")


def legal(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return printable(text).translate(_NOT_XML)
