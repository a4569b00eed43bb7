"""Noting each path that a command opens, runs or asks about."""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from org_chaos.core.reads import Way
from org_chaos.syscalls.decode import open_flags
from org_chaos.syscalls.kernel import peek_string, read_proc
from org_chaos.syscalls.programs import AT_START, name_at_start
from org_chaos.syscalls.seccomp import Rule, Stop
from org_chaos.syscalls.table import SYSCALLS

_AT_EMPTY_PATH = 0x1000
_STARTS = (AT_START, Rule("sched_getaffinity"))  # Go has no C library, and makes the second as it starts.
_OPENS = tuple(map(Rule, ("open", "openat", "openat2", "creat", "link", "linkat")))
_LOOKS = (
    *map(Rule, ("stat", "lstat", "access", "faccessat", "faccessat2", "readlink", "readlinkat", "chdir")),
    Rule("newfstatat", 3, _AT_EMPTY_PATH, 0),
    Rule("statx", 2, _AT_EMPTY_PATH, 0),
)
_MODULES = (".py", ".pyc", ".so")


class ReadLog:
    """`note` gets each path once, in full but with its links unresolved, and None for a call that cannot be read."""

    def __init__(self, note: Callable[[Way, str | None], None], lend: Callable[[Stop, str], bool]) -> None:
        """`lend` may answer the `open` of a Python module."""
        self._note, self._lend = note, lend
        self.by_services: dict[str, bool] = {}  # What they have opened in this trial, and whether for writing.
        self._seen: set[tuple[Way, str | None]] = set()
        self._settled: set[tuple[bytes | None, int]] = set()  # Opens that have nothing more to tell, with their flags.
        self._listed: set[int] = set()  # Pythons that have listed the folder of their script.
        self._undecided: dict[int, str] = {}  # That folder, until they open a file.
        self.is_on = False
        self.has_looks = False  # They are as many again as the opens, so only a control has them.

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*_STARTS, *_OPENS, *_LOOKS * self.has_looks) if self.is_on else ()

    def restart(self) -> None:
        self._seen.clear()
        self._settled.clear()
        self.is_on = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A signal can make a call fail while it is held, so no fracture is confirmed with the log on."""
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
        key = None
        if stop.name == "openat" and not is_service and not self._undecided:  # Most stops, and mostly of libraries.
            key = peek_string(stop.thread, stop.arguments[1]), stop.arguments[2]
        if key in self._settled:
            return False
        try:
            if row := SYSCALLS.get(stop.name):
                if text := row.file.path_in(stop):
                    path = text if text[0] == "/" else _in_full(stop.thread, text, row.file.descriptor_in(stop))
                    self._on_path(stop, text, path)
                    if is_service and row.operation == "open":
                        self.by_services[path] = self.by_services.get(path) or bool(open_flags(stop) & os.O_ACCMODE)
                    if path.endswith((".py", ".pyc")):
                        return row.operation == "open" and self._lend(stop, path)
                    if key and key[0] and text == path and ("open", path) in self._seen:
                        self._settled.add(key)
            else:
                self.add("open", os.readlink(f"/proc/{stop.thread}/exe"))
                self.add("run", _in_full(stop.thread, name_at_start(stop), -1))
        except PermissionError:
            if stop.is_waiting():  # It forbids inspection.
                self.add("open", None)
        except (OSError, OverflowError, ValueError, KeyError, struct.error):
            pass  # It has been killed, or the call fails anyway.
        return False

    def _on_path(self, stop: Stop, text: str, path: str) -> None:
        if (operation := SYSCALLS[stop.name].operation) != "open":
            self.add("look" if operation == "look" else "open", path)
            return
        flags = open_flags(stop)
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            self.add("look", path)
        elif flags & os.O_EXCL:  # Mostly a made-up name, and one more in each trial.
            if self.has_looks:
                self.add("look", path)
        elif not flags & os.O_DIRECTORY:
            if folder := self._undecided.pop(stop.thread, None):
                self.add("import" if path.endswith(_MODULES) else "list", folder)
            self.add("open", path)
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
