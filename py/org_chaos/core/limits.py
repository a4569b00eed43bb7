"""The stated limits on what a trial may take."""

from org_chaos.core.errors import Overrun

MAX_POINTS = 100_000
MAX_EXCHANGES = 10_000  # Of one command. Later ones pass through, but are not recorded.
MAX_READINGS = 32  # Of the wall clock, by one command, that are points.
MAX_OUTPUT = 64 * 2**20
MAX_FILE_SIZE = 4 * 2**30
MAX_NEW_BYTES = 2 * 2**30
MAX_NEW_FILES = 100_000
MAX_NESTING = 100
MAX_PROCESSES = 2000


def check_written(size: int) -> None:
    if size > MAX_NEW_BYTES:
        raise Overrun(f"a trial passed the limit of {MAX_NEW_BYTES >> 30} GB on the size of what it writes")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise Overrun(f"a trial passed the limit of {MAX_NESTING} levels on the nesting of folders")
