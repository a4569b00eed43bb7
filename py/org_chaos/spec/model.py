"""A design as a table of atomic steps, with what must stay true of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from org_chaos.spec.expression import Assignment, Expression, assignments, condition

COLUMNS = ("actor", "step", "wait", "when", "do")


@dataclass(frozen=True)
class Row:
    actor: str = ""  # Empty for an event.
    step: str = ""
    wait: str = ""
    when: str = ""
    do: str = ""
    line: int = field(default=0, compare=False)

    @property
    def name(self) -> str:
        return self.step or self.do or f"wait for {self.wait or self.when}"

    @property
    def guards(self) -> tuple[Expression, ...]:
        return tuple(condition(text) for text in (self.wait, self.when) if text)

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        return assignments(self.do)

    @property
    def reads(self) -> frozenset[str]:
        expressions = (*self.guards, *(assignment.value for assignment in self.assignments))
        return frozenset(name for expression in expressions for name in expression.reads)

    @property
    def writes(self) -> frozenset[str]:
        return frozenset(name for assignment in self.assignments for name in assignment.names)

    def to_keys(self) -> dict[str, str]:
        return {column: text for column in COLUMNS if (text := getattr(self, column))}


@dataclass(frozen=True)
class Rule:
    kind: Literal["always", "finally"]
    name: str
    test: str
    line: int = field(default=0, compare=False)

    @property
    def reads(self) -> frozenset[str]:
        return condition(self.test).reads

    def __str__(self) -> str:
        return f"{self.kind} {self.test}" if self.name == self.test else f'"{self.name}" ({self.kind} {self.test})'


@dataclass(frozen=True)
class Model:
    rows: tuple[Row, ...]
    state: dict[str, object]
    rules: tuple[Rule, ...]
    idle: tuple[str, ...]
    max_states: int
    table: str | None = None  # None if the rows stand in the block.
    file: Path | None = field(default=None, compare=False)

    @property
    def actors(self) -> dict[str, list[Row]]:
        actors: dict[str, list[Row]] = {}
        for row in self.rows:
            if row.actor:
                actors.setdefault(row.actor, []).append(row)
        return actors

    @property
    def events(self) -> list[Row]:
        return [row for row in self.rows if not row.actor]

    @property
    def written(self) -> frozenset[str]:
        """The shared names that some row assigns."""
        return frozenset(name for row in self.rows for name in row.writes if name in self.state)

    @property
    def may_get_stuck(self) -> bool:
        return any(row.actor and row.wait and row.actor not in self.idle for row in self.rows)

    @property
    def invariants(self) -> list[str]:
        but = f" but {', '.join(self.idle)}" if self.idle else ""
        return [*map(str, self.rules), *[f"no actor{but} waits for ever"] * self.may_get_stuck]

    def to_json(self) -> dict[str, object]:
        return {"table": self.table, "rows": [row.to_keys() for row in self.rows], "invariants": self.invariants}
