"""Verdicts. A fracture cannot exist without its trace and replay, nor an inconclusive result without its reason."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from org_chaos.core.curve import Curve
from org_chaos.core.fix import SEVERITIES, Fix, Severity
from org_chaos.core.titles import distinct


@dataclass
class SourceLine:
    file: str  # From the project folder, or in full if it lies elsewhere.
    line: int
    note_line: int | None = None  # Filled in when the note has its final lines.
    text: str = ""  # As it was tested. It finds the line again in a file that has been edited.


@dataclass(frozen=True)
class Fracture:
    id: str
    fault: str
    cause: str
    severity: Severity
    title: str
    explanation: str
    trace: tuple[str, ...]
    observed: str
    fix: Fix | None  # None for a pattern that is not known.
    replay: str  # The TOML of a block that repeats it.
    printed: str = ""  # By the command that showed the breach.
    difference: str = ""
    aftermath: str = ""
    source: SourceLine | None = None
    failed_trials: int = 1
    also_under: tuple[str, ...] = ()  # Other faults that break it for the same cause.
    test: str | None = None  # Of a suite: the one that shows it.
    columns: tuple[int, ...] = ()  # Of the first lines of the trace, from 0: each copy has its own.
    names: tuple[str, ...] = ()  # Of the files at fault and of the services, which a report sets off as code.
    timeline: str = ""  # A drawing in fixed-width text, where that reads faster than the trace.

    def __post_init__(self) -> None:
        if not self.trace or not self.replay:
            raise ValueError("a fracture needs its trace and its replay")

    @property
    def marks(self) -> tuple[str, ...]:
        """What may tell it from another with its title."""
        return self.cause, f"{self.source.file}:{self.source.line}" if self.source else "", self.test or "", self.id


class Coverage(NamedTuple):
    """What one fault of one experiment really did."""

    fault: str
    points: int
    trials: int
    survived: int
    recoveries: tuple[float, ...] = ()  # Seconds to a passing check, in the trials that survived.
    unit: str = "trial"  # Or "state", of a model.


@dataclass(frozen=True)
class Evidence:
    coverage: tuple[Coverage, ...] = ()
    basis: tuple[str, ...] = ()  # "sample", "trusted check": what a DONE rests on, short of the whole truth.
    blind_spots: tuple[str, ...] = ()  # Plainly wrong states that a check accepts.
    gaps: tuple[str, ...] = ()  # What was not tried.
    growth: tuple[tuple[Curve, ...], ...] = ()  # For each measurement, a curve for each resource.
    warnings: tuple[str, ...] = ()  # What is likely a mistake in an experiment, but changes no verdict.
    is_cut_short: bool = False  # By a budget or an interruption.

    @property
    def points(self) -> int:
        return sum(fault.points for fault in self.coverage)

    @property
    def trials(self) -> int:
        return sum(fault.trials for fault in self.coverage)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.coverage + other.coverage,
            tuple(dict.fromkeys(self.basis + other.basis)),
            tuple(dict.fromkeys(self.blind_spots + other.blind_spots)),
            tuple(dict.fromkeys(self.gaps + other.gaps)),
            self.growth + other.growth,
            tuple(dict.fromkeys(self.warnings + other.warnings)),
            self.is_cut_short or other.is_cut_short,
        )


@dataclass(frozen=True)
class Held:
    name: ClassVar[str] = "held"
    evidence: Evidence

    def __post_init__(self) -> None:
        if not self.evidence.trials:
            raise ValueError("nothing holds without a trial")


@dataclass(frozen=True)
class Fractured:
    name: ClassVar[str] = "fractured"
    fractures: tuple[Fracture, ...]  # Worst first.
    evidence: Evidence

    def __post_init__(self) -> None:
        if not self.fractures:
            raise ValueError("a fractured verdict needs a fracture")


@dataclass(frozen=True)
class Inconclusive:
    name: ClassVar[str] = "inconclusive"
    reason: str
    evidence: Evidence = Evidence()
    system_only: bool = False  # On another machine it might hold.


@dataclass(frozen=True)
class Untested:
    name: ClassVar[str] = "untested"
    evidence: Evidence = Evidence()


Verdict = Held | Fractured | Inconclusive | Untested


def told_apart(fractures: Sequence[Fracture]) -> tuple[Fracture, ...]:
    titles = distinct([(fracture.title, fracture.marks) for fracture in fractures])
    return tuple(replace(fracture, title=title) for fracture, title in zip(fractures, titles, strict=True))


def worst_first(fractures: Iterable[Fracture]) -> tuple[Fracture, ...]:
    return tuple(sorted(fractures, key=lambda fracture: SEVERITIES.index(fracture.severity)))


def worst(verdicts: list[Verdict]) -> Verdict:
    """A criterion's verdict, from those of its experiments."""
    evidence = sum((verdict.evidence for verdict in verdicts), Evidence())
    if fractures := [fracture for v in verdicts if isinstance(v, Fractured) for fracture in v.fractures]:
        return Fractured(told_apart(worst_first(fractures)), evidence)
    if doubts := [verdict for verdict in verdicts if isinstance(verdict, Inconclusive)]:
        reason = "; ".join(dict.fromkeys(doubt.reason for doubt in doubts))
        return Inconclusive(reason, evidence, all(doubt.system_only for doubt in doubts))
    return Held(evidence) if verdicts else Untested()
