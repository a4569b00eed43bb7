"""Changing a user's file so that it is always whole."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace `path` in one step that survives a crash or a power cut.

    A symbolic link is followed. Owner, access lists and permissions are kept, unless `mode` gives others.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.org-chaos")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                old = target.stat()
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                _copy_attributes(target, file.fileno())
                mode = stat.S_IMODE(old.st_mode) if mode is None else mode
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise
    with _opened(target.parent) as folder:
        os.fsync(folder)


@contextlib.contextmanager
def exclusive(*paths: Path) -> Iterator[None]:
    """Keep other runs from changing files between a read and a write. Locking their folders leaves no debris."""
    with contextlib.ExitStack() as stack:
        for folder in sorted({Path(os.path.realpath(path)).parent for path in paths}):
            with contextlib.suppress(OSError):  # Some network file systems cannot lock a folder.
                fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX)
        yield


def _copy_attributes(source: Path, descriptor: int) -> None:
    with contextlib.suppress(OSError):  # Not every file system has them.
        for name in os.listxattr(source) if hasattr(os, "listxattr") else ():
            with contextlib.suppress(OSError):
                os.setxattr(descriptor, name, os.getxattr(source, name))


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Put off Ctrl-C, so that a second one cannot cut the clean-up short."""
    import signal  # `tangle` does without it.

    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
