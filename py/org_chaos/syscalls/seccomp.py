"""Seccomp user notification: holding a process just before a system call, and deciding how the call ends."""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import struct
from functools import cache
from typing import Any, NamedTuple

from org_chaos.core.errors import Unsupported
from org_chaos.syscalls.kernel import IS_LINUX, libc, peek_string

_RECEIVE, _SEND, _STILL_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_ADD_DESCRIPTOR, _NEW_DESCRIPTOR, _AT_THAT_NUMBER = 0x40182103, struct.Struct("QIIII"), 1
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
# Without this, a signal during a stop makes even a write to a file fail with EINTR. Linux 5.19 has it.
_WAIT_KILLABLE = 32
_CONTINUE = _SYNCHRONOUS_WAKE_UP = 1
_PATH_MAX = 4096
_NOT_ALLOWED = "this system does not allow seccomp user notification, which needs Linux 5.5"

REFUSED = ("io_uring_setup",)
"""Work on an io_uring never passes through here. Told that there is none, libraries use plain calls."""


class Rule(NamedTuple):
    """Stop at this call, if the bits `mask` of one of its arguments equal `value`."""

    call: str
    argument: int = 0
    mask: int = 0
    value: int = 0
    given: int | None = None  # And if this other argument is not zero.
    unless: int | None = None  # Its `argument` has this value.

    def stops(self, stop: "Stop") -> bool:
        fits = stop.name == self.call and stop.arguments[self.argument] & self.mask == self.value
        return fits and (self.given is None or bool(stop.arguments[self.given]))


ASKS_FOR_LISTENER = Rule("seccomp", 1, _NEW_LISTENER, _NEW_LISTENER)


@cache
def _library() -> Any:
    if not IS_LINUX:
        raise Unsupported("this fault needs seccomp, which only Linux has")
    try:
        import pyseccomp
    except (ImportError, OSError, RuntimeError) as error:
        raise Unsupported(f"this fault needs libseccomp ({error}); install the libseccomp2 package") from None
    return pyseccomp


@cache
def number_of(call: str) -> int:
    """Negative if this architecture has no such call."""
    # Older copies of libseccomp do not know the newest calls, whose numbers are the same everywhere.
    newest = {"fchmodat2": 452, "setxattrat": 463, "getxattrat": 464, "listxattrat": 465, "removexattrat": 466}
    newest["file_setattr"] = 469
    return newest.get(call) or int(_library().resolve_syscall(_library().Arch.NATIVE, call))


def _compiled(rules: tuple[Rule, ...], stops_foreign_programs: bool, refuses: bool) -> bytes:
    seccomp = _library()
    builder = seccomp.SyscallFilter(seccomp.ALLOW)
    builder.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.NOTIFY if stops_foreign_programs else seccomp.ALLOW)
    for call in REFUSED * refuses:
        builder.add_rule(seccomp.ERRNO(errno.ENOSYS), call)
    for call, argument, mask, value, given, unless in rules:
        if number_of(call) >= 0:
            tests = [seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value)] if mask else []
            tests += [] if given is None else [seccomp.Arg(given, seccomp.NE, 0)]
            tests += [] if unless is None else [seccomp.Arg(argument, seccomp.NE, unless)]
            builder.add_rule(seccomp.NOTIFY, number_of(call), *tests)
    source, sink = os.pipe()  # A filter of ours is far smaller than a pipe.
    with open(source, "rb") as code:
        with open(sink, "wb") as file:
            builder.export_bpf(file)
        return code.read()


class Filter:
    def __init__(self, rules: tuple[Rule, ...], stops_foreign_programs: bool, refuses: bool = True) -> None:
        self.native_architecture: int = _library().system_arch()
        self.names = {number_of(rule.call): rule.call for rule in rules if number_of(rule.call) >= 0}
        try:
            code = _compiled(rules, stops_foreign_programs, refuses)
        except OSError:
            raise Unsupported(_NOT_ALLOWED) from None
        self._code = ctypes.create_string_buffer(code, len(code))
        self._program = struct.pack("HP", len(code) // 8, ctypes.addressof(self._code))
        self._seccomp = number_of("seccomp")

    def load(self) -> "Listener":
        """Filter the calling thread, and whatever it starts from now on."""
        for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
            try:
                return Listener(libc("syscall", self._seccomp, _SET_MODE_FILTER, flags, self._program), self)
            except OSError as error:
                if error.errno == errno.EBUSY:
                    raise Unsupported(
                        "org-chaos is itself being watched, and Linux allows one watcher at a time"
                    ) from None
        raise Unsupported(_NOT_ALLOWED)


class Listener:
    def __init__(self, descriptor: int, source: Filter) -> None:
        self.descriptor, self._filter = descriptor, source
        self._next_key: int | None = None
        self.has_lost_a_call = False  # One was withdrawn before it could be received, as a signal makes it.

    def hasten(self) -> None:
        """Halve the cost of a stop, from Linux 6.6. On the filtered thread, this call itself might stop."""
        with contextlib.suppress(OSError):
            fcntl.ioctl(self.descriptor, _SET_FLAGS, _SYNCHRONOUS_WAKE_UP)

    def receive(self) -> "Stop | None":
        buffer = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, buffer)
        except (FileNotFoundError, InterruptedError):
            return None
        key, thread, _, number, architecture, _, *arguments = _NOTIFICATION.unpack(buffer)
        self.has_lost_a_call, self._next_key = self._next_key not in (None, key), (key + 1) % 2**64
        native = architecture == self._filter.native_architecture
        return Stop(self.descriptor, key, thread, self._filter.names.get(number, "") if native else "", arguments)


class Stop(NamedTuple):
    """A thread that waits before a call. `name` is empty for a program of another architecture."""

    listener: int
    key: int
    thread: int
    name: str
    arguments: list[int]

    def proceed(self) -> None:
        self._respond(0, 0, _CONTINUE)

    def answer(self, result: int = 0) -> None:
        """Let the call return `result` without running."""
        self._respond(result, 0, 0)

    def fail(self, error: int) -> None:
        self._respond(0, -error, 0)

    def _respond(self, result: int, error: int, flags: int) -> None:
        try:  # noqa: SIM105 - on the path of every stop
            fcntl.ioctl(self.listener, _SEND, _RESPONSE.pack(self.key, result, error, flags))
        except FileNotFoundError:  # It was killed meanwhile.
            pass

    def disconnect(self, descriptor: int) -> None:
        """Close a file of the program. Its number stays taken, by /dev/null."""
        with open(os.devnull, "rb") as nothing:
            request = _NEW_DESCRIPTOR.pack(self.key, _AT_THAT_NUMBER, nothing.fileno(), descriptor, os.O_CLOEXEC)
            fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, request)

    def answer_with(self, descriptor: int) -> None:
        """Let an `open` return this file of ours."""
        request = bytearray(_NEW_DESCRIPTOR.pack(self.key, 0, descriptor, 0, os.O_CLOEXEC))
        self.answer(fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, request))

    def is_waiting(self) -> bool:
        try:
            fcntl.ioctl(self.listener, _STILL_VALID, struct.pack("Q", self.key))
        except OSError:
            return False
        return True

    def integer(self, index: int) -> int:
        """An argument that C declares as `int`."""
        return ctypes.c_int(self.arguments[index]).value

    def memory(self, address: int, length: int) -> bytes:
        descriptor = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, length, address)
        finally:
            os.close(descriptor)

    def string(self, index: int) -> str:
        if (text := peek_string(self.thread, address := self.arguments[index])) is not None:
            return os.fsdecode(text)
        data = self.memory(address, min(mmap.PAGESIZE - address % mmap.PAGESIZE, _PATH_MAX))
        if b"\0" not in data:
            data = self.memory(address, _PATH_MAX)
        return os.fsdecode(data.partition(b"\0")[0])

    def file_of(self, descriptor: int) -> str:
        return os.readlink(f"/proc/{self.thread}/fd/{descriptor}")

    def path(self, folder: int | None, name: int | None, follow: bool = False) -> str:
        """The real path that the arguments at these two places name. `follow` resolves a last symbolic link."""
        text = self.string(name) if name is not None and self.arguments[name] else ""
        start = self.integer(folder) if folder is not None else -1
        if not text and start >= 0:
            return self.file_of(start)
        me = f"/proc/{self.thread}/"
        base = f"{me}cwd" if start < 0 else f"{me}fd/{start}"
        if text.startswith("/"):
            for alias, real in (("/proc/self/", me), ("/proc/thread-self/", me), ("/dev/fd/", f"{me}fd/")):
                text = real + text[len(alias) :] if text.startswith(alias) else text
        else:
            text = f"{base}/{text}"
        above, _, last = text.rstrip("/").rpartition("/")
        path = os.path.normpath(f"{(os.readlink(base) if above == base else _real_folder(above)).rstrip('/')}/{last}")
        return os.path.realpath(path) if follow and os.path.islink(path) else path


def _real_folder(path: str) -> str:
    descriptor = os.open(path or "/", os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)
