"""Tiny histories, written by hand, for the parts that need no process."""

import stat

from org_chaos.core.content import Content
from org_chaos.core.effects import Injected
from org_chaos.core.history import Actor, History, Start
from org_chaos.core.plan import Injection, Plan, Trigger
from org_chaos.core.state import Entry
from org_chaos.core.trial import Trial
from org_chaos.spec.experiment import Experiment


def file(text):
    data = text.encode()
    return Entry("file", stat.S_IFREG | 0o644, Content(len(data), ((data,),) if data else ()))


def files(**texts):
    return {f"project/{name}": None if text is None else file(text) for name, text in texts.items()}


def experiment(**invariants):
    own = {name: invariants.pop(name) for name in ("check", "recover", "timeout") if name in invariants}
    return Experiment("run", (), {}, invariants=invariants, **own)


def injection(operation="write", subject="project/f", nth=1, phase="run", attempt=1, fault=0):
    return Injection(fault, Trigger(phase, attempt, "", operation, subject, nth, nth))


def trial(*steps, left=None):
    """A step is an op, a phase's name (which starts it), a copy's number (for the ops after it), or a dict of files
    that have changed by the time of the next op. An `Injected` with `on=-1` is on the op before it.
    """
    history, phase, actor, changes = History(), "run", Actor(), None
    history.record(phase, Start(), changes={})
    for step in steps:
        if isinstance(step, dict):
            changes = step
        elif isinstance(step, int):
            actor = Actor(copy=step)
        elif isinstance(step, str):
            phase = step
            history.record(phase, Start(len(history.of(Start, phase)) + 1), changes={})
        else:
            if isinstance(step, Injected) and step.on == -1:
                step = step._replace(on=len(history) - 1)
                if getattr(step.effect, "taken", None) is None:
                    history.amend(history[step.on]._replace(completed=None))
            history.record(phase, step, actor, None if isinstance(step, Injected) else changes or {})
            changes = changes if isinstance(step, Injected) else None
    strikes = [event for event in history.of(Injected) if event.op.title]
    made = Trial(Plan(injections=(injection(),) * len(strikes)), history, {})
    made.left, made.left_at = left or {}, len(history)
    return made
