"""The bytes behind the chunks of every file that was seen."""

import contextlib
import os

from org_chaos.core.content import CHUNK, Content

_INLINE = 1024  # A chunk up to this size stands for itself; a larger one is stored under its digest.
_TAILS_KEPT = 64
_BLANK = bytes(CHUNK)


class Store:
    """Contents by hash, each kept once and shared by all workers."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.added = 0  # Bytes that this worker has stored.
        self._known: set[bytes] = set()
        self._blank = b""  # The digest of a chunk of zeros, once one was kept.
        self._tails: dict[bytes, tuple[str, bytes]] = {}  # By its first bytes: the file and data of a short chunk.

    def keep_chunk(self, data: bytes) -> bytes:
        if len(data) <= _INLINE:
            return data
        if (is_blank := data == _BLANK) and self._blank:  # Most of a log that a database has laid out in advance.
            return self._blank
        from hashlib import sha256  # It loads OpenSSL, which a run with only small files is spared.

        digest = sha256(data).digest()
        if digest not in self._known:
            if not os.path.exists(path := f"{self._folder}/{digest.hex()}"):
                self._write(path, data)
            self._known.add(digest)
        self._blank = digest if is_blank else self._blank
        return digest

    def _write(self, path: str, data: bytes) -> None:
        """A chunk that only adds to a recent one shares its file, so a growing log is stored once, not once a line."""
        draft, earlier = self._tails.pop(data[:_INLINE], ("", b""))
        if not draft or not data.startswith(earlier):
            draft, earlier = f"{path}.{os.urandom(4).hex()}", b""
        with open(draft, "ab") as file:
            self.added += file.write(data[len(earlier) :])
        with contextlib.suppress(FileExistsError):
            os.link(draft, path)
        if len(data) < CHUNK:
            self._tails[data[:_INLINE]] = draft, data
        if len(self._tails) > _TAILS_KEPT:
            del self._tails[next(iter(self._tails))]

    def chunk(self, content: Content, index: int) -> bytes:
        if (length := min(content.size - index * CHUNK, CHUNK)) <= _INLINE:
            return content.chunk(index)
        with open(f"{self._folder}/{content.chunk(index).hex()}", "rb") as file:
            return file.read(length)

    def keep(self, data: bytes) -> Content:
        return Content().changed(len(data), self._chunks(0, data))

    def _chunks(self, first: int, data: bytes) -> dict[int, bytes]:
        return {first + at // CHUNK: self.keep_chunk(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK)}

    def overwritten(self, content: Content, start: int, data: bytes) -> Content:
        """`content` with `data` at `start`, as far as that lies within its size."""
        stop, first = min(start + len(data), content.size), start // CHUNK
        if start >= stop:
            return content
        head, tail = self.load(content, first * CHUNK, start), self.load(content, stop, -(-stop // CHUNK) * CHUNK)
        return content.changed(content.size, self._chunks(first, head + data[: stop - start] + tail))

    def resized(self, content: Content, size: int) -> Content:
        """Cut short, or filled up with zeros."""
        if size == content.size:
            return content
        whole = min(size, content.size) // CHUNK
        rest = self.load(content, whole * CHUNK, size).ljust(size - whole * CHUNK, b"\0")
        return content.changed(size, self._chunks(whole, rest))

    def differing(self, old: Content, new: Content) -> range:
        """The bytes of `new` from the first to the last that `old` does not have."""
        if not (unlike := list(new.unlike(old))):
            return range(new.size, new.size)
        first, last = ([self.load(c, i * CHUNK, (i + 1) * CHUNK) for c in (old, new)] for i in (unlike[0], unlike[-1]))
        start = unlike[0] * CHUNK + len(os.path.commonprefix(first))
        if old.size != new.size:
            return range(start, new.size)
        return range(start, unlike[-1] * CHUNK + len(last[1]) - len(os.path.commonprefix([d[::-1] for d in last])))

    def load(self, content: Content, start: int = 0, stop: int | None = None) -> bytes:
        stop = content.size if stop is None else min(stop, content.size)
        data = b"".join(self.chunk(content, index) for index in range(start // CHUNK, -(-stop // CHUNK)))
        return data[start % CHUNK :][: max(stop - start, 0)]
