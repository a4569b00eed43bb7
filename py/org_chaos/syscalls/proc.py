"""The processes that a worker has started, however far they have wandered."""

import contextlib
import os
import re
from collections.abc import Collection, Container, Iterable, Iterator

from org_chaos.syscalls.kernel import proc_fields, read_proc, write_memory

_ENV_START = 47  # Among the fields of /proc/PID/stat that follow the name.
_AT_REST = re.compile(r"\nState:\s[^RD](?:.*\nvoluntary_ctxt_switches:\s(\d+))?", re.DOTALL)


def threads(process: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{process}/task")]
    except OSError:
        return []


def descendants(ancestor: int | None = None) -> list[int]:
    """Parents before their children."""
    ancestor = ancestor or os.getpid()
    if not os.path.exists("/proc/thread-self/children"):
        import psutil

        try:
            return [child.pid for child in psutil.Process(ancestor).children(recursive=True)]
        except psutil.Error:
            return []
    found = [ancestor]
    for process in found:
        for thread in threads(process):
            found += map(int, read_proc(f"{process}/task/{thread}/children").split())
    return found[1:]


def open_files(process: int) -> Iterator[str]:
    """Where its descriptors lead, such as `socket:[17]`."""
    with contextlib.suppress(OSError), os.scandir(f"/proc/{process}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                yield os.readlink(descriptor.path)


def socket_holders(processes: Iterable[int]) -> dict[str, int]:
    """Which of them has each socket, by its inode."""
    files = ((target, process) for process in processes for target in open_files(process))
    return {target[8:-1]: process for target, process in files if target.startswith("socket:[")}


def internet_sockets(inodes: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """The table in /proc/net of each, and its local and remote address as written there. A table takes milliseconds."""
    for table in ("tcp", "tcp6", "udp", "udp6") if inodes else ():
        for _, local, remote, *fields in map(str.split, read_proc(f"net/{table}").splitlines()[1:]):
            if fields[6] in inodes:
                yield table, local, remote


def run_state(thread: int) -> str:
    """The letter that `ps` shows, or nothing if the thread has gone."""
    return read_proc(f"{thread}/stat").rpartition(")")[2][1:2]


def rest_mark(processes: Iterable[int], ignored: Container[int] = ()) -> frozenset[tuple[int, str]] | None:
    """None while any thread is at work. Two equal marks mean that none has run in between."""
    mark = set()
    for thread in (thread for process in processes for thread in threads(process) if thread not in ignored):
        rest = _AT_REST.search(status := read_proc(f"{thread}/status"))
        if status and not rest:
            return None
        mark.add((thread, (rest and rest[1]) or ""))
    return frozenset(mark)


def process_of(thread: int) -> int:
    return int(proc_fields(f"{thread}/status").get("Tgid", thread))


def session_of(process: int) -> int | None:
    try:
        return os.getsid(process)
    except ProcessLookupError:
        return None


def command_line(process: int) -> str:
    return read_proc(f"{process}/cmdline").replace("\0", " ").strip()


def rewrite_environment(process: int, variables: list[bytes]) -> None:
    """Of a process that is held at its start. Each must be as long as the one whose place it takes."""
    start = int(read_proc(f"{process}/stat").rpartition(")")[2].split()[_ENV_START])
    write_memory(process, start, b"\0".join(variables))


def signal_all(processes: Iterable[int], signal: int) -> None:
    for process in processes:
        try:
            os.kill(process, signal)
        except (ProcessLookupError, PermissionError):
            continue
