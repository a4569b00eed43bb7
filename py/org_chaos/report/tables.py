"""The report's Org tables."""

from typing import Literal

from org_chaos.report.format import (
    CurveJson,
    ProjectJson,
)
from org_chaos.report.pictures import recovery_rows
from org_chaos.report.quoting import line_start
from org_chaos.words import amount, clip, duration

_BAR = 40  # Columns.
_PROJECTIONS: dict[int, Literal["at_10_times", "at_100_times"]] = {10: "at_10_times", 100: "at_100_times"}


def recovery_table(part: ProjectJson) -> str:
    rows = [
        [clip(title, 60), tried["fault"], f"{tried['survived']:,}", *map(duration, times.values())]
        for title, tried, times in recovery_rows(part)
    ]
    return _table(["Criterion", "Fault", "Trials", "Median", "Worst"], rows) if rows else ""


def growth_table(curves: list[CurveJson]) -> str:
    """Whole costs, with the start-up."""
    sizes = curves[0]["sizes"]
    rows = [
        [f"{size:,}", *(amount(curve["start_up"] + curve["costs"][place], curve["unit"]) for curve in curves)]
        for place, size in enumerate(sizes)
    ]
    for factor, key in _PROJECTIONS.items():
        costs = ((curve[key], curve["unit"]) for curve in curves)
        rows.append([f"{sizes[-1] * factor:,}, projected", *(amount(c, unit) if c else "" for c, unit in costs)])
    return _table(["Size", *(curve["resource"] for curve in curves)], rows)


def growth_plot(curve: CurveJson) -> str:
    """Bars in text, for where the picture cannot be shown."""
    most, sizes = max(*curve["costs"], 4 * curve["noise"]), [f"{size:,}" for size in curve["sizes"]]
    bars = ("█" * round(_BAR * max(cost, 0) / most) for cost in curve["costs"])
    rows = zip(sizes, bars, curve["costs"], strict=True)
    return "\n".join(
        f"{size:>{len(sizes[-1])}} │{bar} {amount(max(cost, 0), curve['unit'])}" for size, bar, cost in rows
    )


def _table(head: list[str], rows: list[list[str]]) -> str:
    cells = [[cell and line_start(cell).replace("|", "¦") for cell in row] for row in (head, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    first, *rest = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
    return "\n".join([first, "|" + "+".join("-" * (width + 2) for width in widths) + "|", *rest])
