"""Register histories: from Jepsen's logs, from a short notation, and judged by brute force."""

from functools import cache

from org_chaos.core.history import Actor, Event
from org_chaos.core.register import Operation


def call(kind, value, invoked, completed, outcome="ok", old=""):
    return Event(Actor(), "run", Operation(kind, value, old, outcome), invoked, completed)


def from_log(text):
    """These registers begin with no value, which a first read says."""
    calls, open_calls = [call("read", "", 0, 1)], {}
    for now, line in enumerate(text.splitlines(), 2):
        process, event, kind, *values = (word.strip(":[]") for word in line.partition(" - ")[2].split())
        if event == "invoke":
            open_calls[process] = len(calls)
            calls.append(call(kind, values[-1], now, None, "unknown", values[0] * (kind == "cas")))
        elif event == "ok" or (event == "fail" and kind == "cas"):
            begun = calls[place := open_calls.pop(process)]
            op = begun.op._replace(value=values[-1].replace("nil", ""), outcome="ok" if event == "ok" else "refused")
            calls[place] = begun._replace(op=op, completed=now)
    return calls


def by_brute_force(calls):
    """Straight from the definition: every first value, and every order that keeps to real time."""

    @cache
    def can_finish(left, value):
        sure = [other for other in left if other.op.is_sure]
        for one in (one for one in left if all(other.completed > one.invoked for other in sure)):
            kind, new, old, outcome, *_ = one.op
            if kind == "read":
                is_legal, new = new == value, value
            elif outcome == "refused":
                is_legal, new = old != value, value
            else:
                is_legal = kind == "write" or old == value
            if is_legal and can_finish(left - {one}, new):
                return True
        return not sure

    values = {"another", *(value for one in calls for value in (one.op.value, one.op.old))}
    return any(can_finish(frozenset(calls), value) for value in values)
