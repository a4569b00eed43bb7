"""`power-loss`: a crash that also takes what was not synced."""

from typing import NamedTuple

from org_chaos.core.content import Content
from org_chaos.core.state import State, shown
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.faults.points import FILE_KEYS, FileFault, mapping_gap
from org_chaos.fs.crash_states import Loss, crash_state, losses
from org_chaos.fs.durability import Durability, Node
from org_chaos.runner.record import Run
from org_chaos.spec.keys import FLAG, Key
from org_chaos.words import count

BLOW = "power loss"
_LINES = 3


class Lost(NamedTuple):
    """What a power cut took, for the diagnosis."""

    with_names: State  # The files if only data had been lost.
    whole: State  # For each file that lost data, what it should hold.
    data: dict[str, int]  # Files that lost data, each with its last write.
    names: list[int]  # Steps whose change of a name was undone.
    has_unsynced_data: bool


class PowerLoss(FileFault):
    kind = "power-loss"
    summary = "Like `crash`, and what was not synced is lost, wholly or in part."
    keys = (
        *FILE_KEYS,
        Key("strict", FLAG, "A name is safe only once its own folder is synced; a grown file may end in zeros.", False),
    )
    kills = True
    _model: Durability | None = None

    def sweep(self, control: Run) -> Sweep:
        points, disk = self.points(control, after_exit=True), self._model_of(control)
        distinct: dict[object, Case] = {}
        for case in points:
            if self.settings["at"] in (None, case.point):
                disk.advance_to(case.step)
                coming = control.steps[case.step].call if case.step < len(control.steps) else None
                for loss in dict.fromkeys(losses(disk, coming)):
                    files = crash_state(disk, loss).files
                    state = hash(frozenset((path, entry.essence) for path, entry in files.items() if entry))
                    distinct.setdefault((state, control.moment(case.step)), case._replace(variant=loss))
        return Sweep(list(distinct.values()), len(points), mapping_gap(control))

    def provoke(self, control: Run, case: Case) -> Trial:
        trial = self.killed(control, case, BLOW)
        return self._lose(trial, self._model_of(trial.run), case.variant)

    def recall(self, control: Run, case: Case) -> Trial:
        if self.stage.services:
            return self.provoke(control, case)
        if not self._model or self._model.step > case.step:
            self._model = self._model_of(control)
        return self._lose(self.as_if_killed(control, case, BLOW), self._model, case.variant)

    def _model_of(self, run: Run) -> Durability:
        return Durability(run, self.stage.before, self.stage.sandbox.disk.store, self.settings["strict"])

    def _lose(self, trial: Trial, disk: Durability, loss: Loss) -> Trial:
        disk.advance_to(len(trial.run.steps))
        files, names, harmed = crash_state(disk, loss)
        (self.stage.sandbox.disk.impose if self.stage.services else self.stage.reset)(files)
        undone = list(dict.fromkeys(change.step for change in names if change.step >= 0))
        lines = _few([f'"{trial.run.steps[step].call}" never reached the disk' for step in undone])
        left = {path: entry for path in harmed if (entry := files[path])}
        lines += _few([_describe(path, harmed[path], entry.content, loss) for path, entry in left.items()])
        data = {path: node.unsynced[-1].step for path, node in harmed.items()}
        with_names = disk.state(disk.places([]), {harmed[path]: entry.content for path, entry in left.items()})
        whole: State = {path: entry._replace(content=harmed[path].entry.content) for path, entry in left.items()}
        lost = Lost(with_names, whole, data, undone, bool(disk.dirty))
        return trial._replace(blows=[*trial.blows, *lines], detail=lost)


def _few(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _LINES + 1 else [*lines[:_LINES], f"… and {len(lines) - _LINES} more like that"]


def _describe(path: str, node: Node, left: Content, loss: Loss) -> str:
    name, size = shown(path), node.entry.content.size
    if left == node.safe:
        return f"the unsynced data of {name} never reached the disk"
    if left.size != size:
        return f"{name} has {left.size:,} of its {count(size, 'byte')}"
    ending = {
        "zeros": "ends in zeros",
        "drop": "lacks one write, though later ones arrived",
        "from": "lacks its last writes",
    }
    return f"{name} {ending.get(loss.harm, 'has only a part of one write')}"
