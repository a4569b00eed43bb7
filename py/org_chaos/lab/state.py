"""What a trial's files look like, as plain data.

A path here is relative to the trial: `project/…`, `home/…` or `tmp/…`.
"""

import contextlib
import hashlib
import os
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

CHUNK = 64 * 1024
_INLINE = 1024  # A chunk up to this size stands for itself; a larger one is stored under its digest.
_TAILS_KEPT = 64
_SHOWN_AS = {"project": "", "home": "~/", "tmp": "$TMPDIR/"}
AREAS = tuple(_SHOWN_AS)


class Content(NamedTuple):
    size: int = 0
    chunks: tuple[bytes, ...] = ()


class Entry(NamedTuple):
    kind: Literal["file", "folder", "link", "special"]
    mode: int  # With the type bits.
    content: Content = Content()  # Of a link, its target.
    names: tuple[str, ...] = ()  # All paths of a file that has more than one.
    modified: int = 0

    @property
    def essence(self) -> tuple[object, ...]:
        """What makes two states distinct. The time of a change does not."""
        return self[:4]


State = dict[str, Entry | None]
"""The paths that differ from some earlier state; None for one that is gone."""


class Store:
    """Contents by hash, each kept once and shared by all workers."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._known: set[bytes] = set()
        self._tails: dict[bytes, tuple[str, bytes]] = {}  # By its first bytes: the file and data of a short chunk.

    def keep_chunk(self, data: bytes) -> bytes:
        if len(data) <= _INLINE:
            return data
        digest = hashlib.sha256(data).digest()
        if digest not in self._known:
            if not os.path.exists(path := f"{self._folder}/{digest.hex()}"):
                self._write(path, data)
            self._known.add(digest)
        return digest

    def _write(self, path: str, data: bytes) -> None:
        """A chunk that only adds to a recent one shares its file, so a growing log is stored once, not once a line."""
        draft, earlier = self._tails.pop(data[:_INLINE], ("", b""))
        if not draft or not data.startswith(earlier):
            draft, earlier = f"{path}.{os.urandom(4).hex()}", b""
        with open(draft, "ab") as file:
            file.write(data[len(earlier) :])
        with contextlib.suppress(FileExistsError):
            os.link(draft, path)
        if len(data) < CHUNK:
            self._tails[data[:_INLINE]] = draft, data
        if len(self._tails) > _TAILS_KEPT:
            del self._tails[next(iter(self._tails))]

    def chunk(self, content: Content, index: int) -> bytes:
        if (length := min(content.size - index * CHUNK, CHUNK)) <= _INLINE:
            return content.chunks[index]
        with open(f"{self._folder}/{content.chunks[index].hex()}", "rb") as file:
            return file.read(length)

    def keep(self, data: bytes) -> Content:
        return Content(len(data), tuple(self.keep_chunk(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK)))

    def overwritten(self, content: Content, start: int, data: bytes) -> Content:
        """`content` with `data` at `start`, as far as that lies within its size."""
        stop, chunks = min(start + len(data), content.size), list(content.chunks)
        for index in range(start // CHUNK, -(-stop // CHUNK)) if start < stop else ():
            chunk, base = bytearray(self.chunk(content, index)), index * CHUNK
            first, last = max(start, base), min(stop, base + CHUNK)
            chunk[first - base : last - base] = data[first - start : last - start]
            chunks[index] = self.keep_chunk(bytes(chunk))
        return content._replace(chunks=tuple(chunks))

    def resized(self, content: Content, size: int) -> Content:
        """Cut short, or filled up with zeros."""
        if size == content.size:
            return content
        whole = min(size, content.size) // CHUNK
        rest = self.keep(self.load(content, whole * CHUNK, size).ljust(size - whole * CHUNK, b"\0"))
        return Content(size, content.chunks[:whole] + rest.chunks)

    def differing(self, old: Content, new: Content) -> range:
        """The bytes of `new` from the first to the last that `old` does not have."""
        unlike = [index for index, chunk in enumerate(new.chunks) if old.chunks[index : index + 1] != (chunk,)]
        if not unlike:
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


def has_content(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "file" and entry.content.size > 0


def same(one: Entry | None, other: Entry | None) -> bool:
    return (one and (one.kind, one.content)) == (other and (other.kind, other.content))


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_noise(path: str) -> bool:
    """Python's byte code is a cache, not the program's state."""
    return "/__pycache__" in path


def shown(path: str) -> str:
    """A path as the user would write it."""
    area, _, rest = path.partition("/")
    return (_SHOWN_AS[area] + rest).rstrip("/") or "."


def matches(name: str, glob: str) -> bool:
    """Whether a glob names this `shown` path, a folder above it or, if it has no slash, any part of it."""
    glob = os.path.normpath(glob).replace("$HOME", "~", 1)
    if name == glob or fnmatchcase(name, glob.replace("**/", "*")) or fnmatchcase(name, glob + "/*"):
        return True
    return "/" not in glob and any(fnmatchcase(part, glob) for part in name.split("/"))
