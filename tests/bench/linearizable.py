"""The benchmark of the linearizability checker, on Jepsen's histories of etcd, beside the brute force of the tests.

usage: linearizable.py [FOLDER], or with the folder in $HISTORIES. It holds the `etcd_*.log` of Porcupine's test data,
and `answers.tsv`, with each name and "linearizable" or "not".
"""

import os
import signal
import statistics
import sys
import time
from pathlib import Path

from org_chaos.checkers.linearizability import is_linearizable

sys.path[0] = str(Path(__file__).parent.parent)
from jepsen import by_brute_force, from_log  # noqa: E402

ROUNDS, PATIENCE = 5, 1.0  # Seconds of CPU time for one history.


def give_up(*_):
    raise TimeoutError


def timed(check, calls):
    """The answer is None if it has run out of time."""
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        return check(calls), time.process_time() - began
    except TimeoutError:
        return None, PATIENCE
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main(folder):
    signal.signal(signal.SIGPROF, give_up)
    answers = dict(line.split() for line in (folder / "answers.tsv").read_text().splitlines())
    histories = [from_log((folder / name).read_text()) for name in answers]
    print(f"{len(histories)} histories, {sum(len(calls) - 1 for calls in histories):,} operations; CPU time")
    for name, check, times in (("org-chaos", is_linearizable, ROUNDS), ("brute force", by_brute_force, 1)):
        rounds = [[timed(check, calls) for calls in histories] for _ in range(times)]
        found = [answer for answer, _ in rounds[0]]
        assert all(own in (None, known == "linearizable") for own, known in zip(found, answers.values(), strict=True))
        total, slowest = (statistics.median(f(s for _, s in results) for results in rounds) for f in (sum, max))
        print(
            f"{name:11} {len(found) - found.count(None):3} right, {found.count(None):2} given up after {PATIENCE:g} s; "
            f"{total:6.3f} s in all, {slowest:.3f} s for the slowest (median of {times})"
        )


if __name__ == "__main__":
    if place := next(iter(sys.argv[1:]), os.environ.get("HISTORIES")):
        main(Path(place))
    else:
        print("Not run: name the folder of the histories in HISTORIES.")
