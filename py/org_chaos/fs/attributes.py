"""The extended attributes that a program without special rights can set: its own, and access control lists."""

import contextlib
import errno
import os

from org_chaos.core.state import Attributes
from org_chaos.syscalls.kernel import IS_LINUX

_SETTABLE = ("user.", "system.posix_acl_")


def read_attributes(file: str | int) -> Attributes:
    try:
        names = sorted(name for name in os.listxattr(file) if name.startswith(_SETTABLE)) if IS_LINUX else ()
        return tuple((name, os.getxattr(file, name)) for name in names)
    except OSError as error:
        if error.errno in (errno.ENOTSUP, errno.ENODATA):  # The file system has none, or one has just gone.
            return ()
        raise


def write_attributes(file: str | int, attributes: Attributes) -> None:
    """Make them exactly these, as far as the file system takes them."""
    os.chmod(file, 0o700)
    for name in dict(read_attributes(file)).keys() - dict(attributes).keys():
        os.removexattr(file, name)
    for name, value in reversed(attributes):  # A list of access rights goes last, as it may forbid the others.
        with contextlib.suppress(OSError):
            os.setxattr(file, name, value)
