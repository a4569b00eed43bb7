"""A trial that has been made, as the source of further ones."""

from collections.abc import Iterator
from functools import cached_property

from org_chaos.core.history import Event, History, Result, Start
from org_chaos.core.plan import Trigger, triggers
from org_chaos.core.state import Entry
from org_chaos.core.trial import Trial
from org_chaos.fs.authors import Foreign, own_changes
from org_chaos.fs.disk import Disk
from org_chaos.fs.timeline import Timeline


class Recording:
    def __init__(self, trial: Trial, disk: Disk, has_services: bool) -> None:
        self.trial, self.history, self.disk, self._has_services = trial, trial.history, disk, has_services
        self.timeline = Timeline(trial.history, self.before)
        self._own: dict[str, tuple[History, Foreign]] = {}

    def before(self, path: str) -> Entry | None:
        """What `setup` left."""
        return self.disk.entry(path, self.trial.floor)

    @cached_property
    def events(self) -> list[Event[object]]:
        """Those that a fault can strike: a first one in `run`, a later one after the last, and in `recover` too."""
        if not self.trial.plan.depth:
            return [event for event in self.history if event.phase == "run"]
        later = self.history.between(self.trial.strikes[-1].invoked + 1)
        own = (event for event in later if not isinstance(event.op, Result) or event.actor.copy <= 1)  # One end.
        return [event for event in own if event.phase in ("run", "recover")]

    def starts(self) -> Iterator[tuple[Event[object], Result]]:
        """The starts among those events, each with how that command ended."""
        start = None
        for event in self.events:
            if isinstance(event.op, Start):
                start = event
            elif start and isinstance(event.op, Result):
                yield start, event.op

    @cached_property
    def triggers(self) -> dict[int, Trigger]:
        return triggers(self.history)

    def find(self, trigger: Trigger) -> Event[object] | None:
        """If its subject is not there under that name, by its place."""
        found = self._places.get(trigger[:6], self._places.get((*trigger[:4], trigger.place)))
        return None if found is None else self.history[found]

    @cached_property
    def _places(self) -> dict[tuple[object, ...], int]:
        return {key: at for at, seen in self.triggers.items() for key in (seen[:6], (*seen[:4], seen.place))}

    def own(self, victim: str) -> tuple[History, Foreign]:
        """The history with only the files that the victim has to do with."""
        if not self._has_services:
            return self.history, Foreign()
        if victim not in self._own:
            self._own[victim] = own_changes(self.history, victim, self.trial.mapped)
        return self._own[victim]
