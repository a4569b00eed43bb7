"""A fork server: it imports what workers need once, and forks one for each request.

A request is one byte with four descriptors: the worker's input, output and errors, and a pipe that gets its process id
and closes when it has ended. Invariant: it has one thread and runs no trial, so each worker starts as if new.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import chain, count
from multiprocessing.connection import Connection
from typing import NoReturn

from org_chaos.runner.serve import serve
from org_chaos.sandbox import joining
from org_chaos.sandbox.confinement import Role, walls, worker_command
from org_chaos.sandbox.layout import Layout
from org_chaos.syscalls import kernel

_FIRST = ("org_chaos.engine.executor", "org_chaos.faults.disk.crash", "pyseccomp")
_LATER = ("engine", "faults", "checkers", "runner", "net", "diagnosis", "workloads")
_FEW_WORKERS = 4  # After more, it pays to load all that one may need.


def main() -> None:
    gc.disable()
    requests, ends = socket.socket(fileno=os.dup(0)), dict[int, int]()
    signal.signal(signal.SIGCHLD, lambda number, frame: _reap(ends))
    for module in _FIRST:
        _preload(module)
    later = _modules_below(_LATER)
    for forks in count():
        while forks >= _FEW_WORKERS and not select.select([requests], [], [], 0)[0] and (module := next(later, "")):
            _preload(module)
        if not (descriptors := socket.recv_fds(requests, 1, 4)[1]):
            os._exit(0)
        *streams, end = descriptors
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not (child := os.fork()):
            requests.close()
            _become_worker(streams, [end, *ends.values()])
        ends[child] = end
        with contextlib.suppress(BrokenPipeError):
            os.write(end, b"%d" % child)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        for descriptor in streams:
            os.close(descriptor)


def _reap(ends: dict[int, int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while child := os.waitpid(-1, os.WNOHANG)[0]:
            if child in ends:
                os.close(ends.pop(child))


def _preload(module: str) -> None:
    with contextlib.suppress(Exception):  # A worker that needs it will say why it cannot be loaded.
        import_module(module)


def _modules_below(packages: tuple[str, ...]) -> Iterator[str]:
    from pkgutil import walk_packages

    roots = (import_module(f"org_chaos.{name}") for name in packages)
    yield from (found.name for found in chain(*(walk_packages(root.__path__, f"{root.__name__}.") for root in roots)))


def _become_worker(streams: list[int], others: list[int]) -> NoReturn:
    try:
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        for descriptor in (*streams, *others):
            os.close(descriptor)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.setsid()
        gc.freeze()  # A collection would touch, and so copy, every page.
        gc.enable()
        with Connection(os.dup(0), writable=False) as requests:
            layout, role = requests.recv()
        if layout.confinement == "bubblewrap":
            _wall_in(layout, role)
        serve()
    except Exception as error:
        print(repr(error), file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _wall_in(layout: Layout, role: Role) -> None:
    """Return in a child that is inside. The tests keep the user's rights, which only a new program can have there."""
    if role == "tests" or not (keeper := joining.join(walls(layout, role))):
        os.execvp("bwrap", worker_command(layout, role))
    assert keeper.stdin
    lifeline = keeper.stdin
    joining.move_imports(layout.uncovered)
    if not (child := os.fork()):
        lifeline.close()
        return
    os.closerange(0, 2)
    signal.signal(signal.SIGHUP, lambda number, frame: lifeline.close())
    kernel.signal_when_orphaned(signal.SIGHUP)
    os.waitpid(child, 0)
    lifeline.close()
    os._exit(keeper.wait())
