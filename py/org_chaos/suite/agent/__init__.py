"""The agent: it runs inside each Python of a test suite, and says whose code a thread is in.

This package is copied into the trial and imported by the project's interpreter, which may be as old as 3.8. It imports
only built-in modules, and binds what it needs at once, so that neither the tests nor their mocks notice it.

A question is `number thread` with one of `change`, `write` or `is going`. Fields are separated by NUL.
"""

from __future__ import annotations

import atexit
import posix
import sys
from _signal import SIG_BLOCK, SIG_SETMASK, pthread_sigmask, valid_signals  # type: ignore[import-not-found]
from _socket import AF_UNIX, SOCK_SEQPACKET, socket
from _thread import get_ident, start_new_thread

from . import runners
from .stack import Stacks

ROOM, ORIGINAL = "ORG_CHAOS_ROOM", "ORG_CHAOS_"  # The latter is as long as PYTHONPATH, whose place it takes.
PADDING = "." * 8000


def start(folder: str, project: str, test_words: frozenset[str]) -> None:
    """`folder` is where the worker has put this package, and where it listens."""
    environ = sys.modules["os"].environ
    environ.pop("PYTHONPATH", None)
    if ORIGINAL in environ:
        environ["PYTHONPATH"] = environ.pop(ORIGINAL)
    environ[ROOM] = PADDING
    sys.path[:] = [path for path in sys.path if path != folder]
    stacks = Stacks(project, test_words)
    agent = _Agent(folder, stacks, runners.install(folder, stacks))
    agent.connect()
    posix.register_at_fork(after_in_child=agent.connect)
    atexit.register(agent.leave)
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


class _Agent:
    _socket: socket | None = None

    def __init__(self, folder: str, stacks: Stacks, tests: runners.Tests) -> None:
        self._folder, self._stacks, self._tests = folder, stacks, tests
        self._open, self._close, self._getpid = posix.open, posix.close, posix.getpid

    def connect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._main = socket(AF_UNIX, SOCK_SEQPACKET), {self._getpid(): get_ident()}
        try:
            folder = self._open(self._folder, posix.O_PATH)  # The path of a socket must be short.
            self._socket.connect(f"/proc/self/fd/{folder}/socket")
            self._close(folder)
        except OSError:
            return
        self._socket.setblocking(True)
        mask = pthread_sigmask(SIG_BLOCK, valid_signals())  # They are for the program's threads.
        try:
            start_new_thread(self._serve, (self._socket,))
        finally:
            pthread_sigmask(SIG_SETMASK, mask)

    def leave(self) -> None:
        """No thread can answer once the interpreter is shutting down."""
        try:
            if self._socket:
                self._socket.shutdown(2)
        except OSError:
            pass

    def _serve(self, line: socket) -> None:
        try:
            while question := line.recv(4096):
                number, subject, kind = question.decode().split("\0")
                line.send("\0".join((number, *self._answer(subject, kind))).encode(errors="surrogateescape"))
        except OSError:
            pass

    def _answer(self, subject: str, kind: str) -> tuple[str, ...]:
        if kind == "is going":
            return (self._stacks.is_going(subject),)
        threads = list(getattr(sys.modules.get("threading"), "_active", {}).values())
        idents = {**{thread.native_id: thread.ident for thread in threads}, **self._main}
        return (self._tests.current, *self._stacks.of(idents.get(int(subject), 0), kind == "write"))
