"""Experiments that are proposed for a criterion, and what they are made from."""

from typing import Literal, NamedTuple

Source = Literal["tests", "run", "llm"]
Control = Literal["passed", "not run", "incomplete"]
"""`not run`: it is not offered yet. `incomplete`: it lacks what only the user knows."""


class SeenTest(NamedTuple):
    """A test that passed, and in which the project's code changed data."""

    name: str  # Empty if the suite does not name its tests.
    entries: tuple[str, ...]
    data: tuple[str, ...]
    sources: tuple[str, ...]


class Draft(NamedTuple):
    toml: str
    source: Source
    why: str
    control: Control = "not run"

    @property
    def lines(self) -> list[str]:
        """In Org. One that cannot run yet is a comment."""
        margin = "# " * (self.control == "incomplete")
        return [(margin + line).rstrip() for line in ("#+begin_src chaos", *self.toml.split("\n"), "#+end_src")]


class Offer(NamedTuple):
    drafts: tuple[Draft, ...] = ()  # The best first.
    remarks: tuple[str, ...] = ()  # Why there are no others.

    def plus(self, other: "Offer") -> "Offer":
        return Offer(self.drafts + other.drafts, self.remarks + other.remarks)
