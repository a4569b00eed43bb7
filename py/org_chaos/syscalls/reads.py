"""Noting each path that a command opens, runs or asks about."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from org_chaos.core.reads import Way
from org_chaos.syscalls.decode import open_flags
from org_chaos.syscalls.kernel import OWN_SHELL, peek_string, read_proc
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS

_AT_EMPTY_PATH = 0x1000
_RUNS = (Rule("execve", unless=ctypes.addressof(OWN_SHELL)), Rule("execveat"))
_OPENS = tuple(map(Rule, ("open", "openat", "openat2", "creat", "link", "linkat")))
NAME_LOOKS = (
    *map(Rule, ("stat", "lstat", "access", "faccessat", "faccessat2", "readlink", "readlinkat", "chdir")),
    Rule("newfstatat", 3, _AT_EMPTY_PATH, 0),
    Rule("statx", 2, _AT_EMPTY_PATH, 0),
)
_ALWAYS = (*_RUNS, *_OPENS, Rule("exit_group"))  # The last shows whether a call before it was withdrawn.
_WITH_LOOKS = (*_ALWAYS, *NAME_LOOKS)
_MODULES = (".py", ".pyc", ".so")
_FREQUENT = frozenset(("openat", "newfstatat", "statx", "access", "readlink", "execve"))

_Call = tuple[str, bytes | None, int]
"""A frequent call, its absolute path, and the flags of an open."""


class ReadLog:
    """`note` gets each path once, in full but with its links unresolved, and None for a call that cannot be read.

    A signal can make a call fail while it is held, which it never would by itself. Invariant: no command that the log
    may have disturbed counts. Its task is begun again, and after a second time without the log.
    """

    def __init__(self, note: Callable[[Way, str | None], None], lend: Callable[[Stop, str], bool]) -> None:
        """`lend` may answer the `open` of a Python module."""
        self._note, self._lend = note, lend
        self.by_services: dict[str, bool] = {}  # What they have opened in this trial, and whether for writing.
        self.sought_by_services: set[tuple[Way, str]] = set()  # And what they have looked for or listed.
        self._seen: set[tuple[Way, str | None]] = set()
        self._settled: set[_Call] = set()  # Those that have nothing more to tell.
        self._modules: dict[_Call, str] = {}  # Nor have these, but they may be answered.
        self._listed: set[int] = set()  # Pythons that have listed the folder of their script.
        self._undecided: dict[int, str] = {}  # That folder, until they open a file.
        self.is_on = False
        self.looks_left = 0  # Commands whose looks are still to be logged. Those are as many again as the opens.
        self.stops = self.disturbances = 0  # The latter in the worker's current task.

    def rules_of_next_command(self, is_service: bool) -> tuple[Rule, ...]:
        self.looks_left -= not is_service
        return () if not self.is_on else _WITH_LOOKS if is_service or self.looks_left >= 0 else _ALWAYS

    def restart(self) -> None:
        self._seen.clear()
        self._settled.clear()
        self._modules.clear()
        self.is_on, self.looks_left = True, 2
        self.add("run", os.fsdecode(OWN_SHELL.value))

    def give_up(self) -> None:
        self.add("open", None)
        self.is_on = False

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No fracture is confirmed with the log on."""
        was_on, self.is_on = self.is_on, False
        try:
            yield
        finally:
            self.is_on = was_on

    def has_opened(self, path: str) -> bool:
        return ("open", path) in self._seen

    def finish(self) -> None:
        """All commands have ended."""
        for folder in self._undecided.values():
            self.add("list", folder)
        self._undecided.clear()
        self._listed.clear()

    def add(self, way: Way, path: str | None) -> None:
        if (way, path) not in self._seen:
            self._seen.add((way, path))
            self._note(way, path)

    def takes(self, stop: Stop, is_service: bool) -> bool:
        """Whether the call has been answered."""
        self.stops += 1
        name, peeked = stop.name, None
        if name == "exit_group":
            return False
        row = SYSCALLS["stat" if name == "execve" else name]
        if name in _FREQUENT and row.file.path is not None and not is_service and not self._undecided:
            peeked = peek_string(stop.thread, stop.arguments[row.file.path])
        key = name, peeked, stop.arguments[2] if name == "openat" else 0
        if key in self._settled:
            return False
        try:
            if path := self._modules.get(key):
                return self._lend(stop, path)
            if not (text := os.fsdecode(peeked) if peeked else row.file.path_in(stop)):
                return False
            path = _in_full(stop.thread, text, row.file.descriptor_in(stop))
            if is_service and (row.operation != "open" or open_flags(stop) & os.O_DIRECTORY):
                self.sought_by_services.add(("list" if row.operation == "open" else "look", path))
            if row.operation != "open":
                self.add("run" if "exec" in name else "look" if row.operation == "look" else "open", path)
                if peeked and text == path:
                    self._settled.add(key)
                return False
            self._on_open(stop, text, path, flags := open_flags(stop))
            if is_service and not flags & os.O_DIRECTORY:
                self.by_services[path] = self.by_services.get(path) or bool(flags & os.O_ACCMODE)
            is_settled = peeked and text == path and ("list" if flags & os.O_DIRECTORY else "open", path) in self._seen
            if path.endswith((".py", ".pyc")):
                if is_settled:
                    self._modules[key] = path
                return self._lend(stop, path)
            if is_settled:
                self._settled.add(key)
        except PermissionError:
            if stop.is_waiting():  # It forbids inspection.
                self.add("open", None)
        except (OSError, OverflowError, ValueError, struct.error):
            pass  # It has been killed, or the call fails anyway.
        return False

    def _on_open(self, stop: Stop, text: str, path: str, flags: int) -> None:
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            self.add("look", path)
        elif flags & os.O_EXCL:  # Mostly a made-up name, and one more in each trial.
            if self.looks_left >= 0:
                self.add("look", path)
        elif not flags & os.O_DIRECTORY:
            if folder := self._undecided.pop(stop.thread, None):
                self.add("import" if path.endswith(_MODULES) else "list", folder)
            self.add("write" if flags & os.O_ACCMODE == os.O_WRONLY else "open", path)
        elif ("list", path) not in self._seen:
            if text == path and stop.thread not in self._listed and _is_home_of_python(stop.thread, path):
                self._listed.add(stop.thread)
                self._undecided[stop.thread] = path
            else:
                self.add("list", path)


def _in_full(thread: int, text: str, folder: int) -> str:
    if text[0] == "/":
        return text
    return f"{os.readlink(f'/proc/{thread}/cwd' if folder < 0 else f'/proc/{thread}/fd/{folder}')}/{text}"


def _is_home_of_python(thread: int, folder: str) -> bool:
    """Whether Python looks there first for modules. It lists that folder once, and then opens the module."""
    if not os.path.basename(os.readlink(f"/proc/{thread}/exe")).startswith("python"):
        return False
    words = read_proc(f"{thread}/cmdline").split("\0")[1:]
    script = next((word for word in words if word in ("-m", "-c", "-") or word[:1] not in ("-", "")), "-")
    return os.path.dirname(os.path.normpath(_in_full(thread, script, -1))) == folder
