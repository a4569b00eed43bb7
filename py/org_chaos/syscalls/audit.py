"""Noting what the sandbox is about to refuse. The kernel does the refusing, and tells only the program."""

import errno
import os
import struct

from org_chaos.core.calls import Operation
from org_chaos.core.state import is_noise, is_within
from org_chaos.syscalls import ioctls
from org_chaos.syscalls.decode import ask_for_copy, open_flags
from org_chaos.syscalls.guard import Guard
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS, UNLISTED, Syscall, rules_for

_MAKING: tuple[Operation, ...] = ("mkdir", "create", "symlink")
_CHANGING: tuple[Operation, ...] = ("resize", "remove", "rmdir", "rename", "link", "chmod", "touch", "label")
_OWNER_AT = {"chown": 1, "lchown": 1, "fchown": 1, "fchownat": 2}
_NEVER_FILES = ("/dev/", "/proc/", "/sys/", "/memfd:")


class _AnyPortGuard(Guard):
    def _may_dial(self, port: int) -> bool:
        return True  # No audit notes a refused port, and whose it is takes long to find out.


class Audit:
    def __init__(
        self, writable: tuple[str, ...], network: bool, lent: dict[str, str], anchors: tuple[str, ...]
    ) -> None:
        """`anchors` are read-only, but for what is `writable` below them."""
        self._guard, self._lent = _AnyPortGuard(writable, network), lent
        self._is_writable = dict.fromkeys(anchors, False) | dict.fromkeys(writable, True)
        self.rules = (Rule("open"), Rule("openat"), *rules_for("open", *_MAKING, *_CHANGING), *self._guard.rules)
        self.refused: dict[str, str] = {}  # In words, by a name that is the same in every run.

    def look(self, stop: Stop) -> None:
        row = SYSCALLS.get(stop.name, UNLISTED)
        try:
            for path in self._changed(stop, row):
                self._on_change(path)
            if stop.name in _OWNER_AT:
                self._on_owner(*map(stop.integer, (_OWNER_AT[stop.name], _OWNER_AT[stop.name] + 1)))
        except (OSError, OverflowError, ValueError, struct.error):
            return  # The call fails anywhere.
        if (row.to or row.address is not None) and (error := self._guard.objection(stop)) == errno.ENETUNREACH:
            self.refused["network"] = "a command tries to reach the network, which needs `network = true`"
        elif row.to and error == errno.EXDEV:
            self.refused["crossing"] = (
                "a command renames or links between the project, HOME and TMPDIR, which are separate file systems here"
            )

    def _changed(self, stop: Stop, row: Syscall) -> list[str]:
        if stop.name == "ioctl":
            return [ioctls.changed_file(stop)]
        if row.operation == "open":
            is_writing = open_flags(stop) & (os.O_ACCMODE | os.O_TRUNC)
            return [stop.path(*row.file, follow=True)] if is_writing else []
        if row.operation not in (*_MAKING, *_CHANGING):
            return []
        path = stop.path(*row.file, follow=row.follows_in(stop))
        if os.path.lexists(path) == (row.operation in _MAKING):
            return []
        return [path] * (row.operation != "link") + ([stop.path(*row.to)] if row.to else [])

    def _on_change(self, path: str) -> None:
        ask_for_copy(path, self._lent)
        nearest = max((place for place in self._is_writable if is_within(path, place)), key=len, default="")
        is_device = path.startswith(_NEVER_FILES) and not path.startswith("/dev/shm/")
        if path.startswith("/") and not (self._is_writable.get(nearest) or is_device or is_noise(path)):
            is_worktree = "/.git/worktrees/" in path
            why = "a git worktree commits there, so attack a clone" if is_worktree else "`writable` can allow it"
            refusal = f"the sandbox refuses a change of {path}, which is outside the trial: {why}"
            self.refused.setdefault(os.path.dirname(path), refusal)

    def _on_owner(self, user: int, group: int) -> None:
        if user not in (-1, os.getuid()) or group not in (-1, os.getgid()):
            self.refused["owner"] = (
                "the sandbox refuses to give a file to another owner, even for root; `tar` has --no-same-owner"
            )
