"""A write that seems to work, and whose error comes only when its file is closed."""

from __future__ import annotations

import errno
from typing import TYPE_CHECKING

from org_chaos.core.calls import FileCall
from org_chaos.core.effects import Failed, Injected
from org_chaos.core.errors import Unsupported
from org_chaos.faults.disk.disk_model import DiskModel
from org_chaos.faults.disk.file_fault import FileFault
from org_chaos.faults.fault import A
from org_chaos.faults.recording import Recording
from org_chaos.fs.entries import patch_content
from org_chaos.runner.observer import Injector

if TYPE_CHECKING:
    from org_chaos.core.history import Event
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner
    from org_chaos.syscalls.seccomp import Stop


def losing_closes(recording: Recording, victim: str) -> set[int]:
    """The places of the closes that are the first since a write, if no sync has come between."""
    model, found, reported = DiskModel(victim), set(), set()
    for event in recording.history.of(FileCall):
        if event.op.operation == "close" and event.invoked > model.start(recording):
            node = model.at(recording, event.invoked).find(event.op.path)
            if node and node.unsynced and not (last := node.unsynced[-1]).is_resize and last.step not in reported:
                found.add(event.invoked)
                reported.add(last.step)
    return found


class FailedClose(Injector):
    def __init__(self, fault: FileFault[A], runner: Runner, error: str) -> None:
        self._victim, self._subject, self._runner, self._error = fault.victim, fault.subject, runner, error
        self._has_struck = False

    def on_call(self, execution: Execution, event: Event[FileCall], stop: Stop) -> bool:
        if self._has_struck:
            return False
        self._has_struck, disk = True, execution.sandbox.disk
        recording = Recording(self._runner.trial, disk, bool(execution.services))
        node = DiskModel(self._victim).at(recording, event.invoked).find(event.op.path)
        if not node or not node.unsynced:
            return False
        left = node.unsynced[-2].content if len(node.unsynced) > 1 else node.safe
        with open(f"/proc/{stop.thread}/fd/{stop.integer(0)}", "r+b") as file:
            patch_content(disk.store, file.fileno(), node.entry.content, left)
        try:
            stop.disconnect(stop.integer(0))
        except OSError:
            raise Unsupported("a close that fails needs Linux 5.9") from None
        execution.fail(event, stop, getattr(errno, self._error))
        title = f"{self._error} when {self._subject(event)} tries to {event.op}"
        fate = f"fails with {self._error}, and the last write is lost"
        execution.record(Injected(Failed(self._error, self._victim), title, on=event.invoked, fate=fate))
        return True
