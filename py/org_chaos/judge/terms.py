"""What the caller settles about the hearing of one experiment."""

from collections.abc import Callable
from typing import NamedTuple


class Terms(NamedTuple):
    seed: int = 0
    name: str = ""  # Makes the ids of this experiment's fractures its own.
    on_trial: Callable[[str, int, int], None] = lambda fault, done, total: None
    keep: str | None = None  # A folder to copy the first broken state to.
