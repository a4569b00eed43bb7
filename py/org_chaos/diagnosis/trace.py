"""The steps to a violation, as few as will tell the story."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, LOCKS, FileCall
from org_chaos.core.effects import Injected, Killed, Measured, Regenerated, Rerun
from org_chaos.core.history import RESTART, Event, Exit, Output, Prompt, Result, Start
from org_chaos.core.message import Message
from org_chaos.core.trial import Trial
from org_chaos.diagnosis.failure import Failure, Hypothesis
from org_chaos.words import clip, count

_SHORT_TRACE, _LONG_TRACE = 6, 12  # Lines. A short one keeps even other files' steps, and a long one is always cut.
_LATEST_KEPT, _LATEST_KEPT_IN_A_RACE = 8, 24  # There, any step on the files at fault may be the one that matters.
_COPIES_NAMED = 4
_SAID_ONCE = {("open", "read"), ("read", "read"), ("list", "list"), ("sleep", "sleep")}


class _Line(NamedTuple):
    text: str
    call: FileCall | None = None
    copy: int = 0
    essential: bool = False
    steps: int = 1
    is_fixed: bool = False  # It is never left out, and does not count towards the length.


def trace(failure: Failure, hypothesis: Hypothesis, command: str) -> tuple[str, ...]:
    trial = failure.trial
    lines = [*_shortened(_lines(failure, hypothesis.culprit), hypothesis.paths), *_endings(trial.copies)]
    if not trial.effects(Rerun) and failure.harm != "restart":
        lines += dict.fromkeys(f"{kill.service} is started again" for kill in trial.effects(Killed) if kill.service)
    if trial.results("recover") and failure.harm in ("files", "state"):
        was_struck = trial.history.of(Start, "recover")[0].invoked < trial.left_at
        lines.append("`recover` is run again, and exits with 0" if was_struck else "`recover` exits with 0")
    return (*(lines or [f"start: {clip(command)}"]), failure.violation.summary)


def _endings(copies: dict[int, Result]) -> Iterator[str]:
    ended = {number: copy for number, copy in copies.items() if not copy.hung}
    if len(copies) > _COPIES_NAMED:
        statuses = Counter(copy.status for copy in ended.values())
        yield from (f"{number} of them exit with {status}" for status, number in statuses.items())
        return
    for number, copy in ended.items():
        said = _last_line(copy.stdout)
        yield f"copy {number} exits with {copy.status}" + (said and f", after it has printed {said}")


def _lines(failure: Failure, culprit: int | None) -> list[_Line]:
    history = failure.trial.history
    fates = {event.op.on: event.op.fate for event in history.of(Injected) if event.op.fate}
    contested = {path for call in failure.done.values() if call.operation in CHANGES | LOCKS for path in call.paths}
    only_changes = bool(failure.trial.effects(Regenerated))
    lines: list[_Line] = []
    for event in history.between(0, failure.trial.left_at):
        op, copy, fate = event.op, event.actor.copy, fates.get(event.invoked, "")
        who = f"copy {copy}: " if copy else ""
        if isinstance(op, FileCall) and event.invoked in failure.done:
            is_idle = (copy and op.operation != "sleep" and op.path not in contested) or only_changes
            if op.operation in CHANGES or not is_idle:
                _add_call(lines, op, copy, fate, event.invoked == culprit)
        elif isinstance(op, Message):
            lines.append(_Line(f"{who}{op.name} {fate}" if fate else f"{who}{op}", copy=copy, essential=bool(fate)))
        elif isinstance(op, Output) and not copy and (said := _last_line(op.stdout)) and _matters(failure, event):
            lines[len(lines) - bool(lines and not lines[-1].steps) :] = [_Line(f"print {said}", steps=0)]
        else:
            lines += (_Line(text, is_fixed=True) for text in _milestones(failure, event))
    return lines


def _matters(failure: Failure, output: Event[object]) -> bool:
    """A prompt has a line of its own, and the last words of a program that dies of a fault are no step."""
    trial = failure.trial
    is_prompt = any(isinstance(event.op, Prompt) for event in trial.history.between(output.invoked, output.invoked + 2))
    return (
        not is_prompt
        and not _is_measured(trial)
        and not (trial.cut_short and output.invoked > trial.strikes[-1].invoked)
    )


def _is_measured(trial: Trial) -> bool:
    return any(measured.curves for measured in trial.effects(Measured))


def _milestones(failure: Failure, event: Event[object]) -> tuple[str, ...]:
    op, trial = event.op, failure.trial
    if isinstance(op, Injected):
        return op.lines
    if isinstance(op, Start) and event.phase == "recover":
        return ("`recover` starts" + " again" * (op.attempt > 1),)
    if isinstance(op, Start) and event.phase == RESTART:
        callers = (e.actor.service for e in trial.history.between(event.invoked + 1, event.invoked + 2))
        return tuple(f"{service} is started again" for service in callers if service)
    if not isinstance(op, Exit) or event.actor.copy:
        return ()
    is_told = (
        event.invoked < trial.started("run") or trial.cut_short or failure.harm == "failure" or _is_measured(trial)
    )
    return () if event.phase == "run" and is_told else (f"`{event.phase}` exits with {op.status}",)


def _add_call(lines: list[_Line], call: FileCall, copy: int, fate: str, is_culprit: bool) -> None:
    who, fate = f"copy {copy}: " if copy else "", fate or ("it has to wait" if call.blocked else "")
    remark = fate or ("it is not there" if call.absent and call.operation != "create" else "")
    line = _Line(f"{who}{call}{remark and ': '}{remark}", call, copy, bool(fate) or is_culprit)
    # A copy need not be seen to do just the same twice in one turn.
    turn = takewhile(lambda earlier: earlier.copy == copy, reversed(lines))
    if copy and not line.essential and call.operation not in CHANGES and any(e.text == line.text for e in turn):
        return
    if lines and not remark and (both := _merged(lines[-1], line, who)):
        lines[-1] = both
    else:
        lines.append(line)


def _merged(last: _Line, line: _Line, who: str) -> _Line | None:
    """One line for both, if the second only goes on with what the first began."""
    earlier, call, essential = last.call, line.call, last.essential or line.essential
    if not (earlier and call and earlier.path == call.path and last.copy == line.copy):
        return None
    if (earlier.operation, call.operation) in _SAID_ONCE and not earlier.absent:
        return line._replace(essential=essential)
    if earlier.operation == call.operation == "write" and not essential:
        whole = call._replace(size=call.size and earlier.size and call.size + earlier.size)
        return _Line(f"{who}{whole}, in {last.steps + 1} writes", whole, line.copy, steps=last.steps + 1)
    return None


def _last_line(output: bytes) -> str:
    """In quotes, or nothing."""
    last = output.decode(errors="replace").strip().rpartition("\n")[2]
    return last and f'"{clip(last, 60)}"'


def _shortened(lines: list[_Line], paths: tuple[str, ...]) -> list[str]:
    """Keep what is essential and the latest steps on the files at fault, and count the rest."""
    steps = {index: line for index, line in enumerate(lines) if not line.is_fixed}
    if len(steps) <= _LONG_TRACE and not paths:
        return [line.text for line in lines]
    wanted = set(paths)
    for line in reversed(lines):  # A file's history includes that of the names that it had before.
        if line.call and line.call.to in wanted:
            wanted.add(line.call.path)

    def is_relevant(line: _Line) -> bool:
        return not line.call or not wanted or line.call.operation == "sync" or not wanted.isdisjoint(line.call.paths)

    relevant = [index for index, line in steps.items() if len(steps) <= _SHORT_TRACE or is_relevant(line)]
    essential = [index for index, line in enumerate(lines) if line.essential]
    most = _LATEST_KEPT_IN_A_RACE if any(line.copy for line in lines) else _LATEST_KEPT
    kept = {*relevant[-most:], *essential[:2], *essential[-2:], *(set(range(len(lines))) - steps.keys())}
    texts: list[str] = []
    for is_kept, indices in groupby(range(len(lines)), kept.__contains__):
        stretch = [lines[index] for index in indices]
        if is_kept or len(stretch) == 1:
            texts += [line.text for line in stretch]
        else:
            texts.append(f"… {count(sum(line.steps for line in stretch), 'other operation')}")
    return texts
