"""A worker's main loop. It keeps one resident object, and calls functions on it for the pool."""

import gc
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from org_chaos.core.errors import Cancelled, NoEvidence
from org_chaos.runner.watchdog import fork_worker

Resident = TypeVar("Resident")
Item = TypeVar("Item")
R = TypeVar("R")

_GOOD_BATCH, _LONGEST_BATCH = 0.05, 0.5  # Seconds.
_OBJECTS_PER_COLLECTION = 100_000  # Importing and recording make many objects, and little garbage.


def in_turn(resident: Resident, function: Callable[[Resident, Item], R], items: list[Item]) -> tuple[list[R], int]:
    """The results of the first items, and how many make a good batch. It stops early if they have turned slow."""
    results, began, spent = [], time.monotonic(), 0.0
    for item in items:
        results.append(function(resident, item))
        if (spent := time.monotonic() - began) > _LONGEST_BATCH:
            break
    return results, int(len(results) * _GOOD_BATCH / max(spent, 1e-6))


def serve() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    fork_worker(lifeline=0)
    # Only here: the pool needs this module too, and none of these.
    from org_chaos.process.supervisor import StartedWrongly
    from org_chaos.sandbox.sandbox import Sandbox

    requests, replies = Connection(os.dup(0), writable=False), Connection(os.dup(1), readable=False)
    os.dup2(2, 1)
    layout, confined = requests.recv()
    sandbox = Sandbox(layout, requests.fileno(), confined)
    resident: object = None
    try:
        while True:
            installs, function, arguments = requests.recv()
            reply: object = StartedWrongly()
            sandbox.reads.disturbances = 0
            if installs and confined:
                sandbox.log_reads()
            while isinstance(reply, StartedWrongly):
                try:
                    reply = function(sandbox if installs else resident, *arguments)
                except (NoEvidence, StartedWrongly) as error:
                    reply = error
                except OSError as error:
                    reply = NoEvidence(f"the trial could not go on: {sandbox.as_shown(str(error))}")
                if sandbox.supervisor.is_kept and isinstance(reply, tuple):
                    sandbox.supervisor.end()
                    sandbox.supervisor.is_kept = False
                else:
                    sandbox.supervisor.end_all()
            if installs and not isinstance(reply, NoEvidence):
                resident, reply = reply, None
            replies.send((reply, sandbox.take_reads()))
    except (EOFError, BrokenPipeError, Cancelled):
        pass
    except Exception as bug:
        import traceback

        frames = (
            f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in traceback.extract_tb(bug.__traceback__)
        )
        print(f"{bug!r} at {' > '.join(frames)}", flush=True)
    finally:
        sandbox.supervisor.end_all()
        sandbox.disk.close()
    os._exit(0)
