"""What the commands of an experiment have read, and so what its result rests on."""

from typing import Literal, NamedTuple

Way = Literal["open", "write", "look", "time", "list", "import", "run", "revision"]
"""`look` only asks about a name, and is `time` for a file that is never opened, as `make` treats its sources.

`import` is Python's listing of a folder in search of a module.
"""


class Read(NamedTuple):
    way: Way
    path: str  # From the project folder, or in full if it lies elsewhere. For a `revision`, its name in git.


UNSEEN = Read("open", "\0")
"""Among the reads, if there may have been others."""

Reads = dict[Read, str | None]
"""Each with the fingerprint of what was found. None where the trial saw only its own copy."""
