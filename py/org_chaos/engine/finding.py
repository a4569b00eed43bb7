"""A violation that has happened again, with its cause and its trace."""

from typing import NamedTuple

from org_chaos.core.cases import Case
from org_chaos.core.curve import Curve
from org_chaos.core.trial import Violation
from org_chaos.diagnosis.failure import Hypothesis

REPLAYS = 3
REPLAYS_IN_ANY_ORDER = 40  # A replay in another order than the trial's is another trial, and may rightly pass.


class Finding(NamedTuple):
    case: Case
    hypothesis: Hypothesis
    violation: Violation
    title: str
    trace: tuple[str, ...]
    difference: str
    aftermath: str
    source: tuple[str, int] | None
    curves: tuple[Curve, ...]
    site: str = ""  # In a suite, this makes it one fracture, and not its cause.
    test: str = ""
    is_alone: bool = False  # That test shows it without the others.
    columns: tuple[int, ...] = ()
    timeline: str = ""
    faults: tuple[int, ...] = ()  # Their places in the experiment, if its plan does not tell.
