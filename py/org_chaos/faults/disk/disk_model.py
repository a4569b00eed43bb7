"""What is safe on the disk at a place in a recording."""

from org_chaos.core.effects import Injected, Lost
from org_chaos.core.history import Start
from org_chaos.core.state import Entry
from org_chaos.faults.recording import Recording
from org_chaos.fs.durability import Durability
from org_chaos.fs.timeline import Timeline


class DiskModel:
    """Points come in their order, so the model of the one before can mostly go on."""

    def __init__(self, victim: str, strict: bool = False) -> None:
        self._victim, self._strict = victim, strict
        self._latest: tuple[Recording, Durability] | None = None

    def start(self, recording: Recording) -> int:
        """Where the first command since the last power cut begins."""
        effects = ((event.invoked, event.op.effect) for event in recording.history.of(Injected))
        last = max((at for at, cut in effects if isinstance(cut, Lost) and cut.service == self._victim), default=-1)
        return next((e.invoked for e in recording.history.of(Start) if e.invoked > last), len(recording.history))

    def at(self, recording: Recording, place: int) -> Durability:
        if not self._latest or self._latest[0] is not recording or self._latest[1].now > place:
            start, (history, foreign) = self.start(recording), recording.own(self._victim)
            safe = Timeline(recording.history, recording.before).go_to(start).files
            disk, trial = recording.disk, recording.trial

            def before(path: str) -> Entry | None:
                return disk.entry(path, safe, trial.floor)

            model = Durability(history, start, before, disk.store, self._strict, self._victim, foreign, trial.mapped)
            self._latest = recording, model
        self._latest[1].advance_to(place)
        return self._latest[1]
