"""The shape of the results as JSON. It is public, and old reports carry it, so keys are only ever added."""

from typing import Any, Literal, NotRequired, TypedDict

from org_chaos.core.fix import Severity

Change = tuple[Literal["block", "file", "folder", "program", "variable", "revision", "unknown"], str]
"""What has made a result stale, and its name."""


class CoverageJson(TypedDict):
    fault: str
    points: int
    trials: int
    survived: int
    unit: str
    recovery: dict[str, float] | None  # `median` and `worst`, in seconds.


class CurveJson(TypedDict):
    resource: str
    unit: str
    sizes: list[int]
    costs: list[float]
    start_up: float
    start_up_size: int
    noise: float
    exponent: float | None
    at_10_times: float | None
    at_100_times: float | None


class SourceJson(TypedDict):
    file: str
    line: int
    note_line: NotRequired[int | None]
    text: str


class RestsOnJson(TypedDict):
    blocks: str  # A digest.
    files: dict[str, str]  # The project's own, each with a digest of its content. A folder ends in "/".
    and_others: NotRequired[bool]


class FractureJson(TypedDict):
    """It has every field of a `Fracture`. These are the ones that code reads back; templates read the rest."""

    id: str
    fault: str
    severity: Severity
    title: str
    explanation: str
    source: SourceJson | None


class VerdictJson(TypedDict, total=False):
    """Empty in a scan."""

    verdict: str | None
    reason: str | None
    points: int
    trials: int
    fractures: list[FractureJson]
    coverage: list[CoverageJson]
    basis: list[str]
    check_accepts: list[str]
    not_tried: list[str]
    warnings: list[str]
    growth: list[list[CurveJson]]


class DraftJson(TypedDict):
    toml: str
    source: str
    why: str
    control: str
    written: bool


class CriterionJson(VerdictJson):
    title: str
    line: int
    keyword: str
    experiments: list[dict[str, Any]]
    stale: bool  # Its result is about files, or a block, that have changed since.
    changes: list[Change]
    reused: NotRequired[bool]  # Unless nothing was to be run.
    last_verdict: NotRequired[str | None]  # If nothing was.
    rests_on: NotRequired[RestsOnJson]
    search: NotRequired[str]  # In a report: how a link finds its heading.
    drafts: NotRequired[list[DraftJson]]  # With `draft_remarks`, where drafts were looked for.
    draft_remarks: NotRequired[list[str]]
    occurrence: NotRequired[int]  # In a report: how many earlier criteria have the same title.


class ProjectJson(TypedDict):
    """Also a part of a report, whose paths then start from the report's folder."""

    name: str
    note: str
    line: int
    path: str | None
    ready: bool
    reason: str | None
    test: str | None
    report: str | None
    confinement: str | None
    notices: list[str]
    strays: list[int]  # The lines of the note's blocks that belong to no criterion.
    criteria: list[CriterionJson]
    exclude: NotRequired[str]  # In a report.
    untested: NotRequired[int]  # In a report: the criteria without an experiment, even those that no run has chosen.
    not_run: NotRequired[int]  # In a report: the criteria whose experiments no run has chosen.


class ResultsJson(TypedDict):
    format: int
    projects: list[ProjectJson]
    problems: list[str]
