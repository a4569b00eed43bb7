"""The states that `power-loss` tries, against a naive enumerator of the model that the manual states."""

import random
import stat

import pytest

from naive_disk import NaiveDisk, area
from org_chaos.core.calls import FileCall
from org_chaos.core.history import History, Result, Start
from org_chaos.core.state import Entry
from org_chaos.fs.crash_states import crash_state, losses
from org_chaos.fs.durability import Durability
from org_chaos.fs.store import Store

FOLDERS = ("project", "project/d", "home")
PATHS = ("project/a", "project/b", "project/d/c", "home/h")
SIZES = (1, 7, 300, 600, 1600, 9000)


def step(disk, choose, letter):
    """Do something to the naive disk, and give the call that does the same."""
    files, path = disk.files(), choose.choice(PATHS[: choose.choice([1, 4])])
    if path not in files:
        disk.create(path)
        return FileCall("create", path)
    size, kind = len(files[path]), choose.choice(["write"] * 6 + ["resize", "rename", "remove", "sync", "sync folder"])
    if kind == "write":
        start, length = choose.choice([0, size, choose.randint(0, size)]), choose.choice(SIZES)
        disk.write(path, start, letter * length, durable := choose.random() < 0.15)
        return FileCall("write", path, size=length, offset=start, durable=durable)
    if kind == "resize":
        disk.resize(path, new := choose.choice([new for new in (0, *SIZES) if new != size]))
        return FileCall("resize", path, size=new)
    if kind == "rename" and (others := [other for other in PATHS if other != path and area(other) == area(path)]):
        disk.rename(path, to := choose.choice(others))
        return FileCall("rename", path, to)
    if kind == "remove":
        disk.remove(path)
        return FileCall("remove", path)
    disk.sync(path := path if kind == "sync" else choose.choice(FOLDERS))
    return FileCall("sync", path)


@pytest.mark.parametrize("strict", [False, True], ids=["ordered", "strict"])
def test_the_states_are_those_of_the_naive_enumerator(strict, tmp_path):
    store, counted = Store(str(tmp_path)), 0

    def entries(files):
        return {path: Entry("file", stat.S_IFREG, store.keep(data)) for path, data in files.items()}

    for seed in range(120):
        choose = random.Random(seed)
        first = {"project/a": b"o" * choose.choice(SIZES), "home/h": b"old"}
        naive, history, seen, changes = NaiveDisk(first, strict), History(), first, {}
        before = entries(first) | dict.fromkeys(FOLDERS, Entry("folder", stat.S_IFDIR))
        history.record("run", Start(), changes={})
        for letter in b"ABCDEFGH"[: choose.randint(1, 8)]:
            history.record("run", call := step(naive, choose, bytes([letter])), changes=changes)
            now = naive.files()
            changed = [path for path in PATHS if seen.get(path) != now.get(path) or path == call.to]
            changes, seen = {path: entries(now).get(path) for path in changed}, now
        end = history.record("run", Result(), changes=changes)
        disk = Durability(history, 0, before.get, store, strict)
        disk.advance_to(end.invoked)

        def states(coming, disk=disk, before=before):
            left = (before | crash_state(disk, loss).files for loss in losses(disk, coming))
            return {frozenset((p, store.load(files[p].content)) for p in PATHS if files.get(p)) for files in left}

        expected = naive.states()
        is_equal = states(None) == expected  # Or pytest would take minutes to show the difference.
        assert is_equal, f"seed {seed}: {[str(event.op) for event in history.of(FileCall)]}"
        assert states(FileCall("write", "project/a")) <= expected
        counted += len(expected)
    assert counted > 500
