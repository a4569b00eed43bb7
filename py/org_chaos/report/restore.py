"""A verdict from its JSON, to be used again."""

from dataclasses import fields
from typing import cast

from org_chaos.core.curve import Curve
from org_chaos.core.fix import Fix
from org_chaos.core.verdict import Coverage, Evidence, Fracture, Fractured, Held, Inconclusive, SourceLine, Verdict
from org_chaos.report.format import CoverageJson, VerdictJson
from org_chaos.report.results import Json


def verdict_from(saved: VerdictJson) -> Verdict:
    """The inverse of `verdict_json`."""
    evidence = Evidence(
        tuple(map(_coverage, saved["coverage"])),
        tuple(saved["basis"]),
        tuple(saved["check_accepts"]),
        tuple(saved["not_tried"]),
        tuple(tuple(_curve(cast(Json, curve)) for curve in curves) for curves in saved["growth"]),
        tuple(saved["warnings"]),
    )
    if saved["fractures"]:
        return Fractured(tuple(_fracture(cast(Json, fracture)) for fracture in saved["fractures"]), evidence)
    return Held(evidence) if saved["verdict"] == Held.name else Inconclusive(saved["reason"] or "", evidence)


def _coverage(saved: CoverageJson) -> Coverage:
    times = saved["recovery"]
    recoveries = (times["median"], times["median"], times["worst"]) if times else ()
    return Coverage(saved["fault"], saved["points"], saved["trials"], saved["survived"], recoveries, saved["unit"])


def _curve(saved: Json) -> Curve:
    return Curve(**_frozen({name: saved[name] for name in Curve._fields}))


def _fracture(saved: Json) -> Fracture:
    known = _frozen({field.name: saved[field.name] for field in fields(Fracture) if field.name in saved})
    fix, source = saved["fix"], saved["source"]
    known.update(fix=fix and Fix(**fix), source=source and SourceLine(**source))
    return Fracture(**known)


def _frozen(saved: Json) -> Json:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
