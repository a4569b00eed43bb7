"""Reading one path into an `Entry`, and writing it back."""

import os
import stat
from collections.abc import Sequence

from org_chaos.core.content import CHUNK, Content
from org_chaos.core.errors import Overrun
from org_chaos.core.limits import MAX_FILE_SIZE
from org_chaos.core.state import Entry
from org_chaos.fs.attributes import read_attributes, write_attributes
from org_chaos.fs.store import Store


def read_entry(
    store: Store, path: str, info: os.stat_result, old: Content | None = None, spans: Sequence[range] = ()
) -> Entry:
    """With `old`, only the bytes in `spans` are taken to have changed since."""
    if stat.S_ISDIR(info.st_mode):
        return Entry("folder", info.st_mode, attributes=read_attributes(path), modified=info.st_mtime_ns)
    if stat.S_ISLNK(info.st_mode):
        return Entry("link", info.st_mode, store.keep(os.fsencode(os.readlink(path))))
    if not stat.S_ISREG(info.st_mode):
        return Entry("special", info.st_mode)
    if info.st_size > MAX_FILE_SIZE:
        raise Overrun(f"{os.path.basename(path)} passed the limit of {MAX_FILE_SIZE >> 30} GB on the size of one file")
    content = _read_content(store, path, info.st_size, old or Content(), spans) if info.st_size else Content()
    return Entry("file", info.st_mode, content, (), read_attributes(path), info.st_mtime_ns)


def _read_content(store: Store, path: str, size: int, old: Content, spans: Sequence[range]) -> Content:
    whole = min(old.size, size) // CHUNK
    written = {index for span in spans for index in range(span.start // CHUNK, min(whole, -(-span.stop // CHUNK)))}
    descriptor, chunks = os.open(path, os.O_RDONLY | os.O_NONBLOCK), {}
    try:
        for index in (*written, *range(whole, -(-size // CHUNK))):
            length = min(CHUNK, size - index * CHUNK)
            chunks[index] = store.keep_chunk(os.pread(descriptor, length, index * CHUNK).ljust(length, b"\0"))
    finally:
        os.close(descriptor)
    return old.changed(size, chunks)


def names_of(root: str, info: os.stat_result, likely: set[str]) -> tuple[str, ...]:
    """All paths below `root` of a file with hard links. The tree is searched only if the likely ones are not all."""

    def is_the_file(path: str) -> bool:
        try:
            return os.lstat(f"{root}/{path}").st_ino == info.st_ino
        except OSError:
            return False

    names = set(filter(is_the_file, likely))
    if len(names) < info.st_nlink:
        everything = (f"{folder}/{name}" for folder, _, files in os.walk(root) for name in files)
        names = set(filter(is_the_file, (path[len(root) + 1 :] for path in everything)))
    return tuple(sorted(names))


def write_entry(store: Store, path: str, entry: Entry, present: Entry | None = None) -> None:
    """Create `path`, or change the `present` one in place. A folder's time is left to the caller, who may fill it."""
    if entry.kind == "link":
        os.symlink(os.fsdecode(store.load(entry.content)), path)
    elif entry.kind == "special":
        os.mknod(path, entry.mode)
    elif entry.kind == "folder":
        if not present:
            os.mkdir(path)
        _write_metadata(path, entry, present)
    else:
        descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | (0 if present else os.O_CREAT | os.O_EXCL), 0o600)
        try:
            patch_content(store, descriptor, present.content if present else Content(), entry.content)
            _write_metadata(descriptor, entry, present)
            os.utime(descriptor, ns=(entry.modified, entry.modified))
        finally:
            os.close(descriptor)


def patch_content(store: Store, descriptor: int, present: Content, wanted: Content) -> None:
    """Write only the chunks that differ."""
    for index in wanted.unlike(present):
        os.pwrite(descriptor, store.chunk(wanted, index), index * CHUNK)
    if present.size > wanted.size:
        os.ftruncate(descriptor, wanted.size)


def _write_metadata(file: str | int, entry: Entry, present: Entry | None) -> None:
    if entry.attributes or (present and present.attributes):
        write_attributes(file, entry.attributes)
    os.chmod(file, stat.S_IMODE(entry.mode))
