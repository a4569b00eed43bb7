"""What a trial's files look like, as plain data.

A path here is relative to the trial: `project/…`, `home/…` or `tmp/…`.
"""

import hashlib
import os
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

CHUNK = 64 * 1024
_INLINE = 1024  # A chunk up to this size stands for itself; a larger one is stored under its digest.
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

    def keep_chunk(self, data: bytes) -> bytes:
        if len(data) <= _INLINE:
            return data
        digest = hashlib.sha256(data).digest()
        if digest not in self._known:
            path = f"{self._folder}/{digest.hex()}"
            if not os.path.exists(path):
                with open(draft := f"{path}.{os.urandom(4).hex()}", "wb") as file:
                    file.write(data)
                os.rename(draft, path)
            self._known.add(digest)
        return digest

    def chunk(self, content: Content, index: int) -> bytes:
        if content.size - index * CHUNK <= _INLINE:
            return content.chunks[index]
        with open(f"{self._folder}/{content.chunks[index].hex()}", "rb") as file:
            return file.read()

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
