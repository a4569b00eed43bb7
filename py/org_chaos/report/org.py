"""Rendering `Chaos_Report.org` from its parts, one for each project."""

import contextlib
import os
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
from org_chaos.report import pictures, quoting
from org_chaos.report.advice import next_step
from org_chaos.report.format import (
    ProjectJson,
)
from org_chaos.report.results import Json
from org_chaos.report.saved import SIGNATURE, pack
from org_chaos.report.tables import growth_table, recovery_table
from org_chaos.report.text import margin
from org_chaos.spec.experiment import Experiment


@cache
def template() -> Template:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.bytecode_cache = _CompiledTemplates(str(Path(__file__).with_name("__pycache__")))
    filters = (quoting.inline, quoting.line_start, quoting.example, quoting.file_link, invariants, growth_table)
    phrases = (words.count, words.listing, words.duration, words.amount)
    environment.filters.update({f.__name__: f for f in (*filters, *phrases, margin)})
    environment.globals.update(growth_name=pictures.growth_name)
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
    criteria = part["criteria"]
    coverage = [tried for criterion in criteria for tried in criterion["coverage"]]
    fractures = [(criterion, fracture) for criterion in criteria for fracture in criterion["fractures"]]
    unused = [kind for kind in FAULTS if kind != "none" and all(tried["fault"] != kind for tried in coverage)]
    not_tried = [gap for criterion in criteria for gap in criterion["not_tried"]]
    ran = not coverage or any(tried.get("unit") != "state" for tried in coverage)
    not_tried += [f"the faults {words.listing(unused, 40)}"] if unused and ran else []
    depth = max(
        (int(str(own.get("depth", 1))) for criterion in criteria for own in criterion["experiments"]), default=1
    )
    more_faults = f"more than {depth} faults in one trial" if depth > 1 else "two faults at once"
    return {**part} | {
        "fractures": sorted(fractures, key=lambda pair: SEVERITIES.index(pair[1]["severity"])),
        "held": [criterion for criterion in criteria if criterion["verdict"] == "held"],
        "inconclusive": [criterion for criterion in criteria if criterion["verdict"] == "inconclusive"],
        "next_step": next_step(part, os.path.normpath(os.path.join("docs", part["note"]))),
        "offered": [criterion for criterion in criteria if "drafts" in criterion],
        "survived": any(tried["survived"] for tried in coverage),
        "timed": recovery_table(part),
        "recovery_picture": pictures.recovery_name(part),
        "grown": [criterion for criterion in criteria if criterion.get("growth")],
        "not_tried": [*dict.fromkeys(not_tried), *[more_faults] * ran],
        "only_models": not ran,
    }
