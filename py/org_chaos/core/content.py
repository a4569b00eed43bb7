"""What a file holds, as the hashes of its chunks."""

from collections.abc import Iterator
from typing import NamedTuple

CHUNK = 64 * 1024
_GROUP = 128


class Content(NamedTuple):
    """Chunks are in groups, which versions share, so a small change to a large file takes little memory."""

    size: int = 0
    groups: tuple[tuple[bytes, ...], ...] = ()

    def chunk(self, index: int) -> bytes:
        return self.groups[index // _GROUP][index % _GROUP]

    def changed(self, size: int, chunks: dict[int, bytes]) -> "Content":
        """At this size, with these chunks. They must include any that is new or has another length."""
        count = -(-size // CHUNK)
        groups = list(self.groups[: -(-count // _GROUP)])
        for place in sorted({index // _GROUP for index in chunks} | ({len(groups) - 1} if groups else set())):
            indexes = range(place * _GROUP, min((place + 1) * _GROUP, count))
            groups[place : place + 1] = [tuple(chunks[i] if i in chunks else self.chunk(i) for i in indexes)]
        return Content(size, tuple(groups))

    def unlike(self, other: "Content") -> Iterator[int]:
        """The indexes of the chunks that `other` does not have at the same place."""
        for place, group in enumerate(self.groups):
            if group != (others := other.groups[place] if place < len(other.groups) else ()):
                yield from (place * _GROUP + i for i, chunk in enumerate(group) if others[i : i + 1] != (chunk,))
