"""Everything that a worker owns, set up inside its sandbox."""

from __future__ import annotations

import os
import resource
import stat
from functools import cached_property
from typing import TYPE_CHECKING

from org_chaos.lab import kernel, landlock
from org_chaos.lab.attack import Chore
from org_chaos.lab.bounds import Lookout
from org_chaos.lab.content import Store
from org_chaos.lab.decode import Decoder
from org_chaos.lab.disk import Disk
from org_chaos.lab.execute import Execution, Rig
from org_chaos.lab.folders import copy_tree, remove
from org_chaos.lab.lending import Loans
from org_chaos.lab.readable import readable_paths
from org_chaos.lab.record import Run
from org_chaos.lab.redirect import redirect_files
from org_chaos.lab.shared_memory import SharedMemory
from org_chaos.lab.site import Site
from org_chaos.lab.state import AREAS, State
from org_chaos.lab.supervisor import Supervisor

if TYPE_CHECKING:
    from org_chaos.lab.ports import Ports


class Bench:
    def __init__(self, site: Site, lifeline: int, confined: bool) -> None:
        self.site = site
        self._shared_memory = SharedMemory(site) if confined and site.confinement == "bubblewrap" else None
        copy_tree(site.pristine, site.tree)
        os.mkdir(site.aside)
        areas = {f"{site.tree}/{area}": area for area in AREAS}
        writable = (*areas, site.aside, *site.writable)
        uses_landlock = confined and site.confinement == "landlock"
        if kernel.IS_LINUX:
            kernel.adopt_orphans()
            if confined:
                kernel.drop_privileges()
        self._guard = None
        if uses_landlock:
            from org_chaos.lab.guard import Guard

            landlock.confine((*writable, site.store), readable_paths(site))
            self._guard = Guard(writable, site.network)
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
        self.disk = Disk(site.tree, site.pristine, Store(site.store))
        redirect_files(site, self.disk)
        lookout = Lookout(site.tree, site.pristine, self._shared_memory.size if self._shared_memory else int)
        self.supervisor = Supervisor(site.working_folder, lifeline, self._guard, lookout)
        places = areas | {site.working_folder: "project"} | {f"{site.project}/{n}": f"project/{n}" for n in site.lent}
        self.rig = Rig(self.supervisor, self.disk, Decoder(places), Loans(site))

    @cached_property
    def ports(self) -> Ports:
        from org_chaos.lab.ports import Ports

        return Ports(self.site.has_own_network, self._guard.ports if self._guard else set())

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
        path = f"{self.site.aside}/{name}"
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
        site = self.site
        names = {f"{site.tree}/project": site.project, f"{site.tree}/home": "~", f"{site.tree}/tmp": "$TMPDIR"}
        for path, name in names.items():
            text = text.replace(path, name)
        return text
