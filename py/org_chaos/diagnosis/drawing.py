"""Three small diagrams in fixed-width text. Distances show order only, so one story is always drawn alike."""

from collections.abc import Sequence
from typing import NamedTuple

WIDTH = 100
_STEP = 3  # Columns between two moments.


class Bar(NamedTuple):
    label: str
    begin: int
    end: int | None  # None if it goes on. One that ends where it begins is an instant.
    stroke: str = "-"


class Arrow(NamedTuple):
    label: str
    is_reply: bool = False
    arrives: bool = True
    remark: str = ""


def bars(rows: Sequence[Bar]) -> str:
    """A row for each, with time going to the right."""
    moments = sorted({moment for row in rows for moment in (row.begin, row.end) if moment is not None})
    column, edge = {moment: _STEP * rank for rank, moment in enumerate(moments)}, _STEP * len(moments)

    def drawn(row: Bar) -> str:
        begin, end = column[row.begin], edge if row.end is None else column[row.end]
        shape = "*" if begin == end else "|" + row.stroke * (end - begin - 1) + (">" if row.end is None else "|")
        return f"{' ' * begin + shape:<{edge + 1}}  {row.label}"

    return _fitting([drawn(row) for row in rows])


def lanes(steps: Sequence[tuple[str, str]]) -> str:
    """A row for each actor, and a column for each of the steps, which are an actor and a label."""
    actors = sorted({actor for actor, _ in steps})

    def drawn(actor: str) -> str:
        cells = (f"[{label}]" if own == actor else "-" * (len(label) + 2) for own, label in steps)
        return f"{actor:<{max(map(len, actors))}}  -{'-'.join(cells)}->"

    return _fitting(list(map(drawn, actors)))


def arrows(client: str, service: str, rows: Sequence[Arrow]) -> str:
    """A sequence diagram, with time going down."""
    span = max(len(client), *(len(row.label) for row in rows)) + 12

    def drawn(row: Arrow) -> str:
        if row.is_reply:
            shaft = f" {row.label} --".rjust(span - (1 if row.arrives else 4), "-")
            body = ("<" if row.arrives else "   X") + shaft
        else:
            body = f"-- {row.label} ".ljust(span - (1 if row.arrives else 4), "-") + (">" if row.arrives else "X   ")
        return f"|{body}|  {row.remark}"

    return _fitting([f"{client:<{span}} {service}", *map(drawn, rows)])


def _fitting(lines: list[str]) -> str:
    """Nothing, if it is too wide to read faster than a list."""
    return "\n".join(line.rstrip() for line in lines) if all(len(line.rstrip()) <= WIDTH for line in lines) else ""
