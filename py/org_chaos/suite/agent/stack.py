"""Telling from a thread's stack whether it works for the project or for a test."""

from __future__ import annotations

import sys
from posix import getcwd, getpid, stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

PROJECT, TEST, NEITHER = "project", "test", "neither"
_CAN_PAUSE = 0x20 | 0x80 | 0x200  # The flags of generators and coroutines.
_FRAMEWORKS = ("pytest", "unittest", "TestCase")


class _Mark:
    """Stays on the frame at which an episode was entered, as its `f_trace`, which does not keep the frame alive."""

    def __init__(self, episode: str, tracer: Callable[..., object] | None) -> None:
        self.episode, self._tracer = episode, tracer

    def __call__(self, *event: object) -> _Mark:
        if self._tracer:
            self._tracer(*event)
        return self


class Stacks:
    """The innermost frame that is the project's or a test's decides; a library works for whoever called it.

    An answer is `TEST` or `NEITHER` alone, or `PROJECT` with the episode, its entry, and the file and line.
    """

    def __init__(self, project: str, test_words: frozenset[str]) -> None:
        self._project, self._test_words, self._start = f"{project}/", test_words, getcwd()
        os = sys.modules["os"]
        self._normal: Callable[[str], str] = os.path.normpath
        self._standard = f"{os.path.dirname(os.__file__)}/"
        self._owners: dict[str, str] = {}
        self._episodes = 0
        self._pausing: set[str] = set()
        self._returns: dict[int, tuple[tuple[int, CodeType, int], tuple[str, ...]]] = {}
        self.runs_job: CodeType | None = None  # The function with which a thread pool runs what was submitted.

    def of(self, thread: int, is_write: bool) -> tuple[str, ...]:
        top = sys._current_frames().get(thread)
        found = self.walk(top, thread)
        place, earlier = self._returns.get(thread, (None, found))
        # A file that a function leaves open is flushed as it returns, when its frame has already gone.
        return earlier if is_write and top and found[0] != PROJECT and place == _place(top) else found

    def is_going(self, episode: str) -> str:
        if any(self.of(thread, True)[1:2] == (episode,) for thread in sys._current_frames()):
            return "yes"
        return "perhaps" if episode in self._pausing else "no"

    def walk(self, frame: FrameType | None, thread: int = 0) -> tuple[str, ...]:
        source: tuple[str, ...] = ()
        entry, outer = None, (NEITHER,)
        while frame:
            if frame.f_code is self.runs_job:
                outer = getattr(frame.f_locals["self"], "submitted_by", outer)
                break
            owner = self._owner(frame)
            if owner == TEST:
                outer = (TEST,)
                break
            if owner != NEITHER:
                source, entry = source or (owner[1:], str(frame.f_lineno)), frame
            frame = frame.f_back
        if not entry:
            return outer
        if outer[0] == PROJECT:
            return (*outer[:3], *source)
        name = f"{frame.f_code.co_name if frame else ''} {self._owner(entry)}:{entry.f_code.co_name}"
        found = (PROJECT, self._episode(entry), name, *source)
        if entry.f_back:
            self._returns[thread] = _place(entry.f_back), found
        return found

    def _episode(self, entry: FrameType) -> str:
        mark = entry.f_trace
        if not isinstance(mark, _Mark):
            self._episodes += 1
            mark = entry.f_trace = _Mark(f"{getpid()} {self._episodes}", mark)
            if entry.f_code.co_flags & _CAN_PAUSE:
                self._pausing.add(mark.episode)
        return mark.episode

    def _owner(self, frame: FrameType) -> str:
        """`TEST`, `NEITHER`, or a slash and the file's name in the project."""
        file = frame.f_code.co_filename
        if file not in self._owners:
            name = self._in_project(file)
            words = set(name.lower().translate({ord(mark): " " for mark in "/_.-"}).split())
            is_own_test = bool(words & self._test_words) or any(known in frame.f_globals for known in _FRAMEWORKS)
            is_test = is_own_test or name in ("setup.py", "noxfile.py") if name else file.startswith("<doctest")
            self._owners[file] = TEST if is_test else f"/{name}" if name else NEITHER
        return self._owners[file]

    def _in_project(self, file: str) -> str:
        """An installed copy of one of the project's files counts as that file."""
        path = self._normal(file if file.startswith("/") else f"{self._start}/{file}")
        _, is_installed, module = path.rpartition("-packages/")
        if is_installed:
            names = (folder + module for folder in ("", "src/", "lib/"))
            return next((name for name in names if _exists(self._project + name)), "")
        name = path[len(self._project) :]
        is_own = path.startswith(self._project) and not path.startswith(self._standard) and name[:1] != "."
        is_script = _exists(f"{path.rpartition('/bin/')[0]}/pyvenv.cfg")  # Of an environment in the project.
        return name if is_own and not is_script and not file.startswith("<") else ""


def _place(frame: FrameType) -> tuple[int, CodeType, int]:
    return id(frame), frame.f_code, frame.f_lasti


def _exists(path: str) -> bool:
    try:
        return bool(stat(path))
    except OSError:
        return False
