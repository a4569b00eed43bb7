import os
import sys

import redis

store = redis.Redis(port=int(os.environ["REDIS_PORT"]))


def pop_first():
    if job := store.lpop("jobs"):
        store.incrby("credit", int(job))


def pop_last():
    if job := store.lindex("jobs", 0):
        store.incrby("credit", int(job))
        store.lpop("jobs")


def together():
    def work(transaction):
        if job := transaction.lindex("jobs", 0):
            transaction.multi()
            transaction.incrby("credit", int(job))
            transaction.lpop("jobs")

    store.transaction(work, "jobs")


{way.__name__: way for way in (pop_first, pop_last, together)}[sys.argv[1]]()
