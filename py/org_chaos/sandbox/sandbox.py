"""Everything that a worker owns, set up inside its sandbox."""

from __future__ import annotations

import os
import resource
import stat
from functools import cached_property
from typing import TYPE_CHECKING

from org_chaos.core.state import AREAS, State
from org_chaos.fs.disk import Disk
from org_chaos.fs.folders import copy_tree, remove
from org_chaos.fs.store import Store
from org_chaos.process.monitor import LimitMonitor
from org_chaos.process.supervisor import Supervisor
from org_chaos.runner.attack import Chore
from org_chaos.runner.execution import Execution, Rig
from org_chaos.runner.record import Run
from org_chaos.sandbox import landlock
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.lending import Loans
from org_chaos.sandbox.readable import readable_paths
from org_chaos.sandbox.redirect import redirect_files
from org_chaos.sandbox.shared_memory import SharedMemory
from org_chaos.syscalls import kernel
from org_chaos.syscalls.decode import Decoder

if TYPE_CHECKING:
    from org_chaos.net.ports import Ports


class Sandbox:
    def __init__(self, layout: Layout, lifeline: int, confined: bool) -> None:
        self.layout = layout
        self._shared_memory = SharedMemory(layout) if confined and layout.confinement == "bubblewrap" else None
        copy_tree(layout.pristine, layout.tree)
        os.mkdir(layout.aside)
        areas = {f"{layout.tree}/{area}": area for area in AREAS}
        writable = (*areas, layout.aside, *layout.writable)
        uses_landlock = confined and layout.confinement == "landlock"
        if kernel.IS_LINUX:
            kernel.adopt_orphans()
            if confined:
                kernel.drop_privileges()
        self._guard = None
        if uses_landlock:
            from org_chaos.syscalls.guard import Guard

            landlock.confine((*writable, layout.store), readable_paths(layout))
            self._guard = Guard(writable, layout.network)
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
        self.disk = Disk(layout.tree, layout.pristine, Store(layout.store))
        redirect_files(layout, self.disk)
        monitor = LimitMonitor(layout.tree, layout.pristine, self._shared_memory.size if self._shared_memory else int)
        self.supervisor = Supervisor(layout.working_folder, lifeline, self._guard, monitor)
        places = (
            areas | {layout.working_folder: "project"} | {f"{layout.project}/{n}": f"project/{n}" for n in layout.lent}
        )
        self.rig = Rig(self.supervisor, self.disk, Decoder(places), Loans(layout))

    @cached_property
    def ports(self) -> Ports:
        from org_chaos.net.ports import Ports

        return Ports(self.layout.has_own_network, self._guard.ports if self._guard else set())

    def reset(self, floor: State, delta: State) -> None:
        """End all processes, and put the files into a known state."""
        self.supervisor.end_all()
        self.disk.restore(floor, delta)
        if self._shared_memory:
            self._shared_memory.clear()

    def run(self, command: str, env: dict[str, str], limit: float, alone: bool = True) -> Run:
        """Run a command that is under no attack."""
        return Execution(self.rig, Chore()).carry_out(command, env, limit, alone)

    def put_aside(self, name: str, data: bytes, mode: int = 0o644) -> str:
        """Make a file for commands to use, outside the states, and give its path."""
        path = f"{self.layout.aside}/{name}"
        try:
            present = os.lstat(path)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        else:
            if present.st_mode != stat.S_IFREG | mode or present.st_nlink > 1:  # A command has tampered with it.
                remove(path)
            elif not present.st_size and not data:
                return path
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, mode)
        try:
            # Emptying the file first would make ext4 flush it, at every trial.
            os.write(descriptor, data)
            os.ftruncate(descriptor, len(data))
            os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)
        return path

    def as_shown(self, text: str) -> str:
        """`text` with the trial's paths, which differ from run to run, as the user knows them."""
        layout = self.layout
        names = {f"{layout.tree}/project": layout.project, f"{layout.tree}/home": "~", f"{layout.tree}/tmp": "$TMPDIR"}
        for path, name in names.items():
            text = text.replace(path, name)
        return text
