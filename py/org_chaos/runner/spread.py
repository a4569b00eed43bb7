"""Spreading work over the workers."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from org_chaos.runner.serve import Item, R, Resident, in_turn
from org_chaos.runner.worker import Call, Worker, ready

_QUEUE_DEPTH = 2  # A worker has its next batch at hand when it finishes one.


def spread(
    function: Callable[[Resident, Item], R],
    items: deque[Item],
    lead: Worker[Resident],
    joining: Sequence[Worker[Resident]],
    cancel: threading.Event,
) -> Iterator[tuple[Item, R]]:
    """Give each item with its result, in any order, taking them from `items` as workers come free.

    Quick items go in batches, since a message costs a tenth of the quickest trial.
    A worker in `joining` takes part once it has answered, if its last request is answered with True.
    """
    batches: dict[Worker[Resident], deque[tuple[list[Item], Call[tuple[list[R], int]]]]] = {lead: deque()}
    joining, workers, size = list(joining), 1 + len(joining), 1
    while True:
        for depth in range(_QUEUE_DEPTH):
            for worker, queue in batches.items():
                if len(queue) == depth and len(items) > depth * len(batches):
                    fair_share = len(items) // (2 * _QUEUE_DEPTH * workers)  # So that they all end together.
                    batch = [items.popleft() for _ in range(max(1, min(size, fair_share)))]
                    queue.append((batch, worker.submit(in_turn, function, batch)))
        busy = [worker for worker, queue in batches.items() if queue]
        if not busy:
            return
        for worker in ready(busy + joining, cancel):
            if worker in batches:
                batch, call = batches[worker].popleft()
                results, size = call.result()
                items.extendleft(reversed(batch[len(results) :]))
                yield from zip(batch, results, strict=False)
            else:
                reply = worker.result()
                if worker.is_idle:
                    joining.remove(worker)
                    if reply is True:
                        batches[worker] = deque()
