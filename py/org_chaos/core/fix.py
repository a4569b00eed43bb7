"""How bad a fracture is, and the change of shape that removes it."""

from typing import Literal, NamedTuple

Severity = Literal["critical", "major", "minor"]
SEVERITIES: tuple[Severity, ...] = ("critical", "major", "minor")


class Fix(NamedTuple):
    current: str
    required: str
