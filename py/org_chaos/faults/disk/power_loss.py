"""`power-loss`: a crash that also takes what was not synced."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial

from org_chaos.core.calls import FileCall
from org_chaos.core.content import Content
from org_chaos.core.effects import Failed, Injected, Lost
from org_chaos.core.history import Event
from org_chaos.core.state import shown
from org_chaos.faults.disk.crash import Foresight, KillFault
from org_chaos.faults.disk.disk_model import DiskModel
from org_chaos.faults.fault import Point
from org_chaos.faults.recording import Recording
from org_chaos.fs.crash_states import CrashState, Loss, crash_state, losses
from org_chaos.fs.durability import Durability, Node
from org_chaos.spec.keys import FLAG, Key
from org_chaos.words import count

_LINES = 3


class PowerLoss(KillFault[Loss]):
    """What is unsynced stays so across every earlier fault, but for an earlier power cut."""

    summary = "Like `crash`, and what was not synced is lost, wholly or in part."
    strict = Key(
        "strict", FLAG, "A harsher disk: a new name needs a sync of its folder, and a file may end in zeros.", False
    )
    blow, strikes_clients = "power loss", True

    @property
    def sees_unsynced(self) -> bool:
        return True

    @cached_property
    def _model(self) -> DiskModel:
        return DiskModel(self.victim, self.strict)

    def ways(self, recording: Recording, event: Event[object]) -> list[Loss]:
        coming = event.op if isinstance(event.op, FileCall) else None
        return list(dict.fromkeys(losses(self._model.at(recording, event.invoked), coming)))

    def points(self, recording: Recording) -> Iterable[Point[Loss]]:
        def ways(event: Event[object]) -> Iterator[Loss]:
            yield from self.ways(recording, event)  # Only when asked, since the model is quick only in their order.

        start = self._model.start(recording)
        points = [Point(event, ways(event)) for event in self.moments(recording)]
        points += [Point(event, ways(event), moment=moment) for event, moment in self.exchanges(recording)]
        return (point for point in points if point.event.invoked > start)

    def gaps(self, recording: Recording) -> tuple[str, ...]:
        history = recording.history
        failed = {event.op.on for event in history.of(Injected) if isinstance(event.op.effect, Failed)}
        synced = {e.op.path for e in history.of(FileCall) if e.invoked in failed and e.op.operation == "sync"}
        unseen = (shown(path) for path in sorted(recording.trial.mapped) if synced & {path, ""})
        gap = "the loss of what is stored in the mapping of {} if its sync fails and is only repeated"
        return (*super().gaps(recording), *map(gap.format, unseen))

    def consequences(self, recording: Recording, place: int, action: Loss) -> Foresight:
        disk = self._model.at(recording, place)
        left = crash_state(disk, action)
        return Foresight(left.files, partial(self._lost, recording, disk, left, action))

    def _lost(self, recording: Recording, disk: Durability, state: CrashState, loss: Loss) -> list[Injected]:
        files, names, harmed = state
        undone = tuple(dict.fromkeys(change.step for change in names if change.step >= 0))
        lines = _few([f'"{recording.history[step].op}" never reached the disk' for step in undone])
        left = {path: entry for path in harmed if (entry := files[path])}
        lines += _few([_describe(path, harmed[path], entry.content, loss) for path, entry in left.items()])
        lost = Lost(
            self.victim,
            with_names=disk.state([], {harmed[path]: entry.content for path, entry in left.items()}, disk.places([])),
            whole={path: entry._replace(content=harmed[path].entry.content) for path, entry in left.items()},
            data={path: node.unsynced[-1].step for path, node in harmed.items()},
            names=undone,
            intact=disk.state([], {}, disk.places([])),
            has_unsynced_data=bool(disk.dirty),
            failed_syncs={path: sync for path, node in harmed.items() if (sync := node.failed_sync) is not None},
        )
        return [Injected(lost, lines=tuple(lines))]


def _few(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _LINES + 1 else [*lines[:_LINES], f"… and {len(lines) - _LINES} more like that"]


def _describe(path: str, node: Node, left: Content, loss: Loss) -> str:
    name, size = shown(path), node.entry.content.size
    if left == node.safe:
        return f"the unsynced data of {name} never reached the disk"
    if left.size != size and loss.mode == "drop":
        return f"{name} has {left.size:,} of its {count(size, 'byte')}, though later writes within them arrived"
    if left.size != size:
        return f"{name} has {left.size:,} of its {count(size, 'byte')}"
    ending = {
        "zeros": "ends in zeros",
        "drop": "lacks one write, though later ones arrived",
        "hole": "has zeros in place of one write, though later ones arrived",
        "ends": "has both ends of one write, but not its middle",
        "from": "lacks its last writes",
    }
    return f"{name} {ending.get(loss.mode, 'has only a part of one write')}"
