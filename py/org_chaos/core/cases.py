"""The plans that are worth trying, with what the engine must know to choose among them."""

from collections.abc import Mapping
from typing import NamedTuple

from org_chaos.core.plan import Plan

Pin = Mapping[str, object]
"""The settings that narrow a fault to one case, in a replay block. None takes a setting away."""


class Likeness(NamedTuple):
    """Cases with the same one are turns of one loop. All empty where that cannot be told."""

    kind: str = ""  # Of the call or request.
    way: str = ""  # In which it is struck.
    site: str = ""


class Case(NamedTuple):
    plan: Plan
    point: int = 1  # From 1: what `at` pins, and `sample` counts.
    pins: tuple[Pin, ...] = ({},)  # One for each injection, or one for the workload.
    state: bytes = b""  # Cases with the same one end alike. Empty if that cannot be told beforehand.
    is_last: bool = False  # No fault is to follow it, whatever the `depth`.
    likeness: Likeness = Likeness()
    twin: Plan | None = None  # One that differs only in what becomes of the calls after the last strike.


class Allowance(NamedTuple):
    """The first cases are all tried, and further ones while there is time."""

    cases: int
    seconds: float


class Sweep(NamedTuple):
    cases: list[Case]  # Earliest first.
    points: int
    gaps: tuple[str, ...] = ()  # What these cases do not cover.
    doubt: str = ""  # Why they cannot show that it holds.
    grows: bool = False  # Its trials lead to further cases.
    is_chosen: bool = False  # `sample` must not thin the cases out.
    is_sample: bool = False
    allowance: Allowance | None = None
    is_rebuilt: bool = False  # Its cases need no run of their own.


class Leads(NamedTuple):
    """Further cases that a trial suggests. They add nothing if one of the same likeness came at no higher cost."""

    cases: tuple[Case, ...]
    likeness: bytes
    cost: int
