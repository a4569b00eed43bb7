"""The further calls that matter between copies of a program: looking, locking and sleeping."""

import fcntl
import math
import os
import struct

from org_chaos.core.calls import FileCall, Operation
from org_chaos.syscalls.decode import CHANGE_RULES, DELETED, READ_RULES, Decoder
from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.proc import process_of
from org_chaos.syscalls.programs import PROGRAM_RULES
from org_chaos.syscalls.race_looks import LOOK_RULES, decode_look, is_look, seen_in_passing
from org_chaos.syscalls.seccomp import Stop
from org_chaos.syscalls.table import GETLK, OFD_GETLK, OFD_SETLKW, SETLKW, SYSCALLS, UNLISTED, Syscall, rules_for

_FLOCK = struct.Struct("hhqqi4x")
_FAILING = (OSError, OverflowError, ValueError, struct.error)  # The call is about to fail for the same reason.

RACE_RULES = (*CHANGE_RULES, *READ_RULES, *LOOK_RULES, *PROGRAM_RULES, *rules_for("list", "lock", "unlock", "sleep"))


def decode_for_race(decoder: Decoder, stop: Stop, locked: set[str]) -> list[FileCall]:
    """All that one system call does to the trial's files, the main thing last.

    `locked` holds the files that this copy may have a lock on, which closing them or exiting would release.
    """
    row = SYSCALLS.get(stop.name, UNLISTED)
    call = _main_call(decoder, stop, row, locked)
    try:
        seen = seen_in_passing(decoder, stop, row)
    except _FAILING:
        seen = []
    # Such as the heartbeat of a server's worker. No name leads there, so no other copy can have a say in it.
    is_idle = call and call.operation == "look" and call.path.endswith(DELETED)
    return [*seen, call] if call and not is_idle else seen


def _main_call(decoder: Decoder, stop: Stop, row: Syscall, locked: set[str]) -> FileCall | None:
    operation = row.operation
    try:
        if operation == "sleep":
            return FileCall("sleep")
        if is_look(stop, row):
            return decode_look(decoder, stop, row)
        if stop.name == "exit_group":
            held = sorted(path for path in _locked_files(decoder, stop) if path in locked) if locked else []
            return FileCall("unlock", held[0]) if held else None
        if operation not in ("list", "lock", "unlock"):
            call = decoder.decode(stop)
            is_private = call and call.is_unnamed and call.operation == "write"
            return None if is_private or (call and call.operation == "keep") else call
        if (operation == "unlock" and not locked) or not (path := decoder.inside(stop.file_of(stop.integer(0)))):
            return None
        if operation == "unlock":
            return FileCall("unlock", path) if path in locked and _closing_unlocks(decoder, stop, path) else None
        return FileCall("list", path) if operation == "list" else _on_lock(stop, path)
    except _FAILING:
        return None


def _on_lock(stop: Stop, path: str) -> FileCall:
    """The offset and size say which bytes are locked; `flock` has none, and knows nothing of such locks."""
    command = stop.integer(1)
    if stop.name == "flock":
        kinds: dict[int, Operation] = {fcntl.LOCK_SH: "share", fcntl.LOCK_EX: "lock"}
        return FileCall(kinds.get(command & ~fcntl.LOCK_NB, "unlock"), path, waits=not command & fcntl.LOCK_NB)
    kind, whence, start, length, _ = _FLOCK.unpack(stop.memory(stop.arguments[2], _FLOCK.size))
    kinds = {fcntl.F_RDLCK: "share", fcntl.F_WRLCK: "lock"}
    operation = "probe" if command in (GETLK, OFD_GETLK) else kinds.get(kind, "unlock")
    offset, size = (start, length) if whence == os.SEEK_SET and length >= 0 else (0, 0)
    return FileCall(operation, path, size=size, offset=offset, waits=command in (SETLKW, OFD_SETLKW))


def _holds_lock(stop: Stop, descriptor: int | str, kind: str = "") -> bool:
    _, found, locks = read_proc(f"{stop.thread}/fdinfo/{descriptor}").partition("\nlock:")
    return bool(found) and kind in locks


def was_granted(stop: Stop, call: FileCall) -> bool:
    """Whether the lock that this call asked for is held now. False if that cannot be told."""
    kind, start = " WRITE " if call.operation == "lock" else " READ ", call.offset or 0
    end = start + call.size - 1 if call.size else math.inf
    lines = read_proc(f"{stop.thread}/fdinfo/{stop.integer(0)}").splitlines()
    spans = (line.split()[-2:] for line in lines if line.startswith("lock:") and kind in line)
    return any(int(first) <= start and (last == "EOF" or end <= int(last)) for first, last in spans)


def _closing_unlocks(decoder: Decoder, stop: Stop, path: str) -> bool:
    """A process loses its `fcntl` locks on a file when it closes any descriptor of that file."""
    return _holds_lock(stop, stop.integer(0)) or path in _locked_files(decoder, stop, "POSIX")


def _locked_files(decoder: Decoder, stop: Stop, kind: str = "") -> set[str]:
    holding = (int(name) for name in os.listdir(f"/proc/{stop.thread}/fd") if _holds_lock(stop, name, kind))
    return {path for descriptor in holding if (path := decoder.inside(stop.file_of(descriptor)))}


def would_wait(stop: Stop, call: FileCall) -> bool:
    """Whether this call would block on a lock. Holding it back instead lets the scheduler choose who gets the lock."""
    if call.operation not in ("lock", "share") or not call.waits:
        return False
    try:
        descriptor = os.open(f"/proc/{stop.thread}/fd/{stop.integer(0)}", os.O_RDONLY)
    except OSError:
        return False
    try:
        if stop.name == "flock":
            fcntl.flock(descriptor, stop.integer(1) | fcntl.LOCK_NB)
            return False
        wish = _FLOCK.unpack(stop.memory(stop.arguments[2], _FLOCK.size))
        kind, *_, owner = _FLOCK.unpack(fcntl.fcntl(descriptor, OFD_GETLK, _FLOCK.pack(*wish[:4], 0)))
        is_own = owner == process_of(stop.thread) or (owner < 0 and _holds_lock(stop, stop.integer(0)))
        return bool(kind != fcntl.F_UNLCK and not is_own)
    except BlockingIOError:
        return not _holds_lock(stop, stop.integer(0))
    except OSError:
        return False
    finally:
        os.close(descriptor)
