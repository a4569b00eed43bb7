"""The results that a report carries inside it, so that a later run can keep those that it does not repeat.

They are JSON in fixed-width lines, without line numbers or empty values, so that a diff shows only what was found.
"""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import cast

from org_chaos.core.fix import SEVERITIES
from org_chaos.errors import NoteError, Problem
from org_chaos.org.text import Text
from org_chaos.report.format import ProjectJson, VerdictJson
from org_chaos.report.restore import verdict_from
from org_chaos.report.results import FORMAT, Json

SIGNATURE = f"# Written by org-chaos, report format {FORMAT}. The next run replaces this file."

_SIGNED = re.compile(r"# Written by org-chaos, report format (\d+)\.")
_DRAWER = re.compile(r"^[ \t]*:CHAOS_RESULTS:\s*^(.*?)^[ \t]*:END:", re.MULTILINE | re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# What Org or Emacs would act on even there, and what cannot be seen.
_ACTIVE = re.compile(r"(?<=\[)\[|(?<=local) (?=variables:)|(?<=-\*)-|[^ -~]", re.IGNORECASE)
_WIDTH = 110

_PART: Json = {"path": "..", "ready": True, "test": None, "confinement": None, "exclude": "", "strays": []}
_CRITERION: Json = {
    **{name: [] for name in ("experiments", "fractures", "coverage", "basis", "check_accepts", "not_tried")},
    "warnings": [],
    "growth": [],
    "reason": None,
    "points": 0,
    "trials": 0,
    "occurrence": 0,
    "stale": False,
    "changes": [],
}
_EXPERIMENT: Json = {"commands": {}, "depth": 1, "timeout": None, "model": None}
_COVERAGE: Json = {"unit": "trial", "recovery": None}
_FRACTURE: Json = {
    **dict.fromkeys(("printed", "difference", "aftermath", "timeline"), ""),
    "fix": None,
    "source": None,
    "test": None,
    "also_under": [],
    "columns": [],
    "names": [],
    "failed_trials": 1,
}
_SOURCE: Json = {"text": ""}
_DERIVED = {"line", "search", "keyword", "reused", "notices", "report", "strays"}


def pack(parts: list[ProjectJson]) -> str:
    lean = deepcopy(cast(list[Json], parts))
    for table, defaults in _tables(lean):
        for name, value in list(table.items()):
            is_derived = name == "note_line" if defaults is _SOURCE else name in _DERIVED
            if is_derived or value == defaults.get(name):
                del table[name]
    text = _STRING.sub(lambda found: _ACTIVE.sub(_escaped, found[0]), _dumped(lean, ""))
    return "\n".join(f": {line}" for line in text.split("\n"))


def saved_parts(report: Path) -> list[ProjectJson]:
    """Raises `NoteError` if the file is not ours to replace."""
    if not report.exists():
        return []
    lines = Text.read(report).lines
    signature = next(filter(None, map(_SIGNED.match, lines[:20])), None)
    if not signature:
        raise NoteError(Problem("org-chaos did not write this file, and will not overwrite it; move it away", report))
    if int(signature[1]) > FORMAT:
        raise NoteError(Problem("a newer org-chaos wrote this report; upgrade, or move the file away", report))
    drawer = _DRAWER.search("\n".join(lines))
    try:
        parts = _loaded(drawer[1]) if drawer else []
        for table, defaults in _tables(parts):
            table.update(deepcopy(defaults) | table)
        for part in parts:
            part["criteria"] = list(filter(_is_whole, part["criteria"]))
        return cast(list[ProjectJson], [part for part in parts if part["name"] is not None and part["note"]])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []  # A merge has damaged them. They come back as each criterion is run again.


def _is_whole(criterion: Json) -> bool:
    """One that an edit has damaged is dropped, and comes back when it is run again."""
    try:
        if criterion["verdict"] != "untested":
            verdict_from(cast(VerdictJson, criterion))
        rests_on = criterion.get("rests_on", {"blocks": "", "files": {}})
        are_named = all(each["severity"] in SEVERITIES for each in criterion["fractures"])
        has_faults = all(isinstance(each["faults"], list) for each in criterion["experiments"])
        return are_named and has_faults and isinstance(rests_on["blocks"], str) and isinstance(rests_on["files"], dict)
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def _loaded(text: str) -> list[Json]:
    if text.lstrip().startswith(":"):
        return list(json.loads(re.sub(r"^[ \t]*:", "", text, flags=re.MULTILINE)))
    import base64  # The first release compressed them.
    import zlib

    try:
        return list(json.loads(zlib.decompress(base64.b64decode(text))))
    except zlib.error as error:
        raise ValueError from error


def _tables(parts: list[Json]) -> list[tuple[Json, Json]]:
    """Each object in them, with the values that go without saying."""
    criteria = [criterion for part in parts for criterion in part["criteria"] if criterion["title"] is not None]
    fractures = [fracture for criterion in criteria for fracture in criterion.get("fractures", ())]
    return [
        *((part, _PART) for part in parts),
        *((criterion, _CRITERION) for criterion in criteria),
        *((each, _EXPERIMENT) for criterion in criteria for each in criterion.get("experiments", ())),
        *((each, _COVERAGE) for criterion in criteria for each in criterion.get("coverage", ())),
        *((fracture, _FRACTURE) for fracture in fractures),
        *((fracture["source"], _SOURCE) for fracture in fractures if fracture.get("source")),
    ]


def _dumped(value: object, margin: str) -> str:
    """Only what is too long for a line is spread over several."""
    line, inner = json.dumps(value, ensure_ascii=False, sort_keys=True), margin + " "
    if len(margin) + len(line) <= _WIDTH or not isinstance(value, dict | list | tuple):
        return line
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: (name not in ("name", "title", "verdict"), name))
        items = [f"{_dumped(name, '')}: {_dumped(value[name], inner)}" for name in names]
    else:
        items = [_dumped(item, inner) for item in value]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + line[-1]


def _escaped(found: re.Match[str]) -> str:
    if found[0].isascii():
        return f"\\u{ord(found[0]):04x}"
    return found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1]
