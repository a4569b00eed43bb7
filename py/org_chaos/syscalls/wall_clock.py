"""Moving the wall clock of chosen processes, and of no others.

Programs read the time in the vDSO, without a system call. As each one starts, its private copy of those functions is
overwritten with the plain calls, which the tap holds and answers. That reaches static programs and Go, which no
preloaded library does. Invariant: a process either reads the moved clock, or is named in `unreached`.
"""

import contextlib
import ctypes
import os
import platform
import struct
import time
from collections.abc import Callable, Mapping
from functools import cache

from org_chaos.core.errors import Unsupported
from org_chaos.syscalls import proc
from org_chaos.syscalls.kernel import proc_fields, write_memory
from org_chaos.syscalls.seccomp import Rule, Stop, number_of

_GIGA, _INT = 10**9, 0xFFFFFFFF
_TIMESPEC = struct.Struct("qq")
_AT_SYSINFO_EHDR = 33
_CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
_WALL = (0, 5, 8, 11)  # CLOCK_REALTIME, its coarse and its alarm form, and CLOCK_TAI.
_READS = ("clock_gettime", "gettimeofday", "time")
_STARTS = ("set_tid_address", "sched_getaffinity")  # A C library makes the one before any reading, and Go the other.
_FUTEX_COMMAND, _FUTEX_REALTIME, _ABSOLUTE = 0x7F, 0x100, 1
_TO_FALL_ASLEEP = 0.05  # Seconds.

# The calls that wait until a time on the wall clock: the argument that points to it, and where in that it lies.
_DEADLINES = {
    "futex": (3, 0), "clock_nanosleep": (2, 0), "timerfd_settime": (2, 16), "timer_settime": (2, 16),
    "mq_timedsend": (4, 0), "mq_timedreceive": (4, 0),
}  # fmt: skip
_RULES = (
    *(Rule(call) for call in (*_STARTS, *_READS, "exit_group", "mq_timedsend", "mq_timedreceive")),
    # Not the waits without a deadline, which the thread that starts a command makes too.
    *(Rule("futex", 1, _FUTEX_REALTIME | _FUTEX_COMMAND, _FUTEX_REALTIME | wait, given=3) for wait in (9, 11, 13)),
    *(Rule(call, 1, _ABSOLUTE, _ABSOLUTE) for call in ("clock_nanosleep", "timerfd_settime", "timer_settime")),
)


class WallClock:
    """Of one family of processes. It sees the readings of all clocks, since a program may rightly use only another."""

    rules, calls = _RULES, frozenset(rule.call for rule in _RULES)

    def __init__(self) -> None:
        self._patches = _patches()
        self.offset = 0  # Nanoseconds.
        self.unreached = ""  # Why a process has kept the true time.
        self.on_reading: Callable[[bool], None] | None = None  # It is told whether that is of the wall clock.
        self.before_reading: Callable[[], None] | None = None  # Of the wall clock. It may move that.
        self._lent: dict[int, tuple[int, bytes, bytes]] = {}  # By thread: a deadline's address, and both its values.

    def takes(self, stop: Stop) -> bool:
        """Whether the call has been answered."""
        try:
            self._give_back(stop)
            if stop.name in _READS:
                return self._read(stop)
            if stop.name in _DEADLINES:
                return self._translate(stop)
            if not self._is_patched(stop):
                self._patch(stop)
        except PermissionError as error:
            self._give_up(stop, f"its memory cannot be written here ({error.strerror})")
        except (OSError, OverflowError, struct.error):
            pass  # It has died, or has passed a bad pointer, which the kernel will tell it.
        return False

    def _read(self, stop: Stop) -> bool:
        first, second = stop.arguments[:2]
        clock = first & _INT if stop.name == "clock_gettime" else 0
        if self.before_reading and clock in _WALL:
            self.before_reading()
        if self.on_reading:
            self.on_reading(clock in _WALL)
        if clock not in _WALL or not self.offset:
            return False
        seconds, nanoseconds = divmod(max(time.clock_gettime_ns(clock) + self.offset, 0), _GIGA)
        if stop.name == "clock_gettime":
            write_memory(stop.thread, second, _TIMESPEC.pack(seconds, nanoseconds))
        elif first:
            value = _TIMESPEC.pack(seconds, nanoseconds // 1000)
            write_memory(stop.thread, first, value[:8] if stop.name == "time" else value)
        if stop.name == "gettimeofday" and second:
            write_memory(stop.thread, second, bytes(8))  # The time zone, which Linux has long left to libraries.
        stop.answer(seconds if stop.name == "time" else 0)
        return True

    def _translate(self, stop: Stop) -> bool:
        """The kernel knows only the true time, and a held call's arguments cannot change. What they point to can.

        That is put back as soon as the thread waits, since it may add to its deadline, or share it with others.
        """
        argument, within = _DEADLINES[stop.name]
        if not self.offset or not stop.arguments[argument]:
            return False
        own = stop.memory(address := stop.arguments[argument] + within, _TIMESPEC.size)
        seconds, nanoseconds = _TIMESPEC.unpack(own)
        if seconds <= 0 or not 0 <= nanoseconds < _GIGA or not self._is_on_the_wall(stop, seconds):
            return False
        deadline = max(seconds * _GIGA + nanoseconds - self.offset, 1)
        if stop.name == "clock_nanosleep" and deadline <= time.clock_gettime_ns(stop.integer(0)):
            stop.answer()  # It would not wait.
            return True
        write_memory(stop.thread, address, true := _TIMESPEC.pack(*divmod(deadline, _GIGA)))
        self._lent[stop.thread] = address, true, own
        stop.proceed()
        patience = time.monotonic() + _TO_FALL_ASLEEP
        while (state := proc.run_state(stop.thread)) == "R" and time.monotonic() < patience:
            os.sched_yield()
        with contextlib.suppress(OSError):
            if state == "S":
                self._give_back(stop)
        return True

    def _is_on_the_wall(self, stop: Stop, deadline: int) -> bool:
        if stop.name == "timerfd_settime":
            return int(proc_fields(f"{stop.thread}/fdinfo/{stop.integer(0)}").get("clockid", -1)) in _WALL
        if stop.name == "timer_settime":  # Not every kernel tells a timer's clock, but the clocks are decades apart.
            return abs(deadline - time.time() - self.offset / _GIGA) < abs(deadline - time.monotonic())
        if stop.name == "clock_nanosleep":
            return stop.integer(0) in _WALL and bool(stop.arguments[1] & _ABSOLUTE)
        return stop.name != "futex" or bool(stop.arguments[1] & _FUTEX_REALTIME)

    def _give_back(self, stop: Stop) -> None:
        """Before the thread can compare its deadline with the clock, or wait for it again."""
        if lent := self._lent.pop(stop.thread, None):
            address, true, own = lent
            if stop.memory(address, len(true)) == true:
                write_memory(stop.thread, address, own)

    def _is_patched(self, stop: Stop) -> bool:
        base = _vdso_of(stop.thread)
        return not base or all(stop.memory(base + at, len(code)) == code for at, code in self._patches.items())

    def _patch(self, stop: Stop) -> None:
        if stop.name not in _STARTS:
            self._give_up(stop, "it starts like no program that is written in C or Go")
            return
        try:
            with open(f"/proc/{stop.thread}/mem", "r+b", buffering=0) as memory:  # Only this writes to code.
                for at, code in self._patches.items():
                    os.pwrite(memory.fileno(), code, _vdso_of(stop.thread) + at)
        except OSError as error:
            self._give_up(stop, f"its code cannot be changed through /proc here ({error.strerror})")

    def _give_up(self, stop: Stop, why: str) -> None:
        if not self.unreached and stop.is_waiting():
            program = os.path.basename(proc.command_line(stop.thread).partition(" ")[0])
            self.unreached = f"the clock of {program} could not be moved, because {why}"


def _vdso_of(thread: int) -> int:
    with open(f"/proc/{thread}/auxv", "rb") as file:
        return int(dict(struct.iter_unpack("QQ", file.read())).get(_AT_SYSINFO_EHDR, 0))


@cache
def _patches() -> Mapping[int, bytes]:
    """By their places in the vDSO, which is the same in every process."""
    if platform.system() != "Linux" or platform.machine() != "x86_64":
        raise Unsupported("clock needs Linux on x86-64")
    with contextlib.suppress(OSError), open(_CLOCK_SOURCE) as file:
        # With any other, our own readings would be calls, and be held for ever.
        if not (source := file.read().strip()).startswith(("tsc", "kvm-clock", "hyperv_clocksource_tsc")):
            raise Unsupported(f"clock needs a clock source that the vDSO can read, and this system has {source}")
    try:
        vdso = ctypes.CDLL("linux-vdso.so.1")
        # Not from /proc/self/auxv, which a worker that forbids inspection may not open.
        base = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))(_AT_SYSINFO_EHDR)
        places = {call: (ctypes.cast(vdso[f"__vdso_{call}"], ctypes.c_void_p).value or 0) - base for call in _READS}
    except (OSError, AttributeError) as error:
        raise Unsupported(f"clock cannot find the functions of the vDSO ({error})") from None
    # mov eax, NUMBER; syscall; cmp eax, -EINTR; je back; ret. A signal can end a held call, but never a reading.
    ending = bytes.fromhex("0f05 83f8fc 74f4 c3")
    return {at: struct.pack("<BI", 0xB8, number_of(call)) + ending for call, at in places.items()}
