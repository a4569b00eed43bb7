"""Starting commands under a filter. It belongs to one thread and its children, so a thread saves a fork of the worker.

Nobody answers that thread's own calls. So no signal handler or finalizer may run on it, and it must open no file.
"""

import contextlib
import ctypes
import gc
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from org_chaos.syscalls.kernel import libc
from org_chaos.syscalls.seccomp import Filter, Listener

_M_ARENA_MAX, _SIG_SETMASK = -8, 2

with contextlib.suppress(AttributeError):  # glibc reads a file of /proc when it first shrinks a thread's own heap.
    libc("mallopt", _M_ARENA_MAX, 1)


class FilteredThread:
    listener: Listener

    def __init__(self, source: Filter) -> None:
        self._actions, self._errors = SimpleQueue[Callable[[], None] | None](), SimpleQueue[Exception | None]()
        # Not `signal.pthread_sigmask`, which takes longer to name the signals than a command takes to start.
        mask = ctypes.create_string_buffer(128)
        libc("pthread_sigmask", _SIG_SETMASK, b"\xff" * 128, mask)
        try:
            threading.Thread(target=self._serve, daemon=True).start()
        finally:
            libc("pthread_sigmask", _SIG_SETMASK, mask, None)
        try:
            self.run(lambda: setattr(self, "listener", source.load()))
        except BaseException:
            self.end()
            raise
        self.listener.hasten()

    def run(self, action: Callable[[], None]) -> None:
        gc.disable()
        try:
            self._actions.put(action)
            if error := self._errors.get():
                raise error
        finally:
            gc.enable()

    def end(self) -> None:
        """What it has started stays under the filter."""
        self._actions.put(None)

    def run_once(self, action: Callable[[], None]) -> Listener:
        try:
            self.run(action)
        except BaseException:
            os.close(self.listener.descriptor)
            raise
        finally:
            self.end()
        return self.listener

    def _serve(self) -> None:
        while action := self._actions.get():
            try:
                action()
                self._errors.put(None)
            except Exception as error:
                self._errors.put(error)
