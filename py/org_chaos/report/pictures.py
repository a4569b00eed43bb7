"""The report's small pictures, as SVG, which Emacs shows inline."""

import hashlib
import math
import re

from org_chaos.report.format import (
    CoverageJson,
    CriterionJson,
    CurveJson,
    ProjectJson,
)
from org_chaos.report.quoting import printable
from org_chaos.words import amount, clip, duration

PREFIX = "Chaos_Report-"
SIGNATURE = "<!-- Drawn by org-chaos. The next run replaces this file. -->"

_WIDTH, _ROW = 560, 24
_STRONG, _FAINT, _INK = "#1f6fb2", "#b9d4ea", "#333"

RecoveryRow = tuple[str, CoverageJson, dict[str, float]]  # A criterion's title, one of its faults, and the times.


def pictures(parts: list[ProjectJson]) -> dict[str, str]:
    """By file name."""
    drawn = {recovery_name(part): _recovery(rows) for part in parts if (rows := recovery_rows(part))}
    for part in parts:
        for criterion in part["criteria"]:
            for number, curves in enumerate(criterion.get("growth", ())):
                drawn[growth_name(part, criterion, number)] = _growth(curves)
    return drawn


def recovery_rows(part: ProjectJson) -> list[RecoveryRow]:
    coverage = ((criterion["title"], tried) for criterion in part["criteria"] for tried in criterion["coverage"])
    return [(title, tried, tried["recovery"]) for title, tried in coverage if tried["recovery"]]


def recovery_name(part: ProjectJson) -> str:
    return _name("recovery", part["name"], part["note"])


def growth_name(part: ProjectJson, criterion: CriterionJson, number: int) -> str:
    return _name("growth", part["name"], part["note"], criterion["title"], criterion.get("occurrence"), number)


def _name(kind: str, *owner: object) -> str:
    return f"{PREFIX}{kind}-{hashlib.sha256(ascii(owner).encode()).hexdigest()[:6]}.svg"


def _recovery(rows: list[RecoveryRow]) -> str:
    left, room = 290, 150
    longest = max(times["worst"] for _, _, times in rows) or 1
    shapes = [_text(left, 16, "to a passing check: median, and worst")]
    for place, (title, tried, times) in enumerate(rows, 1):
        top = place * _ROW + 2
        shapes.append(_text(left - 8, top + 13, f"{clip(title, 32)}: {tried['fault']}", "end"))
        for key, colour in (("worst", _FAINT), ("median", _STRONG)):
            width = max(room * times[key] / longest, 1)
            shapes.append(f'<rect x="{left}" y="{top}" width="{width:.1f}" height="17" fill="{colour}"/>')
        label = f"{duration(times['median'])}, {duration(times['worst'])}"
        shapes.append(_text(left + room * times["worst"] / longest + 6, top + 13, label))
    return _picture((len(rows) + 1) * _ROW + 6, shapes)


def _growth(curves: list[CurveJson]) -> str:
    """A panel for each resource. Its axes are linear, so a cost in line with the size is a straight line."""
    shapes, top, bottom, room = [], 30, 150, 190
    for place, curve in enumerate(curves):
        left = 66 + place * _WIDTH // 2
        largest, most = curve["sizes"][-1], max(*curve["costs"], 4 * curve["noise"])
        pairs = zip(curve["sizes"], curve["costs"], strict=True)
        points = [(left + room * size / largest, bottom - (bottom - top) * cost / most) for size, cost in pairs]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in [(left, bottom), *points])
        shapes += [
            _text(left, 16, f"{curve['resource']} beyond start-up"),
            f'<path d="M{left} {top}V{bottom}h{room}" fill="none" stroke="{_INK}"/>',
            f'<polyline points="{path}" fill="none" stroke="{_STRONG}" stroke-width="2"/>',
            *(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{_STRONG}"/>' for x, y in points),
            _text(left - 6, top + 4, amount(most, curve["unit"]), "end"),
            _text(left - 6, bottom + 4, "0", "end"),
            _text(left + room, bottom + 16, f"size {largest:,}", "end"),
        ]
    return _picture(bottom + 24, shapes)


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    words = re.sub(r"[<>&*:]", lambda found: f"&#{ord(found[0])};", printable(words))  # Nor file variables for Emacs.
    return f'<text x="{math.floor(x)}" y="{y}" text-anchor="{anchor}" fill="{_INK}">{words}</text>'


def _picture(height: int, shapes: list[str]) -> str:
    size = f'width="{_WIDTH}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, SIGNATURE, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
