"""Projects and their criteria."""

from dataclasses import dataclass
from pathlib import Path

from org_chaos.errors import Problem
from org_chaos.spec.experiment import Experiment


@dataclass(frozen=True)
class Criterion:
    title: str
    line: int
    keyword: str  # Empty for the one that a project without experiments is given. Its line is the project's.
    experiments: tuple[Experiment, ...]
    occurrence: int = 0  # How many earlier criteria of the project have this title.
    strays: tuple[str, ...] = ()  # Why blocks that look like its experiments are none.

    @property
    def identity(self) -> tuple[str, int]:
        """The same however the lines around it move."""
        return self.title, self.occurrence


@dataclass(frozen=True)
class Project:
    name: str
    note: Path
    line: int  # 0 if the whole file is the project.
    path: Path | None
    waiting: str | None  # Why its BUILD mark says that it is not ready.
    test: str | None
    exclude: tuple[str, ...]
    criteria: tuple[Criterion, ...]
    problems: tuple[Problem, ...]
    strays: tuple[int, ...] = ()  # The lines of the blocks in or after it that nothing would ever run.

    @property
    def reason(self) -> str | None:
        """Why the project is not ready, if it is not."""
        return self.waiting or (str(self.problems[0]) if self.problems else None)

    @property
    def ready(self) -> bool:
        return self.reason is None

    def name_of(self, criterion: Criterion, number: int) -> str:
        """Of one of its experiments. The ids of fractures are made from it."""
        return f"{self.name} {criterion.identity} {number}"
