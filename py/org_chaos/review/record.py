"""The lasting record of a topic's reviews. It is only ever added to, so what people write in it stays."""

import datetime
import re
from pathlib import Path

from org_chaos.errors import NoteError, Problem
from org_chaos.org.text import Text
from org_chaos.review.finding import Finding, Outcome
from org_chaos.review.forms import Markdown
from org_chaos.review.page import Page, has_language_model_findings
from org_chaos.review.rewrite import rewrite
from org_chaos.words import count

_CRITICAL, _MAJOR = "Critical Failure Modes", "Major Vulnerabilities & Trade-offs"
_MITIGATIONS = "Recommended Hardening Mitigations"
_NONE = "None."
_SINCE = "; since then only the models were run"
_FORM = Markdown()


def deserves_a_record(outcome: Outcome) -> bool:
    lasting = (f for f in outcome.findings if f.severity == "critical" and f.is_lasting)
    return outcome.lens == "stress" and any(lasting)


def save_record(root: Path, name: str, outcome: Outcome, scope: str) -> bool:
    """True if the record was there already."""
    path, page, today = root / name, Page(outcome, _FORM), datetime.date.today().isoformat()
    status = f"{count(len(outcome.findings), 'finding')} open{', and a model inconclusive,' * bool(outcome.doubts)}"
    fields = {"Created": today, "Last Updated": today, "Status": f"{status} at the last review", "Scope": scope}

    def edit(text: Text) -> None:
        if not text.lines:
            text.splice(0, 0, [_FORM.heading(1, f"Stress test: {outcome.title}")])
        if not outcome.was_read and has_language_model_findings(text.lines):
            fields["Status"] = _status_after_models_alone(text, outcome)
        _set_fields(text, fields)
        for section in (_CRITICAL, _MAJOR, _MITIGATIONS):
            if _place_of(text, 2, section) is None:
                text.splice(len(text.lines), len(text.lines), ["", _FORM.heading(2, section), "", _NONE])
        for finding in outcome.worst_first:
            if finding.known_from != name and _place_of(text, 3, finding.title) is None:
                _append(text, _CRITICAL if finding.severity == "critical" else _MAJOR, _entry(page, finding))
                _append(text, _MITIGATIONS, _FORM.items([f"{finding.title}: {page.remedy(finding)}"]))

    existed = path.exists()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NoteError(Problem(f"cannot make this folder: {error.strerror}", path.parent)) from None
    rewrite(path, edit)
    return existed


def _status_after_models_alone(text: Text, outcome: Outcome) -> str:
    """Nothing re-examined what a language model found, so what was said of that stands."""
    index, label = _field(text, "Status") or (0, "")
    earlier = text.lines[index].removeprefix(label).partition(_SINCE)[0].strip() if label else ""
    found = count(len(outcome.findings), "fracture") + " and one inconclusive" * bool(outcome.doubts)
    return f"{earlier or 'Open'}{_SINCE}, with {found}"


def _entry(page: Page, finding: Finding) -> str:
    grounds = _FORM.items([finding.severity.capitalize(), *page.grounds(finding)])
    parts = [_FORM.heading(3, finding.title), grounds, _FORM.text(finding.how), _FORM.numbered(finding.steps)]
    return "\n\n".join(parts + [_FORM.model(finding.model)] * bool(finding.model))


def _field(text: Text, name: str) -> tuple[int, str] | None:
    """The index of its line, and its label as it is written there."""
    matches = (re.match(rf"\W*{name}\W*?:[*_]*", line, re.IGNORECASE) for line in text.lines[: _section_end(text, 0)])
    return next(((index, found[0]) for index, found in enumerate(matches) if found), None)


def _set_fields(text: Text, fields: dict[str, str]) -> None:
    after = int(text.lines[0].startswith("# "))
    for name, value in fields.items():
        index, label = _field(text, name) or (after, "")
        if not label:
            lines = [""] * (name == "Created") + [f"- **{name}:** {_FORM.text(value)}"]
            text.splice(index, index, lines)
            index += len(lines) - 1
        elif name in ("Last Updated", "Status"):
            text.lines[index] = f"{label} {value}"
        after = index + 1


def _place_of(text: Text, level: int, title: str) -> int | None:
    """People may have numbered the heading."""
    wanted = re.compile(r"\d*" + re.sub(r"\W", "", title.lower()))
    headings = ((n, line) for n, line in enumerate(text.lines) if line.startswith(f"{'#' * level} "))
    return next((n for n, line in headings if wanted.fullmatch(re.sub(r"\W", "", line.lower()))), None)


def _section_end(text: Text, start: int) -> int:
    return next((n for n, line in enumerate(text.lines) if n > start and line.startswith("## ")), len(text.lines))


def _append(text: Text, section: str, part: str) -> None:
    start = _place_of(text, 2, section)
    assert start is not None
    last = max(n for n in range(start, _section_end(text, start)) if text.lines[n].strip())
    if text.lines[last] == _NONE:
        text.splice(last, last + 1, part.split("\n"))
    else:
        continues = part.startswith("- ") and text.lines[last].startswith("- ")
        text.splice(last + 1, last + 1, [""] * (not continues) + part.split("\n"))
