"""Where everything is, as a worker sees it."""

from typing import Literal, NamedTuple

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
