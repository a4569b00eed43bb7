"""Rendering `Chaos_Report.org` from its parts, one for each project."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from org_chaos import words
from org_chaos.faults.registry import FAULTS
from org_chaos.judge.verdict import SEVERITIES
from org_chaos.report import quoting
from org_chaos.report.results import Json
from org_chaos.report.saved import SIGNATURE, pack

if TYPE_CHECKING:
    from jinja2 import Template


@cache
def template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    filters = (quoting.inline, quoting.line_start, quoting.example, quoting.file_link, invariants)
    environment.filters.update({f.__name__: f for f in (*filters, words.count, words.listing, words.duration)})
    return environment.get_template("report.org.j2")


def render(parts: list[Json]) -> str:
    return template().render(signature=SIGNATURE, parts=list(map(_laid_out, parts)), saved=pack(parts))


def invariants(experiment: Json) -> list[str]:
    if model := experiment.get("model"):
        return list(model["invariants"])
    commands, stated = experiment["commands"], []
    if "none" in experiment["faults"]:
        stated.append("`run` must succeed")
    if "recover" in commands:
        stated.append("`recover` must succeed")
    if names := experiment["atomic"]:
        stated.append(f"{words.listing(names)} must {'' if len(names) == 1 else 'all '}be as before or as after")
    if "check" in commands:
        stated.append(f'the check "{words.clip(commands["check"], 100)}" must pass')
    elif not names:
        stated.append("no file that had content may be left empty or missing")
    if experiment["blame"]:
        stated.append(f"a failure must print /{experiment['blame']}/")
    if experiment["timeout"]:
        stated.append(f"no command may take more than {words.duration(experiment['timeout'])}")
    return stated


def _laid_out(part: Json) -> Json:
    criteria = part["criteria"]
    coverage = [tried for criterion in criteria for tried in criterion["coverage"]]
    fractures = [(criterion, fracture) for criterion in criteria for fracture in criterion["fractures"]]
    unused = [kind for kind in FAULTS if kind != "none" and all(tried["fault"] != kind for tried in coverage)]
    not_tried = [gap for criterion in criteria for gap in criterion["not_tried"]]
    not_tried += [f"the faults {words.listing(unused, 40)}"] if unused else []
    return part | {
        "fractures": sorted(fractures, key=lambda pair: SEVERITIES.index(pair[1]["severity"])),
        "held": [criterion for criterion in criteria if criterion["verdict"] == "held"],
        "inconclusive": [criterion for criterion in criteria if criterion["verdict"] == "inconclusive"],
        "survived": any(tried["survived"] for tried in coverage),
        "timed": any(tried["recovery"] for tried in coverage),
        "not_tried": [*dict.fromkeys(not_tried), "two faults at once"],
    }
