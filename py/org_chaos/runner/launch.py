"""Asking the fork server for a process. One is started on first use, and serves until we exit."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import threading
import weakref

from org_chaos.sandbox.confinement import python_command
from org_chaos.syscalls.kernel import proc_fields, read_proc

_INHERITED = ("Umask", "Uid", "Gid", "Groups", "Cpus_allowed", "CapEff", "NoNewPrivs", "Seccomp_filters")
_lock = threading.Lock()


class _ForkServer:
    latest: "_ForkServer | None" = None

    def __init__(self, command: list[str], env: dict[str, str], heritage: object) -> None:
        self.heritage, (self.requests, theirs) = heritage, socket.socketpair()
        nothing = subprocess.DEVNULL
        with theirs:
            self.process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=nothing, stderr=nothing, cwd="/", env=env, start_new_session=True
            )
        weakref.finalize(self, _end, self.process, self.requests, os.getpid())


def _end(process: subprocess.Popen[bytes], requests: socket.socket, owner: int) -> None:
    requests.close()
    if owner == os.getpid():
        process.kill()
        process.wait()


def fork_server() -> _ForkServer:
    """One whose children inherit what ours would now. An outdated one ends with the last `Launch` that holds it."""
    command, status = python_command("org_chaos.runner.fork_server", "main"), proc_fields("self/status")
    env = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "LANG", "LC_", "LD_"))}
    heritage = os.getpid(), os.nice(0), command, env, read_proc("self/limits"), [*map(status.get, _INHERITED)]
    with _lock:
        server = _ForkServer.latest
        if not server or server.heritage != heritage or server.process.poll() is not None:
            server = _ForkServer.latest = _ForkServer(command, env, heritage)
        return server


class Launch:
    def __init__(self, streams: list[int]) -> None:
        """They become its input, output and errors. This does not wait for it."""
        self._server, (self._end, theirs) = fork_server(), os.pipe()
        with contextlib.suppress(ConnectionError):  # Its output then closes, as if it had died.
            socket.send_fds(self._server.requests, [b"w"], [*streams, theirs])
        os.close(theirs)

    def wait(self, patience: float) -> None:
        """Until it has ended. After that many seconds it is killed."""
        with open(self._end, "rb", buffering=0) as end:
            process, poll = end.read(32), select.poll()
            poll.register(end, select.POLLIN)
            if not poll.poll(patience * 1000):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(process), signal.SIGKILL)
            end.read()
