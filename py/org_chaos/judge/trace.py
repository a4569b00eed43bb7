"""The steps to a breach, as few as will tell the story."""

from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from org_chaos.faults.fault import Trial
from org_chaos.judge.scene import Scene, Suspicion
from org_chaos.lab.calls import CHANGES, LOCKS, Call
from org_chaos.lab.proxy.exchange import Exchange
from org_chaos.lab.record import Run
from org_chaos.words import clip, count

LONG_TRACE = 12
_COPIES_NAMED = 4
_SAID_ONCE = {("open", "read"), ("read", "read"), ("list", "list"), ("sleep", "sleep")}


class _Line(NamedTuple):
    text: str
    call: Call | None = None
    essential: bool = False
    steps: int = 1


def trace(scene: Scene, suspicion: Suspicion) -> tuple[str, ...]:
    trial, breach, experiment = scene.trial, scene.breach, scene.stage.experiment
    restarted = [scene.stage.target] if scene.stage.target and scene.fault in ("crash", "power-loss") else []
    lines = [*trial.prelude, *_shortened(_operations(trial, suspicion.culprit), suspicion.paths)]
    statuses = Counter(copy.status for copy in trial.run.copies if not copy.hung)
    is_crowd = len(trial.run.copies) > _COPIES_NAMED
    lines += [f"{copies} of them exit with {status}" for status, copies in statuses.items()] * is_crowd
    for number, copy in enumerate(() if is_crowd else trial.run.copies, 1):
        said = "".join(f", after it has printed {line.text.removeprefix('print ')}" for line in _speech(copy.stdout))
        lines += [] if copy.hung else [f"copy {number} exits with {copy.status}{said}"]
    if not (trial.cut_short or trial.run.hung or trial.run.copies) and breach.kind != "failure" and not trial.curves:
        lines.append(f"`run` exits with {trial.run.status}")
    lines += trial.blows
    lines += [] if breach.kind == "restart" else [f"{name} is started again" for name in restarted]
    if experiment.recover and breach.kind in ("atomic", "emptied", "check"):
        lines.append("`recover` exits with 0")
    return (*(lines or [f"start: {clip(experiment.run)}"]), breach.summary)


def _operations(trial: Trial, culprit: int | None) -> list[_Line]:
    run, printed, heard = trial.run, 0, 0
    contested = {path for step in run.steps if step.call.operation in CHANGES | LOCKS for path in step.call.paths}
    lines: list[_Line] = []
    for index, step in enumerate(run.steps):
        lines += _talk(run, run.exchanges[heard : step.heard], printed, step.printed[0])
        lines += [_Line(trial.marks[index], essential=True)] if index in trial.marks else []
        printed, heard, call = step.printed[0], step.heard, step.call
        if step.copy and call.operation != "sleep" and call.path not in contested:
            continue
        who, last = f"copy {step.copy}: " if step.copy else "", lines[-1] if lines else _Line("")
        result = step.result or ("it is not there" if call.absent and call.operation != "create" else "")
        line = _Line(f"{who}{call}{result and ': '}{result}", call, bool(step.result) or index == culprit)
        if step.copy and not line.essential and call.operation not in CHANGES and _repeats(line, lines, who):
            continue
        goes_on = last.call and last.call.path == call.path and last.text.startswith(who) and not result
        if goes_on and last.call and (last.call.operation, call.operation) in _SAID_ONCE and not last.call.absent:
            lines[-1] = line._replace(essential=line.essential or last.essential)
        elif (
            goes_on
            and last.call
            and last.call.operation == call.operation == "write"
            and not (last.essential or line.essential)
        ):
            whole = call._replace(size=call.size and last.call.size and call.size + last.call.size)
            lines[-1] = _Line(f"{who}{whole}, in {last.steps + 1} writes", whole, False, last.steps + 1)
        else:
            lines.append(line)
    marks = [_Line(text, essential=True) for index, text in trial.marks.items() if index >= len(run.steps)]
    # What follows a last mark may have been printed before it or after.
    end = printed if run.copies or (marks and trial.cut_short) else len(run.stdout)
    if run.cut_off:
        lines += _talk(run, run.exchanges[heard : run.cut_off.heard], printed, run.cut_off.printed[0]) + marks
        return lines + _talk(run, run.exchanges[run.cut_off.heard :], run.cut_off.printed[0], end)
    return lines + _talk(run, run.exchanges[heard:], printed, end) + marks


def _talk(run: Run, exchanges: list[Exchange], printed: int, end: int) -> list[_Line]:
    """The exchanges, amid what was printed between two places in the output."""
    lines = []
    for exchange in exchanges:
        lines += [
            *_speech(run.stdout[printed : min(exchange.printed, end)]),
            _Line(str(exchange), None, bool(exchange.fate)),
        ]
        printed = max(printed, exchange.printed)
    return lines + _speech(run.stdout[printed:end])


def _repeats(line: _Line, lines: list[_Line], who: str) -> bool:
    """Whether a copy has already done just this since it last got its turn."""
    return any(earlier.text == line.text for earlier in takewhile(lambda e: e.text.startswith(who), reversed(lines)))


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
    # In a race, any step on these files may be the one that matters.
    most = 2 * LONG_TRACE if any(line.text.startswith("copy ") for line in lines) else LONG_TRACE - 4
    kept = {*relevant[-most:], *essential[:2], *essential[-2:]}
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
