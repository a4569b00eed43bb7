"""Rendering `Chaos_Report.org` from its parts, one for each project."""

import contextlib
import os
import shlex
import sys
from copy import deepcopy
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, Template
from jinja2.bccache import Bucket

from org_chaos import words
from org_chaos.checkers.registry import CHECKERS
from org_chaos.core.fix import SEVERITIES
from org_chaos.core.titles import distinct
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.faults.registry import FAULTS
from org_chaos.report import phrases, pictures, quoting
from org_chaos.report.advice import next_step
from org_chaos.report.format import (
    ProjectJson,
)
from org_chaos.report.results import Json
from org_chaos.report.saved import SIGNATURE, pack
from org_chaos.report.tables import growth_plot, growth_table, recovery_table
from org_chaos.spec.experiment import Experiment


@cache
def template() -> Template:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.bytecode_cache = _CompiledTemplates(str(Path(__file__).with_name("__pycache__")))
    filters = (
        *(quoting.inline, quoting.line_start, quoting.prose, quoting.paragraph, quoting.example, quoting.file_link),
        *(words.count, words.listing, words.duration, words.amount, words.code, words.sentence),
        *(phrases.situation, phrases.situations, phrases.caveats, phrases.why_stale),
        *(invariants, growth_table, growth_plot),
    )
    environment.filters.update({f.__name__: f for f in filters})
    environment.globals.update(growth_name=pictures.growth_name, code=words.code)
    environment.get_template("part.org.j2")
    return environment.get_template("report.org.j2")


class _CompiledTemplates(FileSystemBytecodeCache):
    """They are kept where Python keeps its own compiled code, if it may write there."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with contextlib.suppress(OSError):
                super().dump_bytecode(bucket)


def render(parts: list[ProjectJson]) -> str:
    return template().render(signature=SIGNATURE, parts=list(map(_laid_out, _told_apart(parts))), saved=pack(parts))


def _told_apart(parts: list[ProjectJson]) -> list[ProjectJson]:
    """A report joins the results of several projects and runs, whose fractures may share a title."""
    parts = deepcopy(parts)
    found = [(part, own, fracture) for part in parts for own in part["criteria"] for fracture in own["fractures"]]
    titles = distinct(
        [(fracture["title"], (part["name"], own["title"], fracture["id"])) for part, own, fracture in found]
    )
    for (_, _, fracture), title in zip(found, titles, strict=True):
        fracture["title"] = title
    return parts


def invariants(experiment: Json) -> list[str]:
    if model := experiment.get("model"):
        return list(model["invariants"])
    commands = experiment["commands"]
    if "suite" in commands:
        return ["no file that the project's code reads and changes may be left empty, missing, cut short or malformed"]
    faults = (FAULTS[kind] for kind in dict.fromkeys(experiment["faults"]) if kind in FAULTS)
    stated = [fault.own_invariant for fault in faults if fault.own_invariant]
    given = {key.name: value for key in CATALOGUE.invariant_keys if (value := experiment.get(key.name))}
    asked = {"recover": commands.get("recover"), "check": commands.get("check"), "timeout": experiment["timeout"]}
    checkers = (checker(Experiment("", (), {}, invariants=given, **asked)) for checker in CHECKERS.values())
    in_order = sorted(checkers, key=lambda checker: "run" in checker.after)  # Those about the data come first.
    return stated + [checker.promise for checker in in_order if checker.applies and checker.promise]


def _laid_out(part: ProjectJson) -> dict[str, object]:
    criteria, note = part["criteria"], os.path.normpath(os.path.join("docs", part["note"]))
    for criterion in criteria:
        criterion.setdefault("search", f"*{criterion['title']}")
    coverage = [tried for criterion in criteria for tried in criterion["coverage"]]
    fractures = [(criterion, fracture) for criterion in criteria for fracture in criterion["fractures"]]
    not_tried = [gap for criterion in criteria for gap in criterion["not_tried"]]
    ran = not coverage or any(tried.get("unit") != "state" for tried in coverage)
    others = f"other kinds of failure, such as what happens {phrases.situations(phrases.untried(part))}"
    not_tried += [others] if ran and phrases.untried(part) else []
    depth = max(
        (int(str(own.get("depth", 1))) for criterion in criteria for own in criterion["experiments"]), default=1
    )
    more_faults = f"more than {depth} failures in one run" if depth > 1 else "two failures in one run"
    held = [criterion for criterion in criteria if criterion["verdict"] == "held"]
    steps = [next_step(part, note, words.code), *(f"{words.sentence(phrases.stray(n))}." for n in part["strays"])]
    if any(criterion["stale"] for criterion in criteria):
        steps.append(
            f"To repeat only what is stale, run: {words.code(f'org-chaos actuate {shlex.quote(note)} --changed')}"
        )
    return {**part} | {
        "fractures": sorted(fractures, key=lambda pair: SEVERITIES.index(pair[1]["severity"])),
        "held": [criterion for criterion in held if not criterion["stale"]],
        "lapsed": [criterion for criterion in held if criterion["stale"]],
        "inconclusive": [criterion for criterion in criteria if criterion["verdict"] == "inconclusive"],
        "next_steps": list(filter(None, steps)),
        "offered": [criterion for criterion in criteria if "drafts" in criterion],
        "timed": recovery_table(part),
        "recovery_picture": pictures.recovery_name(part),
        "grown": [criterion for criterion in criteria if criterion.get("growth")],
        "not_tried": [*dict.fromkeys(not_tried), *[more_faults] * ran],
        "only_models": not ran,
    }
