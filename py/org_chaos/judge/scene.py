"""A trial that broke, laid out for diagnosis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.state import Entry, State, has_content, is_noise, same
from org_chaos.core.verdict import Fix, Severity
from org_chaos.faults.fault import Fault, Trial
from org_chaos.faults.registry import FAULTS
from org_chaos.faults.stage import Stage
from org_chaos.judge.control import Control
from org_chaos.judge.invariants import Breach


class Mend(NamedTuple):
    """A change to the broken state. If the invariants then hold, what was changed is what broke them."""

    files: State
    silent: bool = False  # As if `run` had claimed nothing.


BY_SILENCE = ((Mend({}, silent=True),),)
"""The proof that a claim came too early: without it, the same files keep the invariants."""


class Suspicion(NamedTuple):
    """A cause that fits the trace. It stands if each mend of any one of its proofs helps, or if it needs no proof."""

    cause: str
    severity: Severity
    explanation: str
    fix: Fix | None
    paths: tuple[str, ...] = ()
    culprit: int | None = None  # The step that has to change.
    proofs: tuple[tuple[Mend, ...], ...] = ()


@dataclass
class Scene:
    stage: Stage
    fault: str
    control: Control
    trial: Trial
    breach: Breach
    left: State  # The files as the fault left them, before `recover`.
    floor: State
    provoke: Callable[[], Trial]  # The same once more.

    @property
    def fault_type(self) -> type[Fault]:
        return FAULTS[self.fault]

    def rewind(self, files: State) -> Trial:
        """Go back to just after the fault, with `files` on top. What services hold in memory takes a new trial."""
        if not self.stage.services:
            self.stage.floor = self.floor
            self.stage.sandbox.reset(self.floor, self.left | files)
            return self.trial
        trial = self.provoke()
        self.stage.sandbox.disk.impose(files)
        return trial

    def before(self, path: str) -> Entry | None:
        return self.stage.sandbox.disk.entry(path, self.floor)

    def now(self, path: str) -> Entry | None:
        return self.stage.sandbox.disk.entry(path, self.left, self.floor)

    def after(self, path: str) -> Entry | None:
        return self.stage.sandbox.disk.entry(path, self.control.left, self.floor)

    @cached_property
    def done(self) -> list[FileCall]:
        return [step.call for step in self.trial.run.steps]

    @cached_property
    def due(self) -> list[FileCall]:
        """What the control went on to do from the point where the fault struck."""
        return [] if self.trial.step is None else [step.call for step in self.control.run.steps[self.trial.step :]]

    @cached_property
    def last_change(self) -> dict[str, int]:
        """The last step that changed each path, before the fault struck."""
        calls = enumerate(self.done[: self.trial.step])
        return {path: index for index, call in calls if call.operation in CHANGES for path in call.paths}

    @cached_property
    def next_change(self) -> dict[str, FileCall]:
        return {path: call for call in reversed(self.due) if call.operation in CHANGES for path in call.paths}

    @cached_property
    def results(self) -> list[str]:
        """The files that are different, for good, after an undisturbed run."""
        changed = (path for path in sorted(self.control.left) if not same(self.before(path), self.after(path)))
        return [
            path for path in changed if not is_noise(path) and not _only_a_folder(self.before(path), self.after(path))
        ]

    @cached_property
    def lost(self) -> list[str]:
        """Files that have content before and after an undisturbed run, and have none now."""
        kept = (path for path in sorted(self.left) if has_content(self.before(path)) and has_content(self.after(path)))
        return [path for path in kept if not has_content(self.now(path)) and not is_noise(path)]

    @cached_property
    def spoiled(self) -> list[str]:
        """Files that had content, and are now neither as they were nor as they should be."""
        had = (path for path in self.results if has_content(self.before(path)))
        wrong = (p for p in had if not same(self.now(p), self.before(p)) and not same(self.now(p), self.after(p)))
        return list(dict.fromkeys([*self.lost, *wrong]))

    @property
    def succeeded(self) -> bool:
        return self.trial.run.status in self.stage.experiment.success

    @property
    def blocks_recovery(self) -> bool:
        return self.breach.kind in ("restart", "recover")

    @property
    def harms_files(self) -> bool:
        return self.breach.kind in ("restart", "recover", "atomic", "emptied", "check", "hang")

    def data(self, entry: Entry | None, most: int | None = None) -> bytes:
        return self.stage.sandbox.disk.store.load(entry.content, 0, most) if entry else b""


def _only_a_folder(*entries: Entry | None) -> bool:
    return all(entry is None or entry.kind == "folder" for entry in entries)
