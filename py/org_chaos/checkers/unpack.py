"""What a compressed file holds, a piece at a time. A file that is cut short or damaged gives what it can."""

import zlib
from collections.abc import Callable, Iterator
from typing import Protocol

from org_chaos.core.content import CHUNK, Content
from org_chaos.fs.store import Store

_PIECE = 2**20
_MAX_XZ_MEMORY = 2**27  # Enough for `xz -9`.
_ZIP_MEMBER, _ZIP_HEADER_SIZE = b"PK\x03\x04", 30
_ZIP_DEFLATED, _ZIP_BZIP2 = 8, 12


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


_Format = Callable[[], tuple[_Decompressor, type[Exception]]]
"""Gives a decompressor for one stream, and what it raises at damage."""


def chunks(store: Store, content: Content, start: int = 0) -> Iterator[bytes]:
    return (store.load(content, at, at + CHUNK) for at in range(start, content.size, CHUNK))


def unpacked(store: Store, content: Content) -> Iterator[bytes]:
    """Nothing if the first bytes are of no known format."""
    head = store.load(content, 0, 6)
    try:
        if head.startswith(_ZIP_MEMBER):
            for start, packing in _zip_members(store, content):
                yield from _streams(chunks(store, content, start), packing, only_first=True)
        elif found := _format_of(head):
            yield from _streams(chunks(store, content), found)
    except ImportError:  # Python can be built without bzip2 and xz.
        return


def _format_of(head: bytes) -> _Format | None:
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0
    if is_zlib or head.startswith(b"\x1f\x8b"):
        return _gzip_or_zlib
    return _bzip2 if head.startswith(b"BZh") else _xz if head == b"\xfd7zXZ\0" else None


def _zip_members(store: Store, content: Content) -> Iterator[tuple[int, _Format]]:
    """Where compressed data starts. An archive whose writer was killed has no index, so each header is looked for."""
    for offset in range(0, content.size, CHUNK):
        data, at = store.load(content, offset, offset + CHUNK + _ZIP_HEADER_SIZE), -1
        while 0 <= (at := data.find(_ZIP_MEMBER, at + 1)) < CHUNK:
            method, name, extra = (int.from_bytes(data[at + n : at + n + 2], "little") for n in (8, 26, 28))
            if method in (_ZIP_DEFLATED, _ZIP_BZIP2):
                yield offset + at + _ZIP_HEADER_SIZE + name + extra, _deflate if method == _ZIP_DEFLATED else _bzip2


def _streams(packed: Iterator[bytes], packing: _Format, only_first: bool = False) -> Iterator[bytes]:
    """A log that is appended to is one stream after another."""
    stream, damage = packing()
    for data in packed:
        piece = b""
        while data or piece:
            try:
                piece = stream.decompress(data, _PIECE)
            except damage:
                return
            yield piece
            if not stream.eof:
                data = getattr(stream, "unconsumed_tail", b"")  # Only zlib hands back what it has not got to.
            elif only_first:
                return
            else:
                data, piece, stream = stream.unused_data, b"", packing()[0]


def _gzip_or_zlib() -> tuple[_Decompressor, type[Exception]]:
    return zlib.decompressobj(32 + zlib.MAX_WBITS), zlib.error


def _deflate() -> tuple[_Decompressor, type[Exception]]:
    return zlib.decompressobj(-zlib.MAX_WBITS), zlib.error


def _bzip2() -> tuple[_Decompressor, type[Exception]]:
    import bz2

    return bz2.BZ2Decompressor(), OSError


def _xz() -> tuple[_Decompressor, type[Exception]]:
    import lzma

    return lzma.LZMADecompressor(memlimit=_MAX_XZ_MEMORY), lzma.LZMAError
