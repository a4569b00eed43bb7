"""Where everything is, as a worker sees it."""

import os
from typing import Literal, NamedTuple

from org_chaos.core.state import SHADOWS, is_within

Confinement = Literal["bubblewrap", "landlock", "none"]


class Layout(NamedTuple):
    project: str  # The real folder.
    scratch: str
    confinement: Confinement
    same_paths: bool  # All workers see their trials at the project's own path, so their states are alike.
    writable: tuple[str, ...] = ()
    network: bool = False
    number: int = 0
    lent: tuple[str, ...] = ()  # Folders of the project that trials see read-only, in place of a copy.
    redirected: tuple[str, ...] = ()  # Files that name the real project, and in each copy must name that copy.
    copied: tuple[str, ...] = ()  # What trials get a copy of, among the things in the machine's /tmp and /dev/shm.
    anchors: tuple[str, ...] = ()  # And what they see there read-only, at its own path.
    shielded: tuple[tuple[str, str], ...] = ()  # What `TEST` may not change, each with the copy that covers it, if any.

    @property
    def shadows(self) -> dict[str, str]:
        """The folders of the machine that an area stands in for, by that area."""
        given = (self.project, *self.writable)
        plain = {area: at for area, at in SHADOWS.items() if os.path.isdir(at) and not os.path.islink(at)}
        free = {area: at for area, at in plain.items() if not any(is_within(at, path) for path in given)}
        return free if self.confinement == "bubblewrap" else {}

    def shadowed(self, area: str) -> str:
        """Where the machine's own folder can still be read."""
        return f"{self.scratch}/machine/{area}"

    @property
    def real(self) -> str:
        """Where bubblewrap shows the real project."""
        return f"{self.scratch}/real"

    def uncovered(self, path: str) -> str:
        """Where a real path can be read. The copy hides the project, in which org-chaos itself may be installed."""
        return self.real + path[len(self.project) :] if self.same_paths and is_within(path, self.project) else path

    @property
    def has_own_network(self) -> bool:
        return self.confinement == "bubblewrap" and not self.network

    @property
    def pristine(self) -> str:
        return f"{self.scratch}/pristine"

    @property
    def store(self) -> str:
        return f"{self.scratch}/store"

    @property
    def own_folder(self) -> str:
        """The worker's folder, seen from outside."""
        return f"{self.scratch}/{self.number}"

    @property
    def folder(self) -> str:
        return f"{self.scratch}/trial" if self.same_paths else self.own_folder

    @property
    def tree(self) -> str:
        return f"{self.folder}/tree"

    @property
    def aside(self) -> str:
        """For the files of org-chaos that commands need; they are no part of a state."""
        return f"{self.folder}/aside"

    @property
    def working_folder(self) -> str:
        return self.project if self.same_paths else f"{self.tree}/project"
