"""What a run found. `to_json` is the public format, and all that the report is made from."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from org_chaos.core.curve import Curve
from org_chaos.core.titles import distinct
from org_chaos.core.verdict import Fracture, Fractured, Inconclusive, Verdict
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import Problem
from org_chaos.report.format import (
    Change,
    CriterionJson,
    CurveJson,
    FractureJson,
    ProjectJson,
    RestsOnJson,
    ResultsJson,
    VerdictJson,
)
from org_chaos.report.phrases import stray
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.project import Criterion, Project

if TYPE_CHECKING:
    from org_chaos.core.draft import Draft, Offer

FORMAT = 1
Json = dict[str, Any]

FINE, FRACTURE, WRONG, UNDECIDED = 0, 1, 2, 3


@dataclass
class CriterionResult:
    criterion: Criterion
    verdict: Verdict | None = None  # None if it was not run.
    marked: str | None = None  # The keyword that the run gave its heading.
    seconds: float = 0.0
    offer: "Offer | None" = None  # None if no draft was looked for.
    written: "Draft | None" = None  # The one that was added to the note.
    of_experiments: list[Verdict] = field(default_factory=list)
    is_unfinished: bool = False  # It has only the fractures that were found before an interruption.
    leaves_last_result: bool = False  # In the report and the note, since the budget had no time for a verdict.
    rests_on: RestsOnJson | None = None
    record: object = None  # The rest of that, which holds only on this machine.
    reused: CriterionJson | None = None  # The earlier result that stands in for a run.
    last_verdict: str | None = None  # In a scan.
    changes: list[Change] = field(default_factory=list)  # That make its verdict, or the last one, stale.

    @property
    def fractures(self) -> tuple[Fracture, ...]:
        return self.verdict.fractures if isinstance(self.verdict, Fractured) else ()

    def to_json(self) -> CriterionJson:
        criterion = self.criterion
        known: Json = {
            "title": criterion.title,
            "line": criterion.line,
            "keyword": self.marked or criterion.keyword,
            "experiments": [experiment_json(experiment) for experiment in criterion.experiments],
            "stale": bool(self.changes),
            "changes": self.changes,
        }
        known |= {"reused": bool(self.reused)} if self.verdict else {"last_verdict": self.last_verdict}
        if rests_on := self.reused["rests_on"] if self.reused else self.rests_on:
            known["rests_on"] = rests_on
        if self.offer:
            known["drafts"] = [draft._asdict() | {"written": draft is self.written} for draft in self.offer.drafts]
            known["draft_remarks"] = list(self.offer.remarks)
        return cast(CriterionJson, {**known, **(verdict_json(self.verdict) if self.verdict else {})})


@dataclass
class ProjectResult:
    project: Project
    criteria: list[CriterionResult]
    failure: str | None = None  # Why its tests, or the lab, kept it from being tested.
    test_output: str = ""
    report: Path | None = None
    confinement: str | None = None
    notices: list[str] = field(default_factory=list)
    left_out: int = 0  # Criteria, because they held last time.
    tests_passed_on: str | None = None  # The fingerprint of the whole project then.

    @property
    def has_run(self) -> bool:
        return any(chosen.of_experiments or chosen.is_unfinished for chosen in self.criteria)

    @property
    def all_notices(self) -> list[str]:
        return [*map(stray, self.project.strays), *self.notices]

    def take_from_report(self, part: ProjectJson) -> None:
        """What is known only once the note has its final lines, and the files have been looked at again."""
        saved = {(criterion["title"], criterion["occurrence"]): criterion for criterion in part["criteria"]}
        self.project = replace(self.project, strays=tuple(part["strays"]))
        for chosen in self.criteria:
            if chosen.verdict and not chosen.leaves_last_result and (own := saved.get(chosen.criterion.identity)):
                chosen.changes = own["changes"]
                for fracture, located in zip(chosen.fractures, own["fractures"], strict=False):
                    if fracture.source and located["source"]:
                        fracture.source.note_line = located["source"].get("note_line")

    @property
    def reason(self) -> str | None:
        return self.project.reason or self.failure

    def tell_fractures_apart(self) -> None:
        """Those of one criterion differ already."""
        found = [
            (each.title, [chosen.criterion.title, each.id]) for chosen in self.criteria for each in chosen.fractures
        ]
        titles = iter(distinct(found))
        for chosen in self.criteria:
            if isinstance(chosen.verdict, Fractured):
                fractures = tuple(replace(fracture, title=next(titles)) for fracture in chosen.fractures)
                chosen.verdict = replace(chosen.verdict, fractures=fractures)

    def to_json(self) -> ProjectJson:
        project = self.project
        return {
            "name": project.name,
            "note": str(project.note),
            "line": project.line or 1,
            "path": str(project.path) if project.path else None,
            "ready": self.reason is None,
            "reason": self.reason,
            "test": project.test,
            "report": str(self.report) if self.report else None,
            "confinement": self.confinement,
            "notices": self.all_notices,
            "strays": list(project.strays),
            "criteria": [criterion.to_json() for criterion in self.criteria],
        }


@dataclass
class Results:
    projects: list[ProjectResult]
    problems: tuple[Problem, ...] = ()
    tested: bool = True  # False for a scan or a dry run.
    strict: bool = False

    @property
    def exit_status(self) -> int:
        if self.problems or not self.tested:
            return WRONG if self.problems else FINE
        names = {c.verdict.name for project in self.projects for c in project.criteria if c.verdict}
        names |= {"held" for project in self.projects if project.left_out}
        names |= {"untested" for project in self.projects if project.project.strays}
        status = _status(names, self.strict)
        return UNDECIDED if status == FINE and any(project.failure for project in self.projects) else status

    def to_json(self) -> ResultsJson:
        projects = [project.to_json() for project in self.projects]
        if self.tested:
            for criterion in (criterion for project in projects for criterion in project["criteria"]):
                if "verdict" not in criterion:
                    criterion.update({"verdict": None, "reason": None, "points": 0, "trials": 0, "fractures": []})
                    criterion["reused"] = False
        return {"format": FORMAT, "projects": projects, "problems": [str(problem) for problem in self.problems]}


def exit_status(verdicts: list[Verdict], strict: bool = False) -> int:
    return _status({verdict.name for verdict in verdicts}, strict)


def _status(names: set[str], strict: bool) -> int:
    if "fractured" in names:
        return FRACTURE
    return UNDECIDED if "inconclusive" in names or "held" not in names or (strict and "untested" in names) else FINE


def experiment_json(experiment: Experiment) -> Json:
    stated = {key.name: experiment.invariants.get(key.name, key.default) for key in CATALOGUE.invariant_keys}
    return {
        "line": experiment.line,
        "faults": [fault.kind for fault in experiment.faults],
        "commands": experiment.commands,
        **{name: list(value) if isinstance(value, tuple) else value for name, value in stated.items()},
        "depth": experiment.depth,
        "timeout": experiment.timeout,
        "model": experiment.model and experiment.model.to_json(),
    }


def verdict_json(verdict: Verdict) -> VerdictJson:
    evidence = verdict.evidence
    return {
        "verdict": verdict.name,
        "reason": verdict.reason if isinstance(verdict, Inconclusive) else None,
        "points": evidence.points,
        "trials": evidence.trials,
        "fractures": [_fracture_json(f) for f in verdict.fractures] if isinstance(verdict, Fractured) else [],
        "coverage": [
            {
                "fault": c.fault,
                "points": c.points,
                "trials": c.trials,
                "survived": c.survived,
                "unit": c.unit,
                "recovery": _spread(c.recoveries),
            }
            for c in evidence.coverage
        ],
        "basis": list(evidence.basis),
        "check_accepts": list(evidence.blind_spots),
        "not_tried": list(evidence.gaps),
        "warnings": list(evidence.warnings),
        "growth": [list(map(_curve_json, curves)) for curves in evidence.growth],
    }


def _curve_json(curve: Curve) -> CurveJson:
    fitted = {"exponent": curve.exponent, "at_10_times": curve.projected(10), "at_100_times": curve.projected(100)}
    return cast(CurveJson, curve._asdict() | {"sizes": list(curve.sizes), "costs": list(curve.costs)} | fitted)


def _fracture_json(fracture: Fracture) -> FractureJson:
    lists = {"trace": list(fracture.trace), "also_under": list(fracture.also_under), "columns": list(fracture.columns)}
    lists["names"] = list(fracture.names)
    return cast(FractureJson, asdict(fracture) | lists | {"fix": fracture.fix and fracture.fix._asdict()})


def _spread(seconds: tuple[float, ...]) -> dict[str, float] | None:
    return (
        {"median": round(sorted(seconds)[len(seconds) // 2], 4), "worst": round(max(seconds), 4)} if seconds else None
    )
