"""Files with no name are in no snapshot. What matters of one is whether it was synced as it is when it gets a name."""

import contextlib
import os
from collections.abc import Iterator


class UnnamedFiles:
    """Each is reached by the path of one of its descriptors, under /proc."""

    def __init__(self) -> None:
        self._synced: dict[int, bytes] = {}  # By inode, as are the others: the digest of what it held then.
        self._written: dict[int, str] = {}
        self._is_clean: dict[int, bool] = {}  # Whether all writes to it were synchronous.
        self._spoilt: set[int] = set()  # A sync has failed, and no later one helps until it is written again.

    def note_write(self, file: str, inode: int, is_durable: bool, was_empty: bool) -> None:
        self._written[inode] = file
        self._is_clean[inode] = is_durable and (was_empty or self._is_clean.get(inode, False))
        self._spoilt.discard(inode)

    def note_sync(self, file: str) -> None:
        if (inode := os.stat(file).st_ino) not in self._spoilt:
            self._synced[inode] = _digest(file)

    def note_sync_of_all(self) -> None:
        for file in self._written.values():
            with contextlib.suppress(OSError):  # It has been closed, and its number may now be that of a pipe.
                if os.path.isfile(file):
                    self.note_sync(file)

    def note_failed_sync(self, file: str) -> None:
        self._spoilt.add(inode := os.stat(file).st_ino)
        self._synced.pop(inode, None)

    def was_synced(self, file: str) -> bool:
        inode = os.stat(file).st_ino
        return self._is_clean.get(inode, False) or self._synced.get(inode) == _digest(file)

    def forget(self) -> None:
        """Inode numbers come again."""
        for known in (self._synced, self._written, self._is_clean, self._spoilt):
            known.clear()


def descriptors_of(thread: int, name: str) -> Iterator[str]:
    """Those of a file that /proc shows by that name."""
    for entry in os.listdir(folder := f"/proc/{thread}/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"{folder}/{entry}") == name:
                yield f"{folder}/{entry}"


def _digest(file: str) -> bytes:
    from hashlib import file_digest  # Few programs need it, and it takes 3 ms to load.

    with open(file, "rb") as stream:
        return file_digest(stream, "sha256").digest()
