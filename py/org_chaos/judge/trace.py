"""The steps to a breach, as few as will tell the story."""

from collections import Counter
from itertools import groupby, takewhile
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, FileCall
from org_chaos.faults.fault import Trial
from org_chaos.judge.scene import Scene, Suspicion
from org_chaos.net.exchange import Exchange
from org_chaos.runner.record import Run
from org_chaos.words import clip, count

_SHORT_TRACE, _LONG_TRACE = 6, 12  # Lines. A short one keeps even other files' steps, and a long one is always cut.
_LATEST_KEPT, _LATEST_KEPT_IN_A_RACE = 8, 24  # There, any step on the files at fault may be the one that matters.
_COPIES_NAMED = 4
_SAID_ONCE = {("open", "read"), ("read", "read"), ("list", "list"), ("sleep", "sleep")}


class _Line(NamedTuple):
    text: str
    call: FileCall | None = None
    essential: bool = False
    steps: int = 1


def trace(scene: Scene, suspicion: Suspicion) -> tuple[str, ...]:
    trial, breach, experiment = scene.trial, scene.breach, scene.stage.experiment
    lines = [*trial.prelude, *_shortened(_operations(trial, suspicion.culprit), suspicion.paths)]
    lines += _endings(trial.run.copies)
    if not (trial.cut_short or trial.run.hung or trial.run.copies) and breach.kind != "failure" and not trial.curves:
        lines.append(f"`run` exits with {trial.run.status}")
    lines += trial.blows
    if scene.stage.target and scene.fault_type.kills and not scene.fault_type.runs_again and breach.kind != "restart":
        lines.append(f"{scene.stage.target} is started again")
    if experiment.recover and breach.kind in ("atomic", "emptied", "check"):
        lines.append("`recover` exits with 0")
    return (*(lines or [f"start: {clip(experiment.run)}"]), breach.summary)


def _endings(copies: tuple[Run, ...]) -> list[str]:
    if len(copies) > _COPIES_NAMED:
        statuses = Counter(copy.status for copy in copies if not copy.hung)
        return [f"{number} of them exit with {status}" for status, number in statuses.items()]
    endings = []
    for number, copy in enumerate(copies, 1):
        if not copy.hung:
            said = _last_line(copy.stdout)
            endings.append(f"copy {number} exits with {copy.status}" + (said and f", after it has printed {said}"))
    return endings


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
        who = f"copy {step.copy}: " if step.copy else ""
        result = step.result or ("it is not there" if call.absent and call.operation != "create" else "")
        line = _Line(f"{who}{call}{result and ': '}{result}", call, bool(step.result) or index == culprit)
        if step.copy and not line.essential and call.operation not in CHANGES and _repeats(line, lines, who):
            continue
        if lines and not result and (both := _merged(lines[-1], line, who)):
            lines[-1] = both
        else:
            lines.append(line)
    marks = [_Line(text, essential=True) for index, text in trial.marks.items() if index >= len(run.steps)]
    # What follows a last mark may have been printed before it or after.
    end = printed if run.copies or (marks and trial.cut_short) else len(run.stdout)
    if run.cut_off:
        lines += _talk(run, run.exchanges[heard : run.cut_off.heard], printed, run.cut_off.printed[0]) + marks
        return lines + _talk(run, run.exchanges[run.cut_off.heard :], run.cut_off.printed[0], end)
    return lines + _talk(run, run.exchanges[heard:], printed, end) + marks


def _merged(last: _Line, line: _Line, who: str) -> _Line | None:
    """One line for both, if the second only goes on with what the first began."""
    earlier, call, essential = last.call, line.call, last.essential or line.essential
    if not (earlier and call and earlier.path == call.path and last.text.startswith(who)):
        return None
    if (earlier.operation, call.operation) in _SAID_ONCE and not earlier.absent:
        return line._replace(essential=essential)
    if earlier.operation == call.operation == "write" and not essential:
        whole = call._replace(size=call.size and earlier.size and call.size + earlier.size)
        return _Line(f"{who}{whole}, in {last.steps + 1} writes", whole, steps=last.steps + 1)
    return None


def _talk(run: Run, exchanges: list[Exchange], printed: int, end: int) -> list[_Line]:
    """The exchanges, amid what was printed between two places in the output."""
    lines = []
    for exchange in exchanges:
        lines += _speech(run.stdout[printed : min(exchange.printed, end)])
        lines.append(_Line(str(exchange), essential=bool(exchange.fate)))
        printed = max(printed, exchange.printed)
    return lines + _speech(run.stdout[printed:end])


def _repeats(line: _Line, lines: list[_Line], who: str) -> bool:
    """Whether a copy has already done just this since it last got its turn."""
    return any(earlier.text == line.text for earlier in takewhile(lambda e: e.text.startswith(who), reversed(lines)))


def _speech(output: bytes) -> list[_Line]:
    return [_Line(f"print {said}", steps=0)] if (said := _last_line(output)) else []


def _last_line(output: bytes) -> str:
    """In quotes, or nothing."""
    last = output.decode(errors="replace").strip().rpartition("\n")[2]
    return last and f'"{clip(last, 60)}"'


def _shortened(lines: list[_Line], paths: tuple[str, ...]) -> list[str]:
    """Keep what is essential and the latest steps on the files at fault, and count the rest."""
    if len(lines) <= _LONG_TRACE and not paths:
        return [line.text for line in lines]
    wanted = set(paths)
    for line in reversed(lines):  # A file's history includes that of the names that it had before.
        if line.call and line.call.to in wanted:
            wanted.add(line.call.path)

    def is_relevant(line: _Line) -> bool:
        return not line.call or not wanted or line.call.operation == "sync" or not wanted.isdisjoint(line.call.paths)

    relevant = [index for index, line in enumerate(lines) if len(lines) <= _SHORT_TRACE or is_relevant(line)]
    essential = [index for index, line in enumerate(lines) if line.essential]
    most = _LATEST_KEPT_IN_A_RACE if any(line.text.startswith("copy ") for line in lines) else _LATEST_KEPT
    kept = {*relevant[-most:], *essential[:2], *essential[-2:]}
    texts: list[str] = []
    for is_kept, indices in groupby(range(len(lines)), kept.__contains__):
        stretch = [lines[index] for index in indices]
        if is_kept or len(stretch) == 1:
            texts += [line.text for line in stretch]
        else:
            texts.append(f"… {count(sum(line.steps for line in stretch), 'other operation')}")
    return texts
