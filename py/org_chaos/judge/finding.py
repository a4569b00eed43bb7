"""All that can be said about a breach that has replayed."""

from typing import Any, NamedTuple

from org_chaos.core.curve import Curve
from org_chaos.core.verdict import Fix, Severity, SourceLine
from org_chaos.judge.aftermath import aftermath, difference
from org_chaos.judge.diagnose import diagnose
from org_chaos.judge.scene import Scene
from org_chaos.judge.source import source_line
from org_chaos.judge.trace import trace

_PRINTED_LINES, _PRINTED_WIDTH = 12, 300


class Finding(NamedTuple):
    cause: str
    severity: Severity
    title: str
    explanation: str
    fix: Fix | None
    trace: tuple[str, ...]
    observed: str
    printed: str
    pin: dict[str, Any]
    difference: str
    aftermath: str
    source: SourceLine | None
    curves: tuple[Curve, ...]


def investigate(scene: Scene, pin: dict[str, Any]) -> Finding:
    suspicion, as_shown = diagnose(scene), scene.stage.as_shown
    printed = as_shown(scene.breach.printed).strip().splitlines()[-_PRINTED_LINES:]
    step = suspicion.culprit if suspicion.fix else scene.trial.step
    return Finding(
        cause=suspicion.cause,
        severity=suspicion.severity,
        title=f"{scene.trial.action} → {scene.breach.summary}",
        explanation=suspicion.explanation,
        fix=suspicion.fix,
        trace=tuple(map(as_shown, trace(scene, suspicion))),
        observed=scene.breach.summary,
        printed="\n".join(line[:_PRINTED_WIDTH] for line in printed),
        pin=pin,
        difference=as_shown(difference(scene, suspicion.paths)),
        aftermath=as_shown(aftermath(scene)),
        source=None if step is None or step < 0 else source_line(scene, step),
        curves=scene.trial.curves,
    )
