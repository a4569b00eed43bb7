"""What the caller settles about how one experiment is explored."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from org_chaos.core.draft import SeenTest
    from org_chaos.core.verdict import Fracture


def do_nothing(*arguments: object) -> None:
    pass


class Budget(NamedTuple):
    """Moments of the monotonic clock."""

    share: float  # Until when this part of the work may go on.
    end: float  # Of all the work. Until then, a part may pass its share to have the trials that a DONE needs.

    def part(self, of: int) -> "Budget":
        """For the next of so many parts. What it leaves goes to the others."""
        now = time.monotonic()
        return Budget(now + max(self.share - now, 0) / max(of, 1), self.end)


class Options(NamedTuple):
    seed: int = 0
    name: str = ""  # Makes the ids of this experiment's fractures its own.
    on_trial: Callable[[str, int, int], None] = do_nothing
    keep: str | None = None  # A folder to copy the first broken state to.
    meanwhile: Callable[[], None] = do_nothing  # Work for this process while a worker takes the control.
    on_tests: Callable[[tuple["SeenTest", ...]], None] | None = None  # Gets those of a suite, once it is recorded.
    on_fracture: Callable[["Fracture"], None] = do_nothing  # As soon as it is confirmed. Its details may yet change.
    budget: Budget | None = None
