"""What the caller settles about how one experiment is explored."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from org_chaos.core.draft import SeenTest


def do_nothing(*arguments: object) -> None:
    pass


class Options(NamedTuple):
    seed: int = 0
    name: str = ""  # Makes the ids of this experiment's fractures its own.
    on_trial: Callable[[str, int, int], None] = do_nothing
    keep: str | None = None  # A folder to copy the first broken state to.
    meanwhile: Callable[[], None] = do_nothing  # Work for this process while a worker takes the control.
    on_tests: Callable[[tuple["SeenTest", ...]], None] | None = None  # Gets those of a suite, once it is recorded.
