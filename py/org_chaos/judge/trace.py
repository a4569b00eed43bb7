"""The steps to a breach, as few as will tell the story."""

from typing import NamedTuple

from org_chaos.judge.scene import Scene, Suspicion
from org_chaos.lab.calls import Call
from org_chaos.lab.record import Run
from org_chaos.words import clip, count

LONG_TRACE = 12


class _Line(NamedTuple):
    text: str
    call: Call | None = None
    essential: bool = False
    steps: int = 1


def trace(scene: Scene, suspicion: Suspicion) -> tuple[str, ...]:
    trial, breach, experiment = scene.trial, scene.breach, scene.stage.experiment
    lines = [*trial.prelude, *_shortened(_operations(trial.run, suspicion.culprit), suspicion.paths)]
    if not trial.cut_short and not trial.run.hung and breach.kind != "failure":
        lines.append(f"`run` exits with {trial.run.status}")
    lines += trial.blows
    if experiment.recover and breach.kind in ("atomic", "emptied", "check"):
        lines.append("`recover` exits with 0")
    return (*(lines or [f"start `{clip(experiment.run)}`"]), breach.summary)


def _operations(run: Run, culprit: int | None) -> list[_Line]:
    lines: list[_Line] = []
    printed = 0
    for index, step in enumerate(run.steps):
        lines += _speech(run.stdout[printed : step.printed[0]])
        printed, call = step.printed[0], step.call
        last = lines[-1] if lines else _Line("")
        if (
            last.call
            and call.operation == "write"
            and last.call[:2] == call[:2]
            and not (step.result or last.essential)
        ):
            whole = call._replace(size=call.size and last.call.size and call.size + last.call.size)
            lines[-1] = _Line(f"{whole}, in {last.steps + 1} writes", whole, False, last.steps + 1)
        else:
            text = f"{call}: {step.result}" if step.result else str(call)
            lines.append(_Line(text, call, bool(step.result) or index == culprit))
    return lines + _speech(run.stdout[printed:])


def _speech(output: bytes) -> list[_Line]:
    last = output.decode(errors="replace").strip().rpartition("\n")[2]
    return [_Line(f'print "{clip(last, 60)}"', steps=0)] if last else []


def _shortened(lines: list[_Line], paths: tuple[str, ...]) -> list[str]:
    """Keep what is essential and the latest steps on the files at fault, and count the rest."""
    if len(lines) <= LONG_TRACE and not paths:
        return [line.text for line in lines]
    wanted = set(paths)
    for line in reversed(lines):  # A file's history includes that of the names that it had before.
        if line.call and line.call.to in wanted:
            wanted.add(line.call.path)

    def is_relevant(line: _Line) -> bool:
        return not line.call or not wanted or line.call.operation == "sync" or not wanted.isdisjoint(line.call.paths)

    relevant = [index for index, line in enumerate(lines) if len(lines) <= LONG_TRACE // 2 or is_relevant(line)]
    essential = [index for index, line in enumerate(lines) if line.essential]
    kept = {*relevant[-(LONG_TRACE - 4) :], *essential[:2], *essential[-2:]}
    texts: list[str] = []
    skipped: list[_Line] = []
    for index, line in enumerate([*lines, _Line("")]):
        if index in kept or index == len(lines):
            steps = sum(other.steps for other in skipped)
            texts += [other.text for other in skipped] if len(skipped) < 2 else [f"… {count(steps, 'other operation')}"]
            texts += filter(None, [line.text])
            skipped = []
        else:
            skipped.append(line)
    return texts
