"""Whether `run` depends on something, found by changing just that."""

from collections.abc import Callable, Iterable, Mapping

from org_chaos.core.message import Message
from org_chaos.core.trial import Trial
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer

Behaviour = Mapping[str, object]
"""All that a run was seen to do, by aspect. Each file is one, under its path."""


def behaviour(trial: Trial) -> Behaviour:
    files = {path: entry and entry[:3] for path, entry in (trial.floor | trial.left).items()}
    requests = [event.op.request for event in trial.history.of(Message)]
    return files | {"status": trial.run.status, "out": trial.run.stdout, "err": trial.run.stderr, "asked": requests}


def differs(usual: Callable[[], Behaviour], changed: Iterable[Behaviour]) -> bool:
    """A differential test. An aspect counts only if the usual runs before and after agree on it, as no time does."""
    first, others, last = usual(), list(changed), usual()
    # Where two usual runs name their files differently, a new name says nothing.
    aspects = {aspect for other in others for aspect in other} if first.keys() == last.keys() else set()
    steady = [aspect for aspect in aspects | (first.keys() & last.keys()) if first.get(aspect) == last.get(aspect)]
    return any(other.get(aspect) != first.get(aspect) for other in others for aspect in steady)


class Setting(Observer):
    """Gives `run` another value of a variable, or none."""

    def __init__(self, name: str, value: str | None) -> None:
        self._name, self._value = name, value

    def on_start(self, execution: Execution, command: Command) -> Command:
        env = {**command.env, self._name: self._value}
        return command._replace(env={name: value for name, value in env.items() if value is not None})
