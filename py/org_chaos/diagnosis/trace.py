"""The steps to a violation, as few as will tell the story."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import NamedTuple, cast

from org_chaos.core.access import is_store
from org_chaos.core.calls import CHANGES, LOCKS, FileCall
from org_chaos.core.effects import Injected, Killed, Measured, Regenerated, Rerun
from org_chaos.core.history import RESTART, Actor, Event, Exit, History, Output, Prompt, Result, Start
from org_chaos.core.message import Message
from org_chaos.core.trial import Trial
from org_chaos.diagnosis.failure import Failure, Hypothesis
from org_chaos.words import clip, count

_SHORT_TRACE, _LONG_TRACE = 6, 12  # Lines. A short one keeps even other files' steps, and a long one is always cut.
_LATEST_KEPT, _LATEST_KEPT_IN_A_RACE = 8, 24  # There, any step on the files at fault may be the one that matters.
_COPIES_NAMED = 4
_ERROR = re.compile(r"^\S*(Error|Exception)\b|^(error|fatal|panic)\b", re.IGNORECASE)
_AFTERWORD = re.compile(r"\s|[{}]$|(note|hint): |Node\.js v")
_SAID_ONCE = {("open", "read"), ("read", "read"), ("list", "list"), ("sleep", "sleep")}


class _Line(NamedTuple):
    text: str
    call: FileCall | None = None
    copy: int = 0
    essential: bool = False
    steps: int = 1
    is_fixed: bool = False  # It is never left out, and does not count towards the length.
    place: int | None = None  # In the history, of a call or a request.


class Trace(NamedTuple):
    lines: tuple[str, ...]
    columns: tuple[int, ...]  # Of the first lines, from 0: each copy has its own.
    steps: tuple[Event[object], ...] = ()  # The calls and requests that it tells.


def trace(failure: Failure, hypothesis: Hypothesis, command: str) -> Trace:
    trial = failure.trial
    if failure.harm == "history":
        return Trace((*failure.anomaly.lines(), failure.violation.summary), ())
    steps = _shortened(_lines(failure, hypothesis.culprit), hypothesis.paths)
    lines = [*(step.text for step in steps), *_endings(trial)]
    if not trial.effects(Rerun) and failure.harm != "restart":
        lines += dict.fromkeys(f"{kill.service} is started again" for kill in trial.effects(Killed) if kill.service)
    if trial.results("recover") and failure.harm in ("files", "state"):
        was_struck = trial.history.of(Start, "recover")[0].invoked < trial.left_at
        lines.append("`recover` is run again, and exits with 0" if was_struck else "`recover` exits with 0")
    copies = sorted({step.copy for step in steps if step.copy})
    columns = (copies.index(step.copy) if step.copy else 0 for step in steps if 1 < len(copies) <= _COPIES_NAMED)
    events = tuple(trial.history[step.place] for step in steps if step.place is not None)
    return Trace((*(lines or [f"start: {clip(command)}"]), failure.violation.summary), tuple(columns), events)


def _endings(trial: Trial) -> Iterator[str]:
    copies = trial.copies
    ended = {number: copy for number, copy in copies.items() if not copy.hung}
    if len(copies) > _COPIES_NAMED:
        statuses = Counter(copy.status for copy in ended.values())
        for status, number in statuses.items():
            errors = (_error(copy) for copy in ended.values() if copy.status == status and status not in trial.success)
            said = next(filter(None, errors), "")
            yield f"{number} of them exit with {status}" + (said and f", the first after it has printed {said}")
        return
    for number, copy in ended.items():
        said = _last_line(copy.stdout) if copy.status in trial.success else _error(copy)
        yield f"copy {number} exits with {copy.status}" + (said and f", after it has printed {said}")


def _error(copy: Result) -> str:
    """In quotes, or nothing. Python ends with its error, but others add a stack or a hint after theirs."""
    lines = (copy.stderr.strip() or copy.stdout).decode(errors="replace").splitlines()
    told = [line for line in lines if line.strip() and not _AFTERWORD.match(line)] or lines
    line = next((line for line in reversed(told) if _ERROR.search(line)), "".join(told[-1:]))
    return line.strip() and f'"{clip(line, 200)}"'


def _lines(failure: Failure, culprit: int | None) -> list[_Line]:
    history = failure.trial.history
    fates = {event.op.on: event.op.fate for event in history.of(Injected) if event.op.fate}
    contested = {path for call in failure.done.values() if call.operation in CHANGES | LOCKS for path in call.paths}
    only_changes = bool(failure.trial.effects(Regenerated))
    lines: list[_Line] = []
    shown, has_copies = _protagonists(failure, culprit), bool(failure.trial.copies)
    for event in (e for e in history.between(0, failure.trial.left_at) if not shown or e.actor.copy in shown):
        op, copy, fate = event.op, event.actor.copy, fates.get(event.invoked, "")
        who = _who(event.actor) or (f"in {event.actor.service}: " if event.actor.service and has_copies else "")
        if isinstance(op, FileCall) and event.invoked in failure.done:
            is_idle = (copy and op.operation != "sleep" and op.path not in contested) or only_changes
            if op.operation in CHANGES or not is_idle:
                _add_call(lines, cast("Event[FileCall]", event), fate, event.invoked == culprit)
        elif isinstance(op, Message):
            said = f"{op.name} {fate}" if fate else f"{op.service}: {words}" if (words := op.in_own_words) else op
            text = f"{who}{said}{', after it has had to wait' * (has_copies and _has_waited(event, history))}"
            is_essential = bool(fate) or event.invoked == culprit
            is_poll = copy and sum(line.text == text for line in lines[-4:]) > 1
            if is_essential or not (_is_formality(op) or is_poll):
                lines.append(_Line(text, copy=copy, essential=is_essential, place=event.invoked))
        elif isinstance(op, Output) and not copy and (said := _last_line(op.stdout)) and _matters(failure, event):
            lines[len(lines) - bool(lines and not lines[-1].steps) :] = [_Line(f"print {said}", steps=0)]
        else:
            lines += (_Line(text, is_fixed=True) for text in _milestones(failure, event))
    return lines


def _protagonists(failure: Failure, culprit: int | None) -> set[int]:
    """Of a crowd, the copy that takes the step at fault and the one that has moved before it tell the story."""
    history = failure.trial.history
    if culprit is None or len(failure.trial.copies) <= _COPIES_NAMED:
        return set()
    guilty = history[culprit].actor.copy
    earlier = (e.actor.copy for e in reversed(history.between(0, culprit)) if isinstance(e.op, FileCall | Message))
    return {0, guilty, next((copy for copy in earlier if copy not in (0, guilty)), 0)}


def _who(actor: Actor) -> str:
    return f"copy {actor.copy}{actor.service and ', in '}{actor.service}: " if actor.copy else ""


def _is_formality(message: Message) -> bool:
    return message.is_handshake or (is_store(message) and message.verb in ("TERMINATE", "CLIENT", "HELLO"))


def _has_waited(event: Event[object], history: History) -> bool:
    """Whether another copy asked the same store something before this request was answered."""
    meanwhile = history.between(event.invoked, event.completed or event.invoked)
    return (
        isinstance(event.op, Message)
        and is_store(event.op)
        and any(isinstance(other.op, Message) and other.actor.copy != event.actor.copy for other in meanwhile)
    )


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


def _add_call(lines: list[_Line], event: Event[FileCall], fate: str, is_culprit: bool) -> None:
    call, actor = event.op, event.actor
    who, copy, fate = _who(actor), actor.copy, fate or ("it has to wait" if call.blocked else "")
    remark = fate or ("it is not there" if call.absent and call.operation != "create" else "")
    line = _Line(f"{who}{call}{remark and ': '}{remark}", call, copy, bool(fate) or is_culprit, place=event.invoked)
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
        return _Line(
            f"{who}{whole}, in {last.steps + 1} writes", whole, line.copy, steps=last.steps + 1, place=line.place
        )
    return None


def _last_line(output: bytes) -> str:
    """In quotes, or nothing."""
    last = output.decode(errors="replace").strip().rpartition("\n")[2]
    return last and f'"{clip(last, 60)}"'


def _shortened(lines: list[_Line], paths: tuple[str, ...]) -> list[_Line]:
    """Keep what is essential and the latest steps on the files at fault, and count the rest."""
    steps = {index: line for index, line in enumerate(lines) if not line.is_fixed}
    if len(steps) <= _LONG_TRACE and not paths:
        return lines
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
    texts: list[_Line] = []
    for is_kept, indices in groupby(range(len(lines)), kept.__contains__):
        stretch = [lines[index] for index in indices]
        if is_kept or len(stretch) == 1:
            texts += stretch
        else:
            texts.append(_Line(f"… {count(sum(line.steps for line in stretch), 'other operation')}"))
    return texts
