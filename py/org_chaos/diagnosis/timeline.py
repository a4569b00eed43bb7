"""What of a failure is worth drawing. Labels name what is done, without the values that differ from run to run."""

from collections.abc import Iterator
from itertools import groupby

from org_chaos.core.calls import READS, FileCall
from org_chaos.core.effects import Duplicated, Healed, Injected, Overlapped, Spoiled, Unanswered
from org_chaos.core.history import Event
from org_chaos.core.message import Message, without_ids
from org_chaos.core.state import shown
from org_chaos.diagnosis.anomaly import Anomaly
from org_chaos.diagnosis.drawing import Arrow, Bar, arrows, bars, lanes
from org_chaos.diagnosis.failure import Failure, Hypothesis
from org_chaos.diagnosis.trace import Trace

_SPOILED = {"lost": "lost", "cut": "cut short", "garbled": "garbled", "error": "replaced by an error"}
_LATER = 2  # Exchanges that are drawn after the one that was struck.
_VERBS = {
    "look": "look for",
    "inspect": "look at",
    "share": "lock",
    "probe": "test the lock on",
    "rename": "rename to",
    "link": "link as",
}


def timeline(failure: Failure, hypothesis: Hypothesis, told: Trace) -> str:
    if failure.harm == "history":
        return _operations(failure.anomaly)
    return _exchange(failure) or (_race(told.steps, hypothesis) if failure.trial.effects(Overlapped) else "")


def _operations(anomaly: Anomaly) -> str:
    last, rows = anomaly.last.completed or 0, list[Bar]()
    for call in anomaly.calls:
        label = anomaly.label(call.op) + (f", at {call.op.node}" if call.op.node and call is anomaly.last else "")
        rows.append(Bar(label, call.invoked, call.completed if call.op.is_sure else None))
    for begin, end in anomaly.spells:
        lasts = end and isinstance(end.op.effect, Healed)
        until = begin.invoked if not (end and lasts) else end.invoked if end.invoked < last else None
        rows.append(Bar(begin.op.title, begin.invoked, until, "="))
    return bars(rows)


def _race(steps: tuple[Event[object], ...], hypothesis: Hypothesis) -> str:
    """The steps on what is at fault, cut from both ends around the culprit until they fit."""

    def matters(op: object) -> bool:
        if isinstance(op, FileCall):
            return op.operation != "sleep" and (not hypothesis.paths or not set(hypothesis.paths).isdisjoint(op.paths))
        return isinstance(op, Message)

    own = [event for event in steps if event.actor.copy and matters(event.op)]
    own = [list(alike)[-1] for _, alike in groupby(_without_second_looks(own, hypothesis.culprit), _step)]
    while len(turns := [copy for copy, _ in groupby(event.actor.copy for event in own)]) > 1:
        if drawing := lanes(list(map(_step, own))):
            return drawing if len(turns) > 2 or hypothesis.fix else ""
        culprit = own[-1].invoked if hypothesis.culprit is None else hypothesis.culprit
        own = own[:-1] if len(own) > 1 and own[-2].invoked >= culprit else own[1:]
    return ""


def _without_second_looks(events: list[Event[object]], culprit: int | None) -> Iterator[Event[object]]:
    """What a copy has first seen of a file is what goes stale."""
    seen = set[tuple[int, str]]()
    for event in events:
        if isinstance(op := event.op, FileCall) and op.operation in READS and event.invoked != culprit:
            if (key := (event.actor.copy, op.path)) in seen:
                continue
            seen.add(key)
        yield event


def _step(event: Event[object]) -> tuple[str, str]:
    if isinstance(op := event.op, FileCall):
        label = f"{_VERBS.get(op.operation, op.operation)} {shown(op.to or op.path) if op.path else 'all'}"
    else:
        label = _request(op) if isinstance(op, Message) else ""
    return f"copy {event.actor.copy}", label


def _exchange(failure: Failure) -> str:
    history = failure.trial.history
    strikes = (event.op for event in reversed(history.of(Injected)) if event.op.on is not None)
    if not (strike := next((op for op in strikes if isinstance(op.effect, Unanswered | Spoiled | Duplicated)), None)):
        return ""
    messages = [event for event in history.of(Message) if event.invoked < failure.trial.left_at]
    if not (struck := next((event for event in messages if event.invoked == strike.on), None)):
        return ""
    same = [e for e in messages if (e.actor[:2], e.op.service) == (struck.actor[:2], struck.op.service)]
    place = same.index(struck)
    rows = [row for event in same[max(place - 1, 0) : place] for row in _undisturbed(event.op)]
    rows += _struck(struck.op, strike.effect)
    rows += [row for event in same[place + 1 : place + 1 + _LATER] for row in _undisturbed(event.op)]
    return arrows(struck.actor.service or struck.phase, struck.op.service, rows)


def _undisturbed(message: Message) -> Iterator[Arrow]:
    yield from [Arrow(_request(message))] * bool(message.request)
    yield from [Arrow(_reply(message), is_reply=True)] * bool(message.reply)


def _struck(message: Message, effect: object) -> Iterator[Arrow]:
    request, reply = Arrow(_request(message)), Arrow(_reply(message), is_reply=True)
    if isinstance(effect, Spoiled):
        yield from [request] * bool(message.request)
        yield reply._replace(arrives=effect.how not in ("lost", "cut"), remark=_SPOILED[effect.how])
    elif isinstance(effect, Duplicated):
        yield from (request, request._replace(remark="doubled"), reply)
    elif message.reply and message.request:
        yield from (request._replace(remark="held up"), reply)
    else:
        was_killed = isinstance(effect, Unanswered) and effect.was_killed
        remark = f"{message.service} is killed" if was_killed else "not answered"
        yield (request if message.request else reply)._replace(arrives=False, remark=remark)


def _request(message: Message) -> str:
    if message.protocol == "RESP" and message.words:
        return without_ids(" ".join(message.words[0].split()[:2]))
    return message.verb or "request"


def _reply(message: Message) -> str:
    status = next((word for word in message.answer.split() if word.isdecimal()), "") if message.is_http else ""
    return status or "reply"
