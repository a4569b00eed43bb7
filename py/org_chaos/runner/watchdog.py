"""The parent of a worker. Whatever a trial does to the worker, it leaves no process and keeps nobody waiting."""

import contextlib
import os
import select
import signal
import threading
import time

from org_chaos.syscalls import kernel, proc

_GRACE = 2.0  # Seconds that a worker has to end its trial, once nobody waits for it.
# Some programs signal their parent, to say that they are ready or to take it down with them.
_IGNORED = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")


def fork_worker(lifeline: int) -> None:
    """Return in a child. The other end of the pipe `lifeline` closes when the work is no longer wanted."""
    for name in _IGNORED:
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    if not (worker := os.fork()):
        return
    if kernel.IS_LINUX:
        kernel.adopt_orphans()
    threading.Thread(target=_kill_if_abandoned, args=(worker, lifeline), daemon=True).start()
    while os.WIFSTOPPED(os.waitpid(worker, os.WUNTRACED)[1]):
        os.kill(worker, signal.SIGCONT)
    with contextlib.suppress(ChildProcessError):  # None is left.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                proc.signal_all(proc.descendants(), signal.SIGKILL)
                time.sleep(0.001)
    os._exit(0)


def _kill_if_abandoned(worker: int, lifeline: int) -> None:
    poll = select.poll()
    poll.register(lifeline, select.POLLHUP)
    poll.poll()
    time.sleep(_GRACE)
    if worker in proc.descendants():
        proc.signal_all([worker], signal.SIGKILL)
