"""File operations, as a person would name them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from org_chaos.core.state import shown
from org_chaos.words import count

Operation = Literal[
    "create", "empty", "write", "resize", "map", "rename", "swap", "link", "symlink", "remove", "mkdir", "rmdir",
    "chmod", "touch", "sync", "open", "read", "look", "list", "lock", "share", "unlock", "probe", "sleep", "pass",
    "inspect", "label", "keep", "close",
]  # fmt: skip

ON_CONTENT = frozenset({"create", "empty", "write", "resize", "map"})
ON_NAMES = frozenset({"create", "rename", "swap", "link", "symlink", "remove", "mkdir", "rmdir"})
CHANGES = ON_CONTENT | ON_NAMES | {"chmod", "touch", "label"}
READS = frozenset({"open", "read", "look", "list", "inspect"})
LOCKS = frozenset({"lock", "share", "unlock", "probe"})

UNNAMED = "/(unnamed)"
"""Ends the path of an open file that was removed, or was made with `O_TMPFILE`."""

_PHRASES: dict[Operation, str] = {
    "create": "create {path}",
    "empty": "open {path} for writing, which empties it",
    "write": "write {size} to {path}",
    "resize": "set the size of {path} to {size}",
    "keep": "set the size of {path} to {size} again",
    "map": "map {path} into memory for writing",
    "rename": "rename {path} to {to}",
    "swap": "swap {path} and {to}",
    "link": "link {path} as {to}",
    "symlink": "make the symbolic link {path}",
    "remove": "remove {path}",
    "mkdir": "make the folder {path}",
    "rmdir": "remove the folder {path}",
    "chmod": "change the permissions of {path}",
    "touch": "set the time of {path}",
    "label": "change the owner or attributes of {path}",
    "sync": "sync {path}",
    "close": "close {path}",
    "open": "open {path}",
    "read": "read {path}",
    "look": "look for {path}",
    "inspect": "look at the size or attributes of {path}",
    "list": "list {path}",
    "lock": "lock {path}",
    "share": "take a shared lock on {path}",
    "unlock": "unlock {path}",
    "probe": "test the lock on {path}",
    "sleep": "sleep",
    "pass": "make a call that changes nothing",
}


class FileCall(NamedTuple):
    operation: Operation
    path: str = ""  # Empty for a sync of everything.
    to: str = ""
    size: int | None = None
    offset: int | None = None
    durable: bool = False  # A write that syncs itself.
    exclusive: bool = False  # A creation that fails if the name is taken.
    absent: bool = False  # Nothing was at the path.
    twin: int = 0  # The inode of a file that has other names too.
    presynced: bool = False  # A file that gets its first name was synced as it is.
    waits: bool = False  # A request for a lock that does not return without it.
    blocked: bool = False  # And somebody else holds that lock.
    area: str = ""  # The only file system that a sync of everything reaches.
    grain: int = 1  # A write can stop short after any multiple of this many bytes. 0 if it cannot.
    needs_space: bool = True  # Where its operation usually does.
    reserves: range = range(0)  # Bytes whose later writes need no space.

    @property
    def is_unnamed(self) -> bool:
        return self.path.endswith(UNNAMED)

    @property
    def repeats_size(self) -> bool:
        """It changes nothing, but makes up for a sync that has failed."""
        return self.operation in ("keep", "open") and self.size is not None

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.to) if self.to else (self.path,) if self.path else ()

    def __str__(self) -> str:
        path = shown(self.path) if self.path else f"all files in {shown(self.area)}" if self.area else "all files"
        path = "a file that has no name" if self.is_unnamed else path
        size = "data" if self.size is None else count(self.size, "byte")
        path = "the project folder" if path == "." else path
        return _PHRASES[self.operation].format(path=path, to=self.to and shown(self.to), size=size)


def mapping_gap(calls: Iterable[FileCall]) -> tuple[str, ...]:
    """For "Not tried": what is written through memory makes no call."""
    is_mapped = any(call.operation == "map" for call in calls)
    return ("a stop between two uses of a file that is mapped into memory",) if is_mapped else ()
