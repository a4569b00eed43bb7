import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from org_chaos.core.content import CHUNK
from org_chaos.fs import disk as disk_module
from org_chaos.fs.folders import copy_tree
from org_chaos.fs.store import Store

PATHS = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "n", "n/a"])


def patch(path, _):
    with open(path, "r+b") as file:
        file.seek(CHUNK - 2)
        file.write(b"across two chunks")


OPERATIONS = {
    "write": lambda path, other: Path(path).write_text(other),
    "patch": patch,
    "shrink": lambda path, _: os.truncate(path, 1),
    "remove": lambda path, _: os.unlink(path),
    "remove all": lambda path, _: shutil.rmtree(path),
    "mkdir": lambda path, _: os.mkdir(path),
    "chmod": lambda path, _: os.chmod(path, 0o710),
    "symlink": lambda path, other: os.symlink(other, path),
    "rename": os.rename,
    "link": os.link,
}
STEPS = st.lists(
    st.lists(st.tuples(st.sampled_from(sorted(OPERATIONS)), PATHS, PATHS), max_size=4), min_size=1, max_size=6
)


def picture(root):
    paths = sorted(Path(folder, name) for folder, folders, files in os.walk(root) for name in folders + files)
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes())
        for path in paths
    }, [[other for other in paths if other.lstat().st_ino == p.lstat().st_ino] for p in paths if not p.is_symlink()]


def without_inotify(root):
    raise OSError


@pytest.mark.parametrize("watcher", [disk_module.InotifyWatcher, without_inotify], ids=["inotify", "walking"])
@settings(max_examples=120)
@given(STEPS, st.randoms(use_true_random=False))
def test_every_state_that_was_seen_can_be_restored_in_any_order(watcher, steps, random):
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patched:
        patched.setattr(disk_module, "InotifyWatcher", watcher)
        for name, content in {"a": b"x" * 3 * CHUNK, "b": b"b", "d/a": b"da", "d/e/a": b"dea"}.items():
            Path(scratch, "pristine", name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, "pristine", name).write_bytes(content)
        root, floor = f"{scratch}/tree", {}
        copy_tree(f"{scratch}/pristine", root)
        disk = disk_module.Disk(root, f"{scratch}/pristine", Store(scratch))
        seen = [({}, picture(root))]
        for batch in steps:
            for operation, path, other in batch:
                with contextlib.suppress(OSError):
                    OPERATIONS[operation](f"{root}/{path}", f"{root}/{other}")
            seen.append((disk.delta(), picture(root)))
        for delta, expected in random.sample(seen, len(seen)):
            disk.restore(floor, delta)
            assert picture(root) == expected
        disk.close()
