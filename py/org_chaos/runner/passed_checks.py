"""Many faults end in the same state, and `check` needs to see it only once."""

import time

from org_chaos.core.history import Event
from org_chaos.core.state import is_noise
from org_chaos.core.trial import Trial
from org_chaos.sandbox.sandbox import Sandbox

_KEPT = 5000
_LARGEST = 200  # Files that differ from those of `setup`. A larger state costs more to remember than it saves.


class PassedChecks(dict[object, list[Event[object]]]):
    """The events of each `check` that has passed, by its state.

    Invariant: two trials have one state only if no check could tell them apart, but by the clock or an inode's number.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._floor: object = None

    def state(self, trial: Trial) -> object:
        """None if it is not all in files, or cannot be told."""
        sandbox, layout, run = self._sandbox, self._sandbox.layout, trial.run
        is_watched = sandbox.reads.is_on and sandbox.supervisor.may_filter
        if not is_watched or layout.writable or layout.network or sandbox.supervisor.has_commands():
            return None
        if len(delta := sandbox.disk.delta()) > _LARGEST or sandbox.supervisor.has_services:
            return None
        if trial.floor is not self._floor or len(self) > _KEPT:
            self._floor = trial.floor
            self.clear()
        present = sorted((entry.modified, path, entry) for path, entry in delta.items() if entry and not is_noise(path))
        # A time from outside this trial may have been set on purpose. Of the others, only the order can matter.
        during = range(sandbox.reset_at, time.time_ns())
        files = [(path, entry.essence, moment * (moment not in during)) for moment, path, entry in present]
        gone = frozenset(path for path, entry in delta.items() if not entry)
        # What `run` has printed matters only once some command has opened the file that holds it.
        told = [
            data if sandbox.reads.has_opened(f"{layout.aside}/{name}") else bool(data)
            for name, data in (("stdout", run.stdout), ("stderr", run.stderr))
        ]
        return *files, gone, *told, run.status
